"""The examples in docstrings and in the manual run, and print what they say."""

import doctest
import re
from pathlib import Path

import pytest

import edgepack as ep

ROOT = Path(__file__).parent.parent
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```pycon" in page.read_text()
]
PUBLIC = [name for name in ep.__all__ if name != "__version__"]


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path, device):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEPACK_DEVICES", device)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings(name):
    documented = getattr(ep, name)
    assert documented.__doc__
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(documented, name, module=False, globs={"ep": ep}):
        assert runner.run(example).failed == 0


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.footprint] * (page == "docs/memory.md")) for page in PAGES]
)
def test_pages(page):
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    examples = examples.replace("\n\n", "\n")  # A blank line would end the expected output.
    example = doctest.DocTestParser().get_doctest(examples, {"ep": ep}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted > failed == 0


def test_the_example_of_several_processes(python):
    program = (ROOT / "docs/examples/ranks.py").read_text()
    assert python(program).splitlines() == ["rank 0 sampled 6 edges", "rank 1 sampled 6 edges"]
