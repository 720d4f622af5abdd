"""PyTorch Geometric's loaders, sampler and stores, over edgepack's tables. docs/pyg.md lists the differences."""

from edgepack.integrations._require import require

require("torch", "pyg")
require("torch_geometric", "pyg")

from edgepack.integrations.pyg._loaders import LinkNeighborLoader, NeighborLoader  # noqa: E402
from edgepack.integrations.pyg._sampler import NeighborSampler  # noqa: E402
from edgepack.integrations.pyg._stores import FeatureStore, GraphStore  # noqa: E402

__all__ = ["FeatureStore", "GraphStore", "LinkNeighborLoader", "NeighborLoader", "NeighborSampler"]
