"""What the children run. A task announces each step, then returns a summary and data, or raises.

Only the modules of this folder import anything outside the standard library, and the parent imports none of them.
"""

from typing import Any, Protocol

Result = tuple[str, dict[str, Any]]

BUDGET = 64 << 20  # The most that a task maps on one GPU.


class Step(Protocol):
    def __call__(self, name: str, *devices: str, brief: bool = False, **facts: object) -> None:
        """Name the next step and the GPUs that it uses. ``facts`` reach the report even if the task then dies.

        A ``brief`` step takes milliseconds on a sound machine, so it has a shorter timeout.
        """


class Finding(Exception):
    """Raised with the name of an entry of ``ADVICE``, and a summary."""
