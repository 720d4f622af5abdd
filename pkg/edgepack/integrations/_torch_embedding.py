"""Carries an embedding's rows, and what an optimiser knows of them, from one table's indices to another's."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from edgepack._errors import InputError
from edgepack.integrations._require import require
from edgepack.table._dictionary import is_text
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, check_graph, identities_in_old, places_in_old

torch = require("torch", "torch")

# The keys or names that each embedding's last update gave it. An attribute would be pickled with the user's model.
_LAST_NODES = WeakKeyDictionary[Any, object]()


def update_embedding(
    embedding: Any,
    new: StoredGraph,
    old: object,
    node_type: str | None = None,
    *,
    optimizer: Any = None,
    init: Callable[[Any], object] | None = None,
) -> None:
    """Make an embedding that is indexed by ``old``'s indices into one that is indexed by ``new``'s, in place.

    A node that is in both keeps its row. The embedding gets a new ``weight``, so wrap the model in
    ``DistributedDataParallel`` again afterwards. Call this once for each update. It refuses an ``old`` that has other
    nodes than the last call's ``new``, but cannot know that once the embedding has been saved and loaded.

    Parameters
    ----------
    embedding : torch.nn.Embedding or torch.nn.EmbeddingBag
    new, old, node_type
        As in ``new.indices_in(old, node_type)``.
    optimizer : torch.optim.Optimizer, optional
        Its state moves with the rows, and is zero for new ones. Without this, make the optimiser anew.
    init : callable, optional
        Fills the tensor of the new nodes' rows in place, as those of ``torch.nn.init`` do. By default they are drawn
        from a normal distribution, with the spread of the old rows.

    Examples
    --------
    >>> import torch
    >>> from edgepack.integrations.torch import update_embedding
    >>> old = ep.GraphTable.from_edges(["bo"], ["cy"])
    >>> embedding = torch.nn.Embedding.from_pretrained(torch.tensor([[1.0], [2.0]]))
    >>> update_embedding(embedding, old.updated(nodes=["al"]), old, init=torch.nn.init.zeros_)
    >>> embedding.weight.tolist()
    [[0.0], [1.0], [2.0]]
    """
    if not isinstance(embedding, torch.nn.Embedding | torch.nn.EmbeddingBag):
        raise InputError(f"embedding must be a torch.nn.Embedding or EmbeddingBag, not a {type(embedding).__name__}")
    weight, number = embedding.weight, schema_of(check_graph(new)).node_type_number(node_type)
    identities = identities_in_old(new, number, old)
    if not _are_same(_LAST_NODES.get(embedding, identities), identities):
        raise InputError(
            "the embedding has already been updated to other nodes than those of old, so its rows would go to the "
            "wrong nodes. Give the table of its last update as old, or load the weights of old into a new embedding."
        )
    if len(identities) != len(weight):
        raise InputError(f"the embedding has {len(weight)} rows, but old has {len(identities)} nodes")
    if embedding.padding_idx is not None:
        raise InputError("the embedding has a padding_idx, but each of its rows must be that of a node")
    groups = [group["params"] for group in optimizer.param_groups] if optimizer is not None else []
    slots = [(group, at) for group in groups for at, each in enumerate(group) if each is weight]
    if optimizer is not None and not slots:
        raise InputError("the optimizer does not train this embedding")

    places = torch.from_numpy(places_in_old(new, number, identities))
    with torch.no_grad():
        rows, fresh = _moved(weight, places), weight.new_zeros((int((places < 0).sum()), weight.shape[1]))
        if init is None:
            fresh.normal_(std=float(weight.std()) if weight.numel() > 1 else 1.0)
        else:
            init(fresh)
        rows[places.to(rows.device) < 0] = fresh
        known = optimizer.state.get(weight, {}) if slots else {}
        state = {name: _moved(value, places) if _has_rows_of(value, weight) else value for name, value in known.items()}
        if isinstance(optimizer, torch.optim.Rprop) and state:  # This is the only state that does not start at zero.
            [rate] = [each["lr"] for each in optimizer.param_groups if each["params"] is slots[0][0]]
            state["step_size"][places.to(rows.device) < 0] = rate

    # Autograd remembers a parameter's shape, so the old one cannot be resized.
    embedding.weight, embedding.num_embeddings = torch.nn.Parameter(rows, weight.requires_grad), len(rows)
    _LAST_NODES[embedding] = identities_in_old(new, number, new)
    for group, at in slots:
        group[at] = embedding.weight
    if state:
        del optimizer.state[weight]
        optimizer.state[embedding.weight] = state


def _are_same(some: Any, others: Any) -> bool:
    """Each is the keys of a node type in NumPy, or its names in Arrow."""
    if not (len(some) or len(others)):
        return True
    if is_text(some) or is_text(others):
        return is_text(some) and is_text(others) and bool(some.equals(others))
    return np.array_equal(some.astype(np.uint64), others.astype(np.uint64))


def _has_rows_of(value: object, weight: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dim() == weight.dim() and len(value) == len(weight)


def _moved(rows: Any, places: Any) -> Any:
    """Row i is ``rows[places[i]]``, or zeros for -1. SGD keeps the momentum of sparse gradients sparse."""
    dense, places = rows.to_dense(), places.to(rows.device)
    moved = dense.new_zeros((len(places), *dense.shape[1:]))
    moved[places >= 0] = dense[places[places >= 0]]
    return moved.to_sparse(rows.sparse_dim()) if rows.is_sparse else moved
