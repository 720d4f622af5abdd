"""The main job, from the shipped PTX, gives the CPU's bytes under the oldest driver and under a current one."""

import pytest

import edgepack as ep

VERSIONS = pytest.mark.parametrize("version", [12000, 13000])

# `same_on_both(job)` prints the driver's version, and whether all that `job(device)` sampled was the same.
PRELUDE = """
    from edgepack.backend._cuda import driver_version
    from support.oracle import contents

    batches, sample = [], ep.NeighborSampler.sample

    def record(*arguments, **options):
        batches.append(sample(*arguments, **options))
        return batches[-1]

    def same_on_both(job):
        ep.NeighborSampler.sample, found = record, {}
        for device in "cpu", "cuda:0":
            job(device)
            assert {batch.nodes.device for batch in batches} == {device}
            assert min(len(batch.center) for batch in batches) > 1000
            found[device] = [contents(batch) for batch in batches]
            batches.clear()
        print(driver_version(), len(found["cpu"]), found["cpu"] == found["cuda:0"])
"""


@VERSIONS
def test_the_demo(stand_in, python, version):
    program = """
    from edgepack.cli._main import main
    options = "--nodes", "2000", "--batch-size", "8", "--batches", "2"
    same_on_both(lambda device: main(["demo", *options, "--device", device]))
    """
    assert python(PRELUDE + program, STAND_IN_FAULTS=f"version={version}").endswith(f"\n{version} 4 True")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@VERSIONS
def test_public_graphs(stand_in, python, data, saved, version):
    for name, options in ("cnr-2000.tsv.xz", {}), ("CollegeMsg.txt.gz", {"times": 2, "edge_ids": True}):
        if not (saved / name[:3]).exists():
            ep.read_edges(data / name, direction="in", memory=ep.Reservation("cpu"), **options).save(saved / name[:3])
    program = f"""
    def job(device):
        web, messages = (ep.load("{saved}/" + name, ep.Reservation(device)) for name in ("cnr", "Col"))
        plain, temporal = ep.NeighborSampler(web, [15, 10, 5]), ep.NeighborSampler(messages, [5, 5], temporal="uniform")
        for step in range(4):  # From the third on, a batch is a replayed graph.
            plain.sample(range(step, 325_557, 5000), random_seed=step)
            temporal.sample(range(1 + step, 1800, 10), seed_times=[1_090_000_000] * 180, random_seed=step)

    same_on_both(job)
    """
    assert python(PRELUDE + program, STAND_IN_FAULTS=f"version={version}") == f"{version} 8 True"
