"""The dictionary of a graph whose ids are not 64-bit integers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Names:
    """Maps names to keys and back. It lives on the host.

    Key ``i`` is named ``_text[_offsets[i]:_offsets[i + 1]]``, in UTF-8. The names ascend strictly, as bytes.
    """

    _offsets: NDArray[np.int64]
    _text: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self._offsets) - 1
