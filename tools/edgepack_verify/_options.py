"""What the caller asks for, checked before anything starts."""

import math
import numbers
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from edgepack_verify._job import VARIABLES

DEFAULT_TIMEOUT = 90.0


@dataclass
class Options:
    """The arguments of ``run_check``. Each error's message starts with the name of the one at fault."""

    devices: str | Iterable[int | str] | None
    expect_gpus: int | None
    require_peer: bool
    min_peer_gbps: float | None
    timeout: float
    allow_cpu: bool
    nccl: bool
    ranks: bool

    def __post_init__(self) -> None:
        self.gpus = None if self.devices is None else _gpu_names(self.devices)
        if self.expect_gpus is not None and not str(self.expect_gpus).isdecimal():
            raise ValueError(f"expect_gpus must be a whole number, 0 or more, not {self.expect_gpus!r}")
        self.expect_gpus = None if self.expect_gpus is None else int(self.expect_gpus)
        self.timeout = _positive(self.timeout, "timeout")
        if self.min_peer_gbps is not None:
            self.min_peer_gbps = _positive(self.min_peer_gbps, "min_peer_gbps")
            self.require_peer = True  # A pair without access cannot reach any floor.
        if self.ranks and (unset := [name for name in VARIABLES if name not in os.environ]):
            raise ValueError(f"ranks needs the variables that torchrun sets, but {unset[0]} is not set")


def _positive(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


def _gpu_names(devices: object) -> list[str]:
    items = devices if isinstance(devices, Iterable) and not isinstance(devices, str) else str(devices).split(",")
    words = [str(item).strip() for item in items]
    if not words or not all(re.fullmatch(r"(cuda:)?[0-9]+", word) for word in words):
        raise ValueError(f"devices must list GPUs, such as 0,2 or cuda:0,cuda:2, not {devices!r}")
    ordinals = sorted(int(word.removeprefix("cuda:")) for word in words)
    if len(set(ordinals)) < len(ordinals):
        raise ValueError(f"devices names a GPU twice: {devices!r}")
    return [f"cuda:{ordinal}" for ordinal in ordinals]
