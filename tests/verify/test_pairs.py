"""The schedule of pairs, and who is blamed when pairs that ran together disagree with pairs run alone."""

import itertools

import pytest

from edgepack_verify import Check
from edgepack_verify._options import Options
from edgepack_verify._pairs import check_round, rounds


@pytest.mark.parametrize("count", range(1, 10))
def test_rounds_are_disjoint_complete_and_few(count):
    gpus = [f"cuda:{ordinal}" for ordinal in range(count)]
    schedule = list(rounds(gpus))
    assert sorted(itertools.chain(*schedule)) == list(itertools.permutations(gpus, 2))
    assert all(len(set(itertools.chain(*pairs))) == 2 * (count // 2) for pairs in schedule)


class Links:
    """In place of the children: links that behave in one way together, and in another alone."""

    def __init__(self, together, alone):
        self.together, self.alone = together, alone

    def start(self, child, name, task, pair):
        return pair

    def finish(self, pairs):
        outcome = self.together if len(pairs) > 1 else self.alone
        for pair in pairs:
            if outcome is None:
                yield Check("peer", "skipped", "", pair)
            elif isinstance(outcome, str):
                yield Check("peer", "failed", "", pair, outcome)
            else:
                yield Check("peer", "passed", "", pair, data={"gbps": outcome})

    def stop(self, child):
        pass


@pytest.mark.parametrize(
    ("together", "alone", "expected"),
    [
        (5, 20, [("peer", None)] * 2),
        (5, 5, [("peer", "slow-link")] * 2),
        ("corrupt-link", 20, [("peer", "corrupt-link")] * 2),
        ("hang", 20, [("peer", None), ("peer", None), ("pairs", "hang")]),
        ("hang", None, [("peer", "hang")] * 2),
    ],
    ids=["a shared switch", "slow links", "corruption is never retried", "a hang only under load", "out of time"],
)
def test_a_second_try_clears_only_the_innocent(together, alone, expected):
    options = Options(None, None, False, 10, 60, False, False, False)
    checks = check_round(Links(together, alone), [("cuda:0", "cuda:1"), ("cuda:2", "cuda:3")], options)
    assert [(check.name, check.finding) for check in checks] == expected
