"""The public name of a shared table. The protocol behind it is in ``sharing/``."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableHandle:
    """Names a shared table on this machine. Pickle it, and give it to ``attach`` in another process."""

    name: str
