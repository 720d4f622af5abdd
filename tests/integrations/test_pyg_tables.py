"""The table behind a loader: when it is shared, and what edge_ids=False leaves out of it."""

import copy
import gc
import weakref

import pytest

import edgepack as ep
from support.pyg import Data, plain_data, pyg, torch, typed_data


def table_of(data, fanouts=(2,), **options):
    return pyg.NeighborLoader(data, list(fanouts), **options).node_sampler.graph


def test_loaders_over_the_same_edges_share_a_table(memory):
    data = plain_data()
    table = table_of(data, memory=memory)
    assert table_of(copy.copy(data), [5, -1], replace=True, memory=memory) is table
    assert pyg.LinkNeighborLoader(data.clone(), [1], memory=memory).link_sampler.graph is table
    assert (
        len([owner for owner in memory.report().owners if owner.startswith("GraphTable") and owner[-1].isdigit()]) == 1
    )
    assert table_of(data) is table_of(data, [7]) is not table
    typed = typed_data()
    assert table_of(typed, input_nodes="user") is table_of(typed, [3, 3], input_nodes="item")


def test_whatever_changes_the_table_gives_another():
    data = plain_data()
    tables = [table_of(data), table_of(data, edge_ids=True, time_attr="time"), table_of(data, device="cpu")]
    assert tables[2].memory.devices == ("cpu",)
    data.edge_index.numpy()[0, 0] ^= 1  # PyTorch does not notice this.
    tables[2] = table_of(data)
    data.time = data.time.flip(0)
    tables.append(table_of(data, time_attr="time"))
    assert len(set(map(id, tables))) == 4


def test_a_table_goes_with_its_last_loader_or_its_reservation():
    data = plain_data()
    closed = table_of(data)
    closed.memory.close()
    table = weakref.ref(fresh := table_of(data))
    assert fresh is not closed
    del fresh
    gc.collect()
    assert table() is None


def test_a_loader_without_edge_ids(memory):
    whole = plain_data()
    data = Data(x=whole.x, edge_index=whole.edge_index, w=torch.ones(whole.num_edges))
    batches = []
    for edge_ids in True, False:
        torch.manual_seed(0)
        loader = pyg.NeighborLoader(data, [3, 2], batch_size=5, weight_attr="w", edge_ids=edge_ids, memory=memory)
        assert ("edge_ids" in loader.node_sampler.graph.footprint()) == edge_ids
        batches.append(next(iter(loader)))
    assert set(batches[0].keys()) - set(batches[1].keys()) == {"e_id", "w"}
    assert all(torch.equal(batches[0][name], batches[1][name]) for name in ("x", "edge_index", "n_id"))
    data.edge_label, data.edge_label_index = torch.ones(data.num_edges), data.edge_index  # As RandomLinkSplit has it.
    labels = {"edge_label": data.edge_label, "edge_label_index": data.edge_label_index}
    batch = next(iter(pyg.LinkNeighborLoader(data, [3], weight_attr="w", edge_ids=False, **labels)))
    assert ("e_id" in batch, batch.edge_label.tolist()) == (False, [1.0])


def test_edge_attributes_are_never_dropped_unasked():
    data = Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 1]]), edge_attr=torch.ones(3, 2), num_nodes=2)
    with pytest.raises(ep.InputError, match=r"with edge_ids=False, batches cannot have the values of data.edge_attr"):
        pyg.NeighborLoader(data, [1], edge_ids=False)
    stores = pyg.FeatureStore(graph := table_of(data)), pyg.GraphStore(graph)
    with pytest.raises(ep.InputError, match="edge_ids=False is for a Data or HeteroData"):
        pyg.NeighborLoader(stores, [1], edge_ids=False)
