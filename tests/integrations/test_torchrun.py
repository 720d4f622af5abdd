"""Two real ranks over gloo, on loopback. They run once, for all the tests here."""

import json
from pathlib import Path

import pytest

from support.frameworks import EXAMPLES, torchrun

pytest.importorskip("torch")


@pytest.fixture(scope="session")  # With the scope of a module, a shuffled run would start the ranks for each test.
def ranks(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("ranks")
    program = Path(__file__).parents[1] / "support/ranks.py"
    torchrun(2, program, folder, EXAMPLES / "train_torch.py", request.config.getoption("--driver"))
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_they_cover_every_seed_in_equal_steps_and_end_with_equal_weights(ranks):
    assert [[len(batch) for batch in rank["batches"]] for rank in ranks] == [[16, 16, 16, 1], [16, 16, 16, 0]]
    assert sorted(seed for rank in ranks for batch in rank["batches"] for seed in batch) == list(range(97))
    assert ranks[0]["after"] == ranks[1]["after"] != ranks[0]["before"]


def test_seeds_or_orders_that_differ_between_ranks_warn(ranks):
    assert not any(ranks[0]["doubts"].values())
    doubts = {case: message for case, messages in ranks[1]["doubts"].items() for message in messages}
    assert list(doubts) == ["split", "shuffled apart"]
    assert doubts["split"].endswith("this rank's own with rank=0, world_size=1.")
    assert "the same random_seed=" in doubts["shuffled apart"]


def test_a_loader_that_one_rank_makes_waits_for_no_other(ranks):
    assert ranks[0]["alone"] == 2


def test_a_machine_holds_one_copy(ranks):
    assert [(rank["shared_loads"], rank["attached"]) for rank in ranks] == [(1, [False]), (0, [True])]
    assert ranks[0]["used"] > ranks[1]["used"] == 0


def test_a_rank_that_cannot_reach_the_copy_loads_its_own(stand_in, ranks):
    first, second = (rank["copies"] for rank in ranks)
    assert [first[case] for case in ("peers", "no peer", "no descriptor", "wanted")] == [["own", []]] * 4
    assert (second["peers"], second["wanted"]) == (["shared", []], ["own", []])
    for case, reason in ("no peer", "cuda:1 has no peer access"), ("no descriptor", "gives no file descriptor"):
        copy, (warning,) = second[case]
        assert (copy, reason in warning, "share=False" in warning) == ("own", True, True)
    assert all("cuda:1 has no peer access" in rank["required"][0] for rank in (first, second))


def test_each_machine_loads_its_own(ranks):
    assert [rank["loads"] - rank["shared_loads"] for rank in ranks] == [1, 1]
    assert ranks[0]["edges"] == ranks[1]["edges"] > 20_000


def test_one_ranks_failure_is_raised_on_all(ranks):
    causes = [
        (0, "FileNotFoundError"),
        (0, "SystemExit: no data"),
        (0, "InputError: load must"),
        (1, "InputError: the"),
    ]
    for case, (rank, cause) in enumerate(causes):
        own, other = ranks[rank]["failures"][case], ranks[1 - rank]["failures"][case]
        assert own.startswith(cause)
        assert other == f"EdgepackError: rank {rank} could not get its tables: {own}"
    assert [rank["left"] for rank in ranks] == [0, 0]
