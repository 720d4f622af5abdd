"""The examples in docstrings and in the manual run, and print what they say."""

import argparse
import doctest
import re

import pytest

import edgepack as ep
from edgepack.cli import _main
from edgepack_verify import _main as verifier
from support import pages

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


@pytest.mark.parametrize("page", pages.pages(frameworks=False))
def test_pages(page):
    for module in "networkx", "pandas", "scipy":
        pytest.importorskip(module)
    assert pages.run(page) > 0


def options_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (option for command in action.choices.values() for option in options_of(command))
        else:
            yield action


@pytest.mark.parametrize("command", [_main, verifier])
def test_every_flag_is_described(command):
    assert {option.dest for option in options_of(command._parser()) if not option.help} == set()


def test_the_readmes_links_lead_somewhere():
    """Sphinx checks those of the other pages."""
    links = re.findall(r"\]\((.*?)\)", (pages.ROOT / "README.md").read_text())
    assert [link for link in links if not (pages.ROOT / link).is_file()] == [] != links
