"""PyTorch Geometric's loaders, samplers, walk models and stores, on edgepack's tables."""

from edgepack.integrations._require import require

require("torch", "pyg")
require("torch_geometric", "pyg")

from edgepack.integrations.pyg._embeddings import MetaPath2Vec, Node2Vec  # noqa: E402
from edgepack.integrations.pyg._loaders import LinkNeighborLoader, NeighborLoader  # noqa: E402
from edgepack.integrations.pyg._sampler import NeighborSampler  # noqa: E402
from edgepack.integrations.pyg._stores import FeatureStore, GraphStore  # noqa: E402
from edgepack.integrations.pyg._subgraphs import GraphSAINTRandomWalkSampler, ShaDowKHopSampler  # noqa: E402

__all__ = [
    "FeatureStore",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "LinkNeighborLoader",
    "MetaPath2Vec",
    "NeighborLoader",
    "NeighborSampler",
    "Node2Vec",
    "ShaDowKHopSampler",
]
