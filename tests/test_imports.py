"""edgepack needs no framework, an integration says what it lacks, and imports go one way."""

import re
from pathlib import Path

import pytest

FRAMEWORKS = {"torch": "torch", "jax": "jax", "cupy": "cupy-cuda13x", "paddle": "paddlepaddle"}


@pytest.fixture
def decoys(tmp_path):
    """Modules beside the program, which say so if they are imported."""
    for name in *FRAMEWORKS, "torch_geometric":
        (tmp_path / f"{name}.py").write_text(f"print('imported {name}')")


def test_importing_and_sampling_import_no_framework(python, decoys):
    printed = python("""
        import edgepack.cli._main, edgepack.integrations
        graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
        print(ep.NeighborSampler(graph, [1]).sample([1]).nodes.tolist())
    """)
    assert printed == "[1, 2]"


def test_a_missing_framework_is_named_with_its_remedy(python):
    printed = python(f"""
        import importlib, sys
        for name in {list(FRAMEWORKS)}:
            sys.modules[name] = None
            try:
                importlib.import_module(f"edgepack.integrations.{{name}}")
            except ImportError as error:
                print(error)
    """)
    for line, (name, package) in zip(printed.splitlines(), FRAMEWORKS.items(), strict=True):
        assert f'Run `pip install {package}`, or `pip install ".[{name}]"`' in line
    assert 'With CUDA 12, those are cupy-cuda12x and ".[cupy-cuda12]"' in printed


def test_a_broken_framework_keeps_its_own_error(python, tmp_path):
    (tmp_path / "jax.py").write_text("import a_part_of_jax")
    printed = python("""
        try:
            import edgepack.integrations.jax
        except ImportError as error:
            print(error)
    """)
    assert printed == "No module named 'a_part_of_jax'"


def test_the_memory_layer_imports_one_way():
    order = ["storage", "sharing", "_kept", "_reservation", "budget", "arrays", "allocator", "_report", "_sharing"]
    root, checked = Path(__file__).parents[1] / "pkg/edgepack/memory", 0
    if not root.exists():
        pytest.skip("needs the sources")
    for path in root.rglob("_[a-z]*.p[yx]*"):
        if path.suffix != ".pyc":
            allowed = order[order.index(path.relative_to(root).parts[0].removesuffix(".py")) :]
            for layer, part in re.findall(r"^\s*from edgepack\.(\w+)\.?(\w*)", path.read_text(), re.MULTILINE):
                assert layer == "backend" or layer.startswith("_") or (layer == "memory" and part in allowed), path
                checked += 1
    assert checked > 50
