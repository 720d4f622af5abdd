import pytest

import edgepack as ep
from edgepack.memory.budget._limits import Budget, plan_budget

PAGE, TOTAL = 10, 1000


@pytest.mark.parametrize(
    ("free", "asked", "expected"),
    [
        *[(free, {}, Budget(950, 950, 0, 50)) for free in (1000, 500, 20)],
        (1000, {"preallocate": True}, Budget(950, 950, 950, 50)),
        (505, {"preallocate": True}, Budget(950, 950, 450, 50)),
        (20, {"preallocate": True}, Budget(950, 950, 0, 50)),
        *[(free, {"fraction": 0.2}, Budget(200, 200, 200, 0)) for free in (1000, 500, 200)],
        (1000, {"fraction": 0.29}, Budget(290, 290, 290, 0)),  # As floats, 0.29 * 1000 is less.
        (1000, {"fraction": 1.0}, Budget(1000, 1000, 1000, 0)),
        (500, {"limit": 255}, Budget(255, 250, 250, 0)),
        (500, {"limit": 255, "preallocate": False}, Budget(255, 250, 0, 0)),
        (20, {"limit": 20}, Budget(20, 20, 20, 0)),
        (20, {"limit": 9}, Budget(9, 0, 0, 0)),
    ],
)
def test_the_policy(free, asked, expected):
    assert plan_budget(total=TOTAL, free=free, page=PAGE, **asked) == expected


@pytest.mark.parametrize("asked", [{"limit": 600}, {"fraction": 0.6}, {"limit": 600, "preallocate": False}])
def test_more_than_is_free_is_refused_with_the_figures(asked):
    with pytest.raises(ep.OutOfMemoryError, match="600 bytes, but the device has 500 bytes free, of 1000 bytes"):
        plan_budget(total=TOTAL, free=500, page=PAGE, **asked)
