"""The CPU check notices a back end that is wrong."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import edgepack as ep
from edgepack_verify._tasks import Finding, _cpu


def run():
    return _cpu.check(lambda name: None)


def changed(array, where, value):
    values = array.numpy().copy()
    values[where] = values[value]
    return SimpleNamespace(numpy=lambda: values)


@pytest.mark.parametrize(
    ("field", "where", "value", "complaint"),
    [
        ("edge_index", (0, 1), (0, 0), "4 of them distinct"),
        ("edge_index", (0, slice(None)), (0, slice(None, None, -1)), "an edge that the graph lacks"),
        ("indices", -1, 0, "their indices"),
    ],
)
def test_a_wrong_batch(monkeypatch, field, where, value, complaint):
    sample = ep.NeighborSampler.sample

    def wrong(*arguments, **options):
        batch = sample(*arguments, **options)
        return replace(batch, **{field: changed(getattr(batch, field), where, value)})

    monkeypatch.setattr(ep.NeighborSampler, "sample", wrong)
    with pytest.raises(Finding, match=complaint):
        run()


def test_a_wrong_query(monkeypatch):
    degree = ep.GraphTable.degree
    monkeypatch.setattr(ep.GraphTable, "degree", lambda *arguments: changed(degree(*arguments), 0, -1))
    with pytest.raises(Finding, match="degrees are wrong, the first at 0"):
        run()
