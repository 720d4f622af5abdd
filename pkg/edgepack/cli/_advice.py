"""Errors and warnings name Python's keywords, as in ``header=False``. A command's user needs them as flags."""

import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgepack._errors import EdgepackWarning, InputError, UnknownKeyError
from edgepack.cli._output import print_message
from edgepack.cli._terminal import escaped

# These keywords of read_edges are flags of the same names.
EDGE_FLAGS = (
    *("format", "header", "src", "dst", "weights", "times", "time_format", "names", "delimiter", "comments"),
    *("direction", "dedupe", "weight_bits", "num_nodes", "edge_ids", "host_limit", "temp_dir"),
    *("edge_type", "relation", "reverse"),
)
_KEYWORD = rf'({"|".join((*EDGE_FLAGS, "data", "missing"))})=(True|False|"[^"]*"|\d*)'
_KEYWORDS = re.compile(rf"(\b(?:say|or|else|in|with) |[,;] )({_KEYWORD}(?:, (?=dst=){_KEYWORD})?)")


def with_flags(message: str) -> str:
    def as_flag(keyword: str, value: str) -> str:
        name = keyword.replace("_", "-")
        word = shlex.quote(value.strip('"')) if value else ""
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {word}".strip())

    def as_flags(match: re.Match[str]) -> str:
        return match[1] + " ".join(as_flag(*each) for each in re.findall(_KEYWORD, match[2]))

    return _KEYWORDS.sub(as_flags, message)


@contextmanager
def advising_flags() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(with_flags(str(error))) from error
    except UnknownKeyError as error:
        raise UnknownKeyError(with_flags(str(error)), error.key) from error


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Prints each ``EdgepackWarning`` as one line, without Python's file and source."""
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **rest: Any) -> None:
        if issubclass(category, EdgepackWarning):
            print_message(f"warning: {escaped(with_flags(str(message)))}")
        else:
            show_others(message, category, *place, **rest)

    with warnings.catch_warnings(action="default", category=EdgepackWarning):
        warnings.showwarning = show
        yield
