"""Who holds which bytes, as data and as a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from edgepack._sizes import format_size


@dataclass(frozen=True)
class DeviceUsage:
    """One ``device`` with its ``limit``, ``reserved``, ``used`` and ``peak``, as ``Reservation`` defines them."""

    device: str
    limit: int
    reserved: int
    used: int
    peak: int


@dataclass(frozen=True)
class Holding:
    """``nbytes`` of ``owner`` at ``location``: a device, ``"host"`` for what has spilled, or ``"file"``.

    ``part`` names a section of a table. Bytes that have spilled or are mapped from a file count toward no limit, and
    nor do ``attached`` ones, for which the reservation that built the table paid.
    """

    owner: str
    part: str | None
    location: str
    nbytes: int
    attached: bool = False


@dataclass(frozen=True, repr=False)
class Report:
    """A snapshot of a reservation. Print it for a table.

    Attributes
    ----------
    devices : tuple of DeviceUsage
    holdings : tuple of Holding
    """

    devices: tuple[DeviceUsage, ...]
    holdings: tuple[Holding, ...]

    @property
    def owners(self) -> dict[str, int]:
        """Bytes for each owner, wherever they are, largest first."""
        totals: Counter[str] = Counter()
        for holding in self.holdings:
            totals[holding.owner] += holding.nbytes
        return dict(totals.most_common())

    def as_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, ready for JSON."""
        return {"devices": [*map(asdict, self.devices)], "holdings": [*map(asdict, self.holdings)]}

    def __repr__(self) -> str:
        devices = [[d.device, *map(format_size, (d.limit, d.reserved, d.used, d.peak))] for d in self.devices]
        holdings = [
            [h.owner, h.part or "", h.location + " (attached)" * h.attached, format_size(h.nbytes)]
            for h in self.holdings
        ]
        text = _columns([["device", "limit", "reserved", "used", "peak"], *devices], words=1)
        return text + "\n\n" + _columns([["owner", "part", "where", "size"], *holdings], words=3) if holdings else text


def _columns(rows: Sequence[Sequence[str]], words: int) -> str:
    """Align the first ``words`` columns to the left, and the figures after them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if i < words else '>'}{widths[i]}}" for i, cell in enumerate(row)) for row in rows
    )
