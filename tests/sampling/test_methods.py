"""What the list of methods guarantees to a method that is added to it."""

import pytest

import edgepack as ep
from edgepack.sampling import methods


class Added(methods.Uniform):
    name = "added"

    @classmethod
    def serves(cls, request):
        return not request.weighted


@pytest.fixture
def graph(memory, monkeypatch):
    monkeypatch.setattr(methods, "METHODS", [Added, *methods.METHODS])
    return ep.GraphTable.from_edges([1, 1], [2, 3], weights=[1, 2], times=[5, 6], memory=memory)


def test_it_is_used_only_under_its_own_name(graph):
    assert ep.NeighborSampler(graph, [2], method="added").sample([1]).nodes.tolist() == [1, 2, 3]
    assert ep.NeighborSampler(graph, [1], temporal="last").sample([1], seed_times=[9]).nodes.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "other"}, "method must be .*'added'.*'neighbor'.*not 'other'"),
        ({"method": "added", "temporal": "last"}, "'added' does not take the latest edges"),
        ({"method": "added", "weighted": True}, "'added' cannot be combined"),
    ],
)
def test_what_it_does_not_serve_is_refused(graph, options, words):
    for sampler in ep.NeighborSampler, ep.LinkSampler:
        with pytest.raises(ep.InputError, match=words):
            sampler(graph, [1], **options)
