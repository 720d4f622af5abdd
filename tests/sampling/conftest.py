import pytest

from edgepack.sampling import _plan


@pytest.fixture(params=["counted", "guessed"])
def either_policy(request, monkeypatch):
    """On a small graph a fanout of -1 is drawn from its bound. This also has it counted first, as on a large one."""
    if request.param == "counted":
        monkeypatch.setattr(_plan, "GUESSED_EDGES", 0)
