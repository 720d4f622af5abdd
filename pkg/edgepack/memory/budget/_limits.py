"""How much of a device a reservation may take. The figures are passed in, so this needs no driver."""

from dataclasses import dataclass
from fractions import Fraction

from edgepack._errors import OutOfMemoryError
from edgepack._sizes import exact_size

# With no limit given, this share of the device stays free, so that the host framework can still load kernels.
HEADROOM = Fraction(5, 100)


@dataclass(frozen=True)
class Budget:
    limit: int  # The limit as the user gave it, and as reports show it.
    cap: int  # The limit rounded down to whole pages. Mapped bytes never pass it.
    upfront: int  # This much is mapped when the reservation is made.
    keep_free: int  # Growth stops when the device would have less than this free.


def plan_budget(
    *,
    total: int,
    free: int,
    page: int,
    limit: int | None = None,
    fraction: float | None = None,
    preallocate: bool | None = None,
    listings: int = 1,
    device: str = "the device",
) -> Budget:
    """At most one of ``limit`` and ``fraction`` is given; Settings has checked both.

    A reservation may list one device several times. ``listings`` counts those still to be planned, this one included.
    """
    asked = "the limit"
    if fraction is not None:
        # The fraction is of the total, so that the answer does not depend on which process came first. Going through
        # its decimal digits keeps a float's rounding from costing a page.
        limit, asked = int(total * Fraction(str(fraction))), f"fraction={fraction}"
    if limit is None:
        keep_free = int(total * HEADROOM)
        limit = total - keep_free
        upfront = max(free - keep_free, 0) // listings if preallocate else 0
    elif limit > free:
        raise OutOfMemoryError(
            f"{asked} asks for {exact_size(limit)}, but {device} has {exact_size(free)} free, of "
            f"{exact_size(total)}. Ask for less, or give no limit to take memory as it is needed."
        )
    else:
        keep_free, upfront = 0, 0 if preallocate is False else limit
    return Budget(limit, limit // page * page, upfront // page * page, keep_free)
