"""What a run found."""

from dataclasses import asdict, dataclass
from typing import Any

from edgepack_verify import _text
from edgepack_verify._check import Check, exit_code


@dataclass(frozen=True)
class Report:
    """The checks, in the order in which they ended. It is true if ``ok``, and prints as the command does."""

    checks: tuple[Check, ...]
    seconds: float

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if check.status == "failed")

    @property
    def ok(self) -> bool:
        """Whether no check failed. There may be warnings."""
        return not self.failures

    @property
    def exit_code(self) -> int:
        """0 if ``ok``; 3 if all that is wrong is that there is no driver or no GPU; else 1."""
        return exit_code(self.checks)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return {
            "schema": 1,
            "ok": self.ok,
            "exit_code": self.exit_code,
            "verdict": _text.verdict(self.checks),
            "seconds": round(self.seconds, 3),
            "checks": [
                asdict(check) | {"devices": list(check.devices), "cause": check.cause, "remedy": check.remedy}
                for check in self.checks
            ],
        }

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join([*map(_text.line, self.checks), _text.ending(self.checks, self.seconds)])
