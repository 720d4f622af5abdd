"""LinkNeighborLoader: labels, negatives and times."""

import pytest

from support.pyg import (
    BUYS,
    FOLLOWS,
    Data,
    check_attributes,
    ends,
    expand,
    fields,
    geometric,
    plain_data,
    pyg,
    stores,
    torch,
    typed_data,
)

NegativeSampling = geometric.sampler.NegativeSampling
each_type = pytest.mark.parametrize("edge_type", [None, BUYS, FOLLOWS], ids=str)
LINKS = torch.tensor([[3, 9, 3, 0], [1, 10, 4, 1]])


def one(edge_type, **options):
    """The data, a batch of LINKS, the store of its labels, and those of its sources and destinations."""
    data = typed_data() if edge_type else plain_data()
    (batch,) = pyg.LinkNeighborLoader(data, [-1, -1], (edge_type, LINKS), batch_size=4, **options)
    check_attributes(data, batch)
    nodes, edges = stores(batch)
    return data, batch, edges[edge_type], *(nodes[end] for end in ends(edge_type))


@each_type
def test_labels_and_the_neighbourhood_of_both_ends(edge_type, memory):
    labels = torch.arange(8.0).view(4, 2)
    data, batch, store, src, dst = one(edge_type, edge_label=labels, memory=memory)
    assert torch.equal(torch.stack([src.n_id[store.edge_label_index[0]], dst.n_id[store.edge_label_index[1]]]), LINKS)
    assert (store.input_id.tolist(), store.edge_label.tolist()) == ([0, 1, 2, 3], labels.tolist())
    seeds = {(kind, node) for kind, row in zip(ends(edge_type), LINKS.tolist(), strict=True) for node in row}
    found = [(kind, edge) for kind, each in stores(batch)[1].items() for edge in each.e_id.tolist()]
    assert sorted(found) == sorted(expand(data, seeds, 2)[1])


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"neg_sampling": "binary"}, [1] * 4 + [0] * 4),
        ({"neg_sampling": {"mode": "binary", "amount": 0.3}}, [1] * 4 + [0] * 2),
        ({"neg_sampling": NegativeSampling("binary", 2), "disjoint": True}, [1] * 4 + [0] * 8),
        ({"neg_sampling_ratio": 0.5, "edge_label": torch.tensor([0, 2, 1, 0])}, [1, 3, 2, 1, 0, 0]),
    ],
)
@each_type
def test_binary_negatives(edge_type, options, labels):
    _, _, store, src, dst = one(edge_type, **options, device="cpu")
    assert (store.edge_label.tolist(), store.edge_label_index.shape) == (labels, (2, len(labels)))
    assert [
        end.n_id[row[:4]].tolist() for end, row in zip((src, dst), store.edge_label_index, strict=True)
    ] == LINKS.tolist()


@pytest.mark.parametrize("amount", [1, 3])
@each_type
def test_triplets_and_their_times(edge_type, amount, memory):
    times = torch.tensor([25, 6, 15, 20])
    options = {"time_attr": "time", "edge_label_time": times, "neg_sampling": ("triplet", amount)}
    torch.manual_seed(0)
    _, batch, store, src, dst = one(edge_type, memory=memory, **options)
    assert [src.n_id[src.src_index].tolist(), dst.n_id[dst.dst_pos_index].tolist()] == LINKS.tolist()
    assert dst.dst_neg_index.shape == ((4,) if amount == 1 else (4, 3))
    assert (src.seed_time.tolist(), "edge_label_index" in store) == (times.tolist(), False)
    negatives = dst.dst_neg_index.view(4, -1)
    assert dst.batch[negatives].tolist() == [[link] * amount for link in range(4)]
    assert src.batch[src.src_index].tolist() == dst.batch[dst.dst_pos_index].tolist() == [0, 1, 2, 3]
    assert (dst.time[negatives] <= times[:, None]).all()
    for nodes in stores(batch)[0].values():
        reached = slice(nodes.num_sampled_nodes[0], None)
        assert (nodes.time[reached] <= times[nodes.batch[reached]]).all()


