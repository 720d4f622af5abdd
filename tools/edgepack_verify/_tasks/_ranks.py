"""One rank of a job. It checks the collectives between all the ranks, as a partitioned table and DDP use them."""

import json
import os
import socket
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from edgepack.memory._reservation import pool_on
from edgepack.memory.arrays._call import Call
from edgepack.partition import _messages
from edgepack.partition._channel import Channel
from edgepack_verify._job import local_rank
from edgepack_verify._tasks import BUDGET, Finding, Result, Step
from edgepack_verify._tasks._bytes import require_same
from edgepack_verify._tasks._nccl import share_of
from edgepack_verify._tasks._packages import load
from edgepack_verify._tasks._workload import SAMPLERS, Workload, fields, reserve
from edgepack_verify._text import count


def check(step: Step, gpus: list[str], seconds: float) -> Result:
    """``gpus`` are this machine's, and ``seconds`` is how long to wait for the other ranks."""
    torch, distributed = load(step, "torch", "no-torch"), load(step, "torch.distributed", "no-torch")
    from edgepack.integrations._torch_transport import channel_for

    if gpus and local_rank() >= len(gpus):
        raise Finding("gpu-count", f"local rank {local_rank()} has no GPU, since this machine has {len(gpus)}")
    device, timeout = gpus[local_rank()] if gpus else "cpu", timedelta(seconds=seconds)
    has_nccl = bool(gpus) and torch.cuda.is_available() and distributed.is_nccl_available()
    step("wait for the other ranks")
    store, rank, members = _meet(distributed, {"host": socket.gethostname(), "has_nccl": has_nccl}, timeout)
    hosts, backend = [each["host"] for each in members], "nccl" if all(m["has_nccl"] for m in members) else "gloo"
    try:
        step("connect", device, ranks=len(hosts), hosts=sorted(set(hosts)), backend=backend)
        if backend == "nccl":
            torch.cuda.set_device(device)
        distributed.init_process_group(backend, store=store, rank=rank, world_size=len(hosts))
        channel = channel_for(distributed.group.WORLD)
        with reserve(device) as memory:
            step("all-to-all", device)
            gbps = _check_all_to_all(channel, memory, hosts)
            step("all-reduce", device)
            sums = torch.from_numpy(share_of(rank)).to(device if backend == "nccl" else "cpu")
            distributed.all_reduce(sums)
            wrong = int((sums.cpu().numpy() != sum(map(share_of, range(len(hosts))))).sum())
            _agree(
                channel, wrong and f"{wrong} of {len(sums)} sums are wrong on {_name(rank, hosts)}", "corrupt-network"
            )
            step("sample a partitioned table", device)
            _agree(channel, _fault_in_batches(memory, rank), "wrong-bytes")
    except ep.EdgepackError:
        raise  # Its message says what kind of finding it is.
    except RuntimeError as error:
        raise Finding("network", f"{type(error).__name__}: {error}") from error
    summary = f"{count(len(hosts), 'rank')} on {count(len(set(hosts)), 'machine')}: every byte is right over {backend}"
    return (f"{summary}; this rank sends {gbps:.2f} GB/s", {"gbps": gbps}) if len(hosts) > 1 else (summary, {})


def _meet(distributed: Any, own: dict[str, Any], timeout: timedelta) -> tuple[Any, int, list[dict[str, Any]]]:
    """Returns a corner of the job's store, this rank's number, and what each rank has said of itself."""
    deadline = time.monotonic() + timeout.total_seconds()
    try:
        store, rank, size = next(distributed.rendezvous("env://", timeout=timeout))
        store = distributed.PrefixStore("edgepack-verify", store)
        store = distributed.PrefixStore(str(store.add(f"runs of rank {rank}", 1)), store)
        store.set(f"rank {rank}", json.dumps(own))
        absent = list(range(size))
        while absent := [other for other in absent if not store.check([f"rank {other}"])]:
            if time.monotonic() > deadline:
                numbers = ", ".join(map(str, absent))
                raise Finding("absent-rank", f"no word within {timeout.total_seconds():.3g} s from rank {numbers}")
            time.sleep(0.05)
        return store, rank, [json.loads(store.get(f"rank {other}")) for other in range(size)]
    except (RuntimeError, OSError) as error:
        address = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
        raise Finding("absent-rank", f"the ranks did not meet at {address}: {error}") from error


