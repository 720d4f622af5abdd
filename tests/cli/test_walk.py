import gzip
import itertools
import json
import os
from collections import Counter

import pytest

from edgepack.cli import _walk
from edgepack.cli._main import main

EDGES = {(-5, 7), (-5, 2**40), (7, -5), (7, 9)}


@pytest.fixture
def walk(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_walk, "_CELLS", 20)
    (tmp_path / "edges.txt").write_text("".join(f"{a} {b}\n" for a, b in EDGES))

    def printed(*words, status=0):
        assert main(["walk", "edges.txt", "--steps", "5", "--device", "cpu", *map(str, words)]) == status
        out, err = capsys.readouterr()
        assert bool(err) == bool(status)
        return json.loads(out) if "--json" in words else out + err

    return printed


def sentences(text):
    return [list(map(int, line.split(" "))) for line in text.splitlines()]


def test_every_form_holds_the_same_corpus(walk, device, tmp_path):
    words = "--walks", 3, "--q", 2, "--random-seed", 1
    corpus = sentences(walk(*words))
    assert Counter(sentence[0] for sentence in corpus) == dict.fromkeys([-5, 7, 9, 2**40], 3)
    for sentence in corpus:
        assert set(itertools.pairwise(sentence)) <= EDGES
        assert len(sentence) == 6 or sentence[-1] in (9, 2**40)

    words += "--device", device
    assert walk(*words, "--json")["walks"] == corpus
    assert "walks     12, with --random-seed 1" in walk(*words, "-o", "corpus.txt")
    assert sentences((tmp_path / "corpus.txt").read_text()) == corpus
    result = walk(*words, "-o", "corpus.gz", "--json")
    assert (result["device"], result["num_walks"], result["num_words"]) == (device, 12, sum(map(len, corpus)))
    assert sentences(gzip.decompress((tmp_path / "corpus.gz").read_bytes()).decode()) == corpus


def test_chunks_draw_independently_and_the_printed_seed_repeats_them(walk):
    words = "--starts", "-5,", "--walks", 30, "--steps", 40, "--direction", "both", "--json"
    result = walk(*words)
    assert {sentence[0] for sentence in result["walks"]} == {-5}
    assert len(set(map(tuple, result["walks"]))) > 27
    assert walk(*words, "--random-seed", result["random_seed"]) == result
    assert walk("--walks", 0, "--json")["walks"] == []


def test_a_failure_leaves_the_old_file(walk, tmp_path, monkeypatch):
    def interrupted(*arguments):
        yield [[1, 2]]
        raise KeyboardInterrupt

    (tmp_path / "corpus.txt").write_text("old")
    assert "p must be a positive" in walk("-o", "corpus.txt", "--p", 0, status=1)
    assert "--starts holds 8" in walk("-o", "corpus.txt", "--starts", "7,8", status=1)
    assert walk("--steps", 10**9, "--limit", "8MiB", "--json", status=1)["error"] == "OutOfMemoryError"
    assert "would replace the input" in walk("-o", "edges.txt", status=1)
    assert "cannot write nowhere/corpus.txt: No such file" in walk("-o", "nowhere/corpus.txt", status=1)
    assert "cannot write .: Is a directory" in walk("-o", ".", status=1)
    monkeypatch.setattr(_walk, "_chunks", interrupted)
    assert main(["walk", "edges.txt", "--device", "cpu", "-o", "corpus.txt"]) == 130
    assert (sorted(os.listdir()), (tmp_path / "corpus.txt").read_text()) == (["corpus.txt", "edges.txt"], "old")


def test_a_link_and_a_pipe_are_written_through(walk, tmp_path):
    os.symlink("real.txt", "link.txt")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        for name in "link.txt", "pipe":
            walk("--starts", 9, "--walks", 2, "-o", name)
        assert reader.read() == (tmp_path / "real.txt").read_text() == "9\n9\n"
