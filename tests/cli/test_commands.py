import io
import json
import subprocess
import sys

import pytest


@pytest.fixture
def path(tmp_path):
    (tmp_path / "edges.csv").write_text(f"from,to\n-5,7\n-5,{2**40}\n7,9\n")
    return tmp_path / "edges.csv"


def test_sample_prints_a_batch(run, path, device):
    words = "sample", path, "--seeds", "-5,9", "--fanouts", "-1,-1", "--device", device
    result = run(*words, "--json")
    assert (result["device"], result["table"]["nodes"], result["table"]["edges"]) == (device, 4, 3)
    assert (result["nodes"], result["edge_index"]) == ([-5, 9, 7, 2**40], [[2, 3, 1], [0, 0, 2]])
    assert "hop 1     2 edges, 2 new nodes" in run(*words)
    assert f"-5\t{2**40}" in run(*words)


def test_sample_repeats_from_the_seed_that_it_printed(run, path):
    words = "sample", path, "--batch-size", 2, "--fanouts", 1, "--direction", "both", "--json"
    first = run(*words)
    assert first["nodes_per_hop"][0] == 2
    assert run(*words, "--random-seed", first["random_seed"]) == first


def test_errors_are_one_line_or_json(run, path):
    assert run("sample", path, "--seeds", 8, status=1).startswith("edgepack: --seeds holds 8, which is not a node")
    assert run("sample", path, "--limit", 10, "--json", status=1)["error"] == "OutOfMemoryError"
    assert run("demo", "--nodes", 0, status=1) == "edgepack: --nodes must be at least 1, not 0\n"


def test_a_full_disk_under_standard_output_is_an_error(run, path, monkeypatch):
    with open("/dev/full", "wb", buffering=0) as full, io.TextIOWrapper(full, write_through=True) as out:
        monkeypatch.setattr(sys, "stdout", out)
        assert "cannot write standard output: No space left" in run("info", path, status=1)


def test_the_demo_reports_size_and_rate(run, device):
    words = "demo", "--nodes", 2000, "--batch-size", 4, "--batches", 1, "--device", device
    result = run(*words, "--json")
    assert result["device"] == device
    assert result["table"]["nbytes"] < result["table"]["csr_nbytes"] / 3
    assert result["edges_per_second"] == pytest.approx(result["batches_per_second"] * result["edges_per_batch"])
    assert "a 32-bit CSR takes" in run(*words)


def test_info_says_where_each_setting_came_from(run, monkeypatch):
    monkeypatch.setenv("EDGEPACK_LIMIT", "2GiB")
    result = run("info", "--spill", "host", "--json")
    assert result["settings"]["limit"] == {"value": 2**31, "source": "EDGEPACK_LIMIT"}
    assert result["settings"]["spill"] == {"value": "host", "source": "argument"}
    assert result["settings"]["fraction"] == {"value": None, "source": "default"}
    assert [device["name"] for device in result["devices"]][:2] == ["cpu", "cuda:0"]
    assert "limit        2.00 GiB       EDGEPACK_LIMIT" in run("info")


def test_it_runs_as_a_module_outside_the_checkout(tmp_path):
    done = subprocess.run([sys.executable, "-m", "edgepack", "info", "--json"], cwd=tmp_path, capture_output=True)
    assert json.loads(done.stdout)["settings"]["devices"]["value"] == ["auto"]
