"""Arrow, imported at its first use, since a program that only samples should not wait for it."""

import datetime
import functools
from typing import Any

from edgepack._errors import system_errors
from edgepack._forks import forks_delayed


@functools.cache
def import_arrow() -> Any:
    """``pyarrow``, with ``pyarrow.compute``."""
    with forks_delayed, system_errors("import Arrow"):
        import pyarrow
        import pyarrow.compute

        # Arrow has late imports of its own, such as pandas, which its first conversion would make on any thread.
        pyarrow.array([datetime.datetime(2000, 1, 1)])
    return pyarrow
