"""What a run found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from edgepack_verify import _text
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
        return ADVICE[self.finding].remedy if self.finding else None


@dataclass(frozen=True)
class Report:
    """The checks, in the order in which they ended. It is true if ``ok``, and prints as the command does."""

    checks: tuple[Check, ...]
    seconds: float

    @property
    def failures(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.status == "failed")

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def exit_code(self) -> int:
        """0 if ``ok``; 3 if all that is wrong is that there is no driver or no GPU; else 1."""
        findings = {check.finding for check in self.failures}
        if findings & ABSENT and findings <= ABSENT | {"gpu-count"}:
            return 3
        return 1 if findings else 0

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return {
            "schema": 1,
            "ok": self.ok,
            "exit_code": self.exit_code,
            "verdict": _text.verdict(self),
            "seconds": round(self.seconds, 3),
            "checks": [
                asdict(check) | {"devices": list(check.devices), "cause": check.cause, "remedy": check.remedy}
                for check in self.checks
            ],
        }

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join([*map(_text.line, self.checks), _text.ending(self)])
