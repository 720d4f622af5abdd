"""Keep a graph compressed in GPU memory, inside an explicit reservation, and sample it there.

The names in ``__all__``, here and in each module of ``edgepack.integrations``, are the whole API.
"""

from edgepack._errors import DeviceError, EdgepackError, EdgepackWarning, InputError, OutOfMemoryError, UnknownKeyError
from edgepack._settings import Settings
from edgepack._version import __version__
from edgepack.io._edges import read_edges, read_graph
from edgepack.io.pglbox._read import PGLBoxData, read_pglbox
from edgepack.memory._report import Report
from edgepack.memory._reservation import Reservation
from edgepack.memory._sharing import TableHandle
from edgepack.memory.arrays._array import Array
from edgepack.sampling._batch import Batch, LinkBatch, TypedBatch, TypedLinkBatch
from edgepack.sampling._blocks import LayerBlock
from edgepack.sampling._buffers import BatchBuffers
from edgepack.sampling._link_buffers import LinkBuffers
from edgepack.sampling._links import LinkSampler
from edgepack.sampling._negatives import Negatives
from edgepack.sampling._neighbors import NeighborSampler
from edgepack.sampling._subgraph import induced_subgraph
from edgepack.sampling._walker import Pairs, RandomWalker, Walks
from edgepack.table._attach import attach
from edgepack.table._builder import GraphBuilder
from edgepack.table._edge_reader import EdgeList
from edgepack.table._features import FeatureTable
from edgepack.table._graph import GraphTable
from edgepack.table._slots import SlotTable
from edgepack.table._typed import TypedGraph
from edgepack.table.saving._load import load

__all__ = [
    "Array",
    "Batch",
    "BatchBuffers",
    "DeviceError",
    "EdgeList",
    "EdgepackError",
    "EdgepackWarning",
    "FeatureTable",
    "GraphBuilder",
    "GraphTable",
    "InputError",
    "LayerBlock",
    "LinkBatch",
    "LinkBuffers",
    "LinkSampler",
    "Negatives",
    "NeighborSampler",
    "OutOfMemoryError",
    "PGLBoxData",
    "Pairs",
    "RandomWalker",
    "Report",
    "Reservation",
    "Settings",
    "SlotTable",
    "TableHandle",
    "TypedBatch",
    "TypedGraph",
    "TypedLinkBatch",
    "UnknownKeyError",
    "Walks",
    "__version__",
    "attach",
    "induced_subgraph",
    "load",
    "read_edges",
    "read_graph",
    "read_pglbox",
]
