"""The pages of the manual and the docstrings that need a framework run, and their models learn."""

import doctest
import importlib
import runpy

import numpy as np
import pytest

import edgepack as ep
from support import pages
from support.frameworks import EXAMPLES

torch = pytest.importorskip("torch")
Data = pytest.importorskip("torch_geometric.data").Data


# The frameworks warn of their own affairs. A warning of edgepack's would still be an error.
@pytest.mark.filterwarnings("ignore", "error::edgepack.EdgepackWarning")
@pytest.mark.parametrize("page", pages.pages(frameworks=True))
def test_pages(page, tmp_path, monkeypatch):
    text = (pages.ROOT / page).read_text()
    for module in "gensim", "jax", "lightning", "pandas":
        if f"import {module}" in text or f"from {module}" in text:
            pytest.importorskip(module)
    if "torchrun --nproc-per-node 2" in text and torch.cuda.device_count() == 1:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # NCCL needs a GPU for each rank.
    if not torch.cuda.is_available():
        monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    assert pages.run(page, torch.cuda.is_available()) > 0


@pytest.mark.parametrize("integration", ["pyg", "torch"])
def test_docstrings(integration, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, runner = importlib.import_module(f"edgepack.integrations.{integration}"), doctest.DocTestRunner()
    names = {"ep": ep, "torch": torch, "Data": Data} | {name: getattr(module, name) for name in module.__all__}
    for name in module.__all__:
        for example in doctest.DocTestFinder().find(names[name], name, module=False, globs=names):
            runner.run(example)
    assert runner.tries > runner.failures == 0


def test_blogcatalog_on_three_communities(tmp_path, monkeypatch, capsys):
    for module in "gensim", "sklearn":
        pytest.importorskip(module)
    rng, nodes = np.random.default_rng(0), np.arange(60)
    src = nodes.repeat(4)
    edges = np.column_stack([src, (src + 3 * rng.integers(20, size=len(src))) % 60])
    np.savetxt(tmp_path / "edges.csv.gz", edges, "%d", ",")
    np.savetxt(tmp_path / "group-edges.csv.gz", np.column_stack([nodes, nodes % 3 + 1]), "%d", ",")
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    monkeypatch.setattr("sys.argv", ["blogcatalog.py", str(tmp_path), "node2vec", "--seeds", "0"])
    runpy.run_path(str(EXAMPLES / "blogcatalog.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 90