def _name(rank: int, hosts: list[str]) -> str:
    return f"rank {rank} ({hosts[rank]})"


def _agree(channel: Channel, fault: object, finding: str) -> None:
    """Every rank reports the first rank's fault, so that none goes on alone."""
    with channel.call("comparing findings"):
        faults = [each for each in channel.gather(fault) if each]
    if faults:
        raise Finding(finding, faults[0] + f"; {len(faults)} ranks found faults" * (len(faults) > 1))


def _pattern(nonce: int, sender: int, receiver: int, ranks: int) -> NDArray[np.uint8]:
    """Each ordered pair has bytes of its own, and a length that need not be a multiple of anything."""
    size = BUDGET // 4 // ranks - (3 * sender + receiver) % 8
    return np.random.PCG64([nonce, sender, receiver]).random_raw(size // 8 + 1).view(np.uint8)[:size]


def _check_all_to_all(channel: Channel, memory: ep.Reservation, hosts: list[str]) -> float:
    """Returns the gigabytes that this rank sent a second, in the second round, when the connections are open."""
    rank, ranks = channel.rank, channel.ranks
    for _ in range(2):
        with channel.call("checking the network"), Call(pool_on(memory), [], "patterns", None) as call:
            nonce = channel.from_each(int.from_bytes(os.urandom(7)))[0]
            patterns = [_pattern(nonce, rank, other, ranks) for other in range(ranks)]
            outbox, sizes = _messages.upload(call, np.concatenate(patterns)), np.array(list(map(len, patterns)))
            channel.any(False)  # The clock starts when all are ready.
            start = time.perf_counter()
            inbox = channel.exchange(call, outbox, sizes, np.empty((ranks, 0), np.int64)).inbox
            seconds, arrived, fault = time.perf_counter() - start, np.array(inbox), None
            del inbox, outbox
        try:
            for sender in range(ranks):
                expected = _pattern(nonce, sender, rank, ranks)
                found, arrived = np.split(arrived, [len(expected)])
                require_same(found, expected, f"bytes from {_name(sender, hosts)} to {_name(rank, hosts)}")
        except Finding as wrong:
            fault = wrong.args[1]
        _agree(channel, fault, "corrupt-network")
    return float(sizes.sum() - sizes[rank]) / seconds / 1e9


def _fault_in_batches(memory: ep.Reservation, rank: int) -> str | None:
    """Each rank saves the same table for itself, so the machines need share no folder."""
    from edgepack.integrations import distributed

    work, answers = Workload(), []
    with reserve("cpu") as host, tempfile.TemporaryDirectory(prefix="edgepack-verify-") as folder:
        whole = ep.FeatureTable(work.build(host), np.arange(3 * len(work.keys), dtype=np.float32).reshape(-1, 3))
        whole.save(path := Path(folder, "table"), progress=False)
        part = distributed.load(path, memory=memory)
        for options in SAMPLERS:
            for sampler, table in (distributed.NeighborSampler, part), (ep.NeighborSampler, whole):
                batch = sampler(table.graph, **options).sample(work.seeds, random_seed=rank)
                answers.append([*fields(batch), ("features", table.gather(batch).numpy())])
    try:
        for found, expected in zip(answers[::2], answers[1::2], strict=True):
            for (what, ours), (_, theirs) in zip(found, expected, strict=True):
                require_same(ours, theirs, f"{what} of rank {rank}")
    except Finding as wrong:
        return str(wrong.args[1])
    return None
