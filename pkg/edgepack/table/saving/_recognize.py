"""Decides whether a graph is the one that a saved feature or slot table was made with."""

from dataclasses import replace

import numpy as np

from edgepack._errors import InputError
from edgepack.table._format import Header, key_sections
from edgepack.table._names import name_bytes
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of, kind_of
from edgepack.table.saving._reader import Reader
from edgepack.table.saving._save import names_fingerprint
from edgepack.table.saving._schema import GRAPH, NAMES, name_tensors
from edgepack.table.saving._upload import upload


def require_own_graph(reader: Reader) -> None:
    if not (described := reader.description).has_graph:
        raise InputError(
            f"the {described.kind} in {reader.file.name} was saved without its graph. "
            "Use the graph's own file, and give that graph to ep.load as graph="
        )


def require_graph(reader: Reader, graph: StoredGraph) -> None:
    described, name = reader.description, reader.file.name
    if described.rows is None:
        raise InputError(f"graph= is for feature and slot tables, and {name} holds a {described.kind}")
    header = image_of(graph).header
    same = _identity(header) == _identity(described.graph)
    same = same or (described.version == 1 and not described.rows.edges and _has_same_nodes(reader, graph))
    if not (same and kind_of(schema_of(graph)) == described.graph_kind and _has_same_names(reader, graph)):
        upload(reader.discarded(NAMES).values(), [], 0)  # If their checksums are at fault, this says so.
        otherwise = ", or leave graph= out to load the file's own copy" * described.has_graph
        raise InputError(
            f"the {described.kind} in {name} belongs to another graph than {graph!r}; "
            f"pass the one that it was made with{otherwise}"
        )


def _identity(header: Header) -> object:
    """It leaves out which bytes are in memory, or in the file."""
    return header.checksum, header.node_types, [replace(relation, loaded=None) for relation in header.relations]


def _has_same_nodes(reader: Reader, graph: StoredGraph) -> bool:
    """The same input may get layouts that version 1 lacks, and so other bytes. Its keys and counts are the same.

    That is enough for the rows of nodes. Those of edges would also depend on the order of the input.
    """
    saved, image = reader.description.graph, image_of(graph)

    def counts(header: Header) -> object:
        relations = header.relations
        return header.node_types, [
            (r.name, r.direction, r.num_edges, r.num_inputs, r.max_degree, r.attributes) for r in relations
        ]

    def holds(section: str) -> bool:
        image.storage.read(image.header.offsets[section], keys := np.empty(image.header.sizes[section], np.uint8))
        return reader.file.holds(GRAPH + section, keys.data)

    stored = [number for number, nodes in enumerate(saved.node_types) if nodes.codec == "ascending"]
    return (
        (image.header.relations, image.header.sizes) != (saved.relations, saved.sizes)
        and counts(image.header) == counts(saved)
        and all(holds(section) for number in stored for section in key_sections(number))
    )


def _has_same_names(reader: Reader, graph: StoredGraph) -> bool:
    schema, saved = schema_of(graph), reader.description.names
    given = {schema.node_type_number(name if schema.typed else None): names for name, names in schema.names.items()}
    if reader.file.version > 1:
        return saved == {number: names_fingerprint(names) for number, names in given.items()}
    return saved.keys() == given.keys() and all(
        reader.file.holds(tensor, array.data)
        for names in given.values()
        for tensor, array in zip(name_tensors(0, 1), name_bytes(names), strict=True)
    )
