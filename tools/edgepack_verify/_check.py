"""The outcome of one check, and the exit code that follows from all of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from edgepack_verify._advice import ABSENT, ADVICE

Status = Literal["passed", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    """One line of a report.

    Attributes
    ----------
    name : str
        What was checked, such as "gpu" or "peer".
    status : {"passed", "warning", "failed", "skipped"}
    summary : str
    devices : tuple of str
        The GPUs concerned; after a failure, those to blame. For a pair: the one that acts, then the memory's owner.
    finding : str or None
        For a warning or a failure, what kind of trouble it is, such as "wrong-bytes".
    step : str or None
        Where the check stopped, if it did not reach its end.
    data : dict
        What was measured: versions, UUIDs, bytes, GB/s.
    """

    name: str
    status: Status
    summary: str
    devices: tuple[str, ...] = ()
    finding: str | None = None
    step: str | None = None
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def cause(self) -> str | None:
        """The finding's likely cause."""
        return ADVICE[self.finding].cause if self.finding else None

    @property
    def remedy(self) -> str | None:
        """What to do about the finding."""
        return ADVICE[self.finding].remedy if self.finding else None


def exit_code(checks: Iterable[Check]) -> int:
    findings = {check.finding for check in checks if check.status == "failed"}
    if findings & ABSENT and findings <= ABSENT | {"gpu-count"}:
        return 3
    return 1 if findings else 0
