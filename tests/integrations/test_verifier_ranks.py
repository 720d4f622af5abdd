"""edgepack-verify under torchrun, on loopback."""

import json
import os
import subprocess
import sys

import pytest

from edgepack_verify import run_check
from edgepack_verify._job import was_started_by_torchrun
from support.frameworks import torchrun

torch = pytest.importorskip("torch")

# In the verifier's children, one byte that reaches rank 1 changes on the way.
FAULTY_NETWORK = """
import os, sys
if os.environ["RANK"] == "1" and "edgepack_verify._serve" in " ".join(sys.orig_argv):
    import importlib.abc, importlib.machinery
    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name, path, target=None):
            if name == "edgepack.partition._load":
                raise AssertionError("the check went on after wrong bytes")
            if name == "edgepack.integrations._torch_ranks":
                import torch.distributed as dist
                send = dist.ProcessGroupGloo.alltoall_base
                def corrupt(group, inbox, *arguments):
                    (work := send(group, inbox, *arguments)).wait()
                    if len(inbox) > 1000:
                        inbox[77] ^= 1
                    return work
                dist.ProcessGroupGloo.alltoall_base = corrupt
    sys.meta_path.insert(0, Finder())
"""


def ranks_check(report):
    (check,) = (check for check in report["checks"] if check["name"] == "ranks")
    return check


def test_torchrun_starts_the_check_and_one_rank_speaks_for_the_machine():
    printed = torchrun(2, "-m", "edgepack_verify", "--allow-cpu", "--json", "--timeout", "900", CUDA_VISIBLE_DEVICES="")
    (report,) = map(json.loads, printed.splitlines())
    check = ranks_check(report)
    assert (report["ok"], check["status"]) == (True, "passed")
    assert check["summary"].startswith("2 ranks on 1 machine: every byte is right over gloo; this rank sends")


@pytest.fixture
def job(monkeypatch):
    """The variables of a job of two ranks, whose store this process serves, as torchrun would."""
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "WORLD_SIZE": "2", "RANK": "0"}
    variables |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "TORCHELASTIC_RESTART_COUNT": "0", "GLOO_SOCKET_IFNAME": "lo"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield
    del store


def test_wrong_bytes_are_blamed_on_their_pair_by_every_rank(job, tmp_path, stand_in):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_NETWORK)
    command = [sys.executable, "-m", "edgepack_verify", "--ranks", "--json", "--timeout", "900", "--devices", "0,1"]
    environments = [os.environ | {"RANK": n, "LOCAL_RANK": "1", "PYTHONPATH": str(tmp_path)} for n in "01"]
    for rank in [subprocess.Popen(command, env=each, stdout=subprocess.PIPE) for each in environments]:
        check = ranks_check(json.loads(rank.communicate()[0]))
        assert (rank.returncode, check["finding"], check["devices"]) == (1, "corrupt-network", ["cuda:1"])
        assert "bytes from rank 0 (" in check["summary"]
        assert check["summary"].endswith(") are wrong, the first at 77")


def test_a_rank_that_does_not_come_is_named(job, monkeypatch):
    monkeypatch.setattr("edgepack_verify._run.STEP_SHARE", 0.003)  # PyTorch 2.3 connects within whole seconds.
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (failure,) = run_check(ranks=True, allow_cpu=True, timeout=900).failures
    assert (failure.finding, failure.summary) == ("absent-rank", "no word within 2.7 s from rank 1")


def test_a_verifier_that_a_rank_runs_waits_for_no_other(python):
    program = """
        import subprocess, sys
        asking = "from edgepack_verify._job import *; print(was_started_by_torchrun())"
        exec(asking)
        print(subprocess.check_output([sys.executable, "-c", asking], text=True))
    """
    assert python(program, TORCHELASTIC_RUN_ID="job").split() == ["True", "False"]
    assert not was_started_by_torchrun()
    with pytest.raises(ValueError, match="ranks needs the variables that torchrun sets, but RANK is not set"):
        run_check(ranks=True)