@each_type
def test_negatives_share_their_links_time(edge_type, memory):
    times = torch.tensor([25, 6, 15, 20])
    _, batch, store, *_ = one(
        edge_type, time_attr="edge_time", edge_label_time=times, neg_sampling="binary", memory=memory
    )
    assert store.edge_label_time.tolist() == times.tolist() * 2
    nodes, edges = stores(batch)
    assert batch.num_edges > 0
    for kind, each in edges.items():
        assert (each.edge_time <= times[nodes[ends(kind)[1]].batch[each.edge_index[1]]]).all()


def test_weighted_negatives(memory):
    negatives = NegativeSampling("binary", 5, src_weight=torch.eye(14)[6], dst_weight=torch.eye(11)[2])
    _, _, store, src, dst = one(BUYS, neg_sampling=negatives, memory=memory)
    assert src.n_id[store.edge_label_index[0, 4:]].tolist() == [6] * 20
    assert dst.n_id[store.edge_label_index[1, 4:]].tolist() == [2] * 20


def test_the_forms_of_edge_label_index():
    def links(data, form, edge_type=None):
        (batch,) = pyg.LinkNeighborLoader(data, [1], form, batch_size=99, device="cpu")
        nodes, edges = stores(batch)
        rows = zip(ends(edge_type), edges[edge_type].edge_label_index, strict=True)
        return [nodes[end].n_id[row].tolist() for end, row in rows]

    plain, typed, new = plain_data(), typed_data(), ("user", "likes", "item")
    assert links(plain, None) == plain.edge_index.tolist()
    for form in LINKS, LINKS.int(), LINKS.numpy(), LINKS.tolist(), tuple(LINKS):
        assert links(plain, form) == LINKS.tolist()
    for form in BUYS, list(BUYS), "buys", ("user", "item"), (BUYS, None):
        assert links(typed, form, BUYS) == typed[BUYS].edge_index.tolist()
    assert links(typed, (new, LINKS), new) == LINKS.tolist()
    typed[new].edge_label_index = LINKS
    assert links(typed, (new, LINKS), new) == LINKS.tolist()


def test_the_labels_of_a_random_split_are_replaced():
    torch.manual_seed(0)
    whole = Data(edge_index=plain_data().edge_index, num_nodes=24)
    data, *_ = geometric.transforms.RandomLinkSplit()(whole)
    loader = pyg.LinkNeighborLoader(
        data, [2], data.edge_label_index, data.edge_label, batch_size=7, shuffle=True, device="cpu"
    )
    for batch in loader:
        assert torch.equal(batch.n_id[batch.edge_label_index], data.edge_label_index[:, batch.input_id])
        assert torch.equal(batch.edge_label, data.edge_label[batch.input_id])
    assert "edge_label_index" not in next(iter(pyg.LinkNeighborLoader(data, [2], neg_sampling="triplet", device="cpu")))


@pytest.mark.parametrize("negatives", ["nodes", None, "binary", "triplet"])
@pytest.mark.parametrize("edge_type", [None, BUYS], ids=str)
def test_pygs_own_loaders_make_the_same_batches_from_the_sampler(edge_type, negatives, memory):
    data, times = typed_data() if edge_type else plain_data(), torch.tensor([25, 6, 15, 20])
    sampler = pyg.NeighborSampler(data, [2, 2], time_attr="edge_time", memory=memory)
    if negatives == "nodes":
        classes = geometric.loader.NodeLoader, pyg.NeighborLoader
        seeds = {"input_nodes": ("user", LINKS[0]) if edge_type else LINKS[0], "input_time": times}
    else:
        classes = geometric.loader.LinkLoader, pyg.LinkNeighborLoader
        seeds = {"edge_label_index": (edge_type, LINKS) if edge_type else LINKS, "edge_label_time": times}
        seeds["neg_sampling"] = negatives
    epochs = []
    for loader in classes[0](data, sampler, **seeds), classes[1](data, [2, 2], neighbor_sampler=sampler, **seeds):
        torch.manual_seed(0)
        epochs.append([fields(batch) for batch in loader])
    assert epochs[0] == epochs[1]
