"""Sphinx's settings. `tools/dev docs` builds the manual, and fails on a broken link or a name without a description."""

import importlib
import inspect
import re
from typing import Any

from sphinx.application import Sphinx
from sphinx.util import logging

import edgepack

project, release = "edgepack", edgepack.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3

autodoc_mock_imports = ["cupy", "paddle"]  # One needs a GPU, and the other warns when it is imported.
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": True}
autodoc_typehints = "none"  # The docstrings give the types in words.
napoleon_custom_sections = [("Attributes", "params_style")]
add_module_names = False  # The heading names the module, and some classes are defined in private ones.

# Users get these from a call and never construct them, so their constructors are not shown.
RESULTS = re.compile(
    r".*(Batch|Buffers)|Partition.*|GraphTable|TypedGraph|TableHandle|Names|LayerBlock|EdgeList|Walks|Pairs"
    r"|Report|DeviceUsage|Holding|Settings|Traffic|Check|PGLBoxData"
)


def skip_member(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool | None:
    """Leaves out what a class inherits from other libraries, and the fields that its own docstring describes."""
    document = app.env.current_document
    if kind == "module" or skip:
        return None
    owner = getattr(importlib.import_module(document.autodoc_module), document.autodoc_class)
    ours = [base for base in owner.__mro__ if base.__module__.startswith("edgepack")]
    if not any(name in vars(base) or name in vars(base).get("__annotations__", ()) for base in ours):
        return True
    is_field = not (
        callable(member) or isinstance(member, property) or (inspect.isdatadescriptor(member) and member.__doc__)
    )
    return (is_field and any(re.search(rf"\b{name}\b", base.__doc__ or "") for base in ours)) or None


def hide_constructor(app: Sphinx, kind: str, name: str, member: Any, *signature: Any) -> tuple[str, None] | None:
    return ("", None) if kind == "class" and RESULTS.fullmatch(member.__name__) else None


def require_description(app: Sphinx, kind: str, name: str, member: Any, options: Any, lines: list[str]) -> None:
    if not any(lines):
        logging.getLogger(__name__).warning(f"the {kind} {name} is public, but has no description")
    elif kind == "property" and any(line.startswith(":type:") for line in lines):
        logging.getLogger(__name__).warning(f"the description of {name} has a colon, so its start is read as a type")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("autodoc-process-docstring", require_description)
