"""A module uses another module's objects only through their public members."""

import ast
import importlib.resources

import pytest

import edgepack as ep
from edgepack.table._schema import schema_of

# What NamedTuple gives every class, and what the standard library and PyTorch offer in no other way.
FOREIGN = {"_asdict", "_fields", "_replace", "_at_fork_reinit", "_base", "_get_default_store", "_utils"}
FOREIGN |= {"_get_backend", "_shutdown", "_timeout"}


def private_uses(tree):
    """The private attributes that a module reads from other objects than `self`, and that it does not define."""
    defined, used = set(FOREIGN), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            defined.add(node.target.id)
        elif isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__"):
            if isinstance(node.ctx, ast.Store):
                defined.add(node.attr)
            elif ast.unparse(node.value) not in ("self", "cls", "super()"):
                used.add(node.attr)
    return used - defined


def test_no_module_reaches_into_the_objects_of_another():
    root = importlib.resources.files("edgepack")
    found = {str(path.relative_to(root)): private_uses(ast.parse(path.read_text())) for path in root.rglob("*.py")}
    assert len(found) > 100
    assert {module: names for module, names in found.items() if names} == {}


def test_a_schema_is_read_only_and_tells_graphs_apart():
    first, same, other = (schema_of(ep.GraphTable.from_edges([1], [target])) for target in (2, 2, 3))
    assert first == same != other
    with pytest.raises(AttributeError, match="cannot be changed"):
        first.typed = True
