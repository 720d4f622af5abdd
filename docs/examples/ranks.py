"""One copy of a table for all of a machine's training processes."""

import multiprocessing

import edgepack as ep


def train(rank: int, handle: ep.TableHandle) -> str:
    graph = ep.attach(handle)  # With a GPU for each rank: memory=ep.Reservation(f"cuda:{rank}")
    batch = ep.NeighborSampler(graph, [3]).sample([2 * rank, 2 * rank + 1], random_seed=(0, 0, rank))
    return f"rank {rank} sampled {sum(batch.edges_per_hop)} edges"


if __name__ == "__main__":
    graph = ep.GraphTable.from_edges([i // 10 for i in range(100)], range(100))
    with multiprocessing.get_context("spawn").Pool(2) as ranks:
        print(*ranks.starmap(train, [(rank, graph.share()) for rank in range(2)]), sep="\n")
