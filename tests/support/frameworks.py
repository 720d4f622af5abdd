"""What the tests of the frameworks share."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def need_real_gpu(request, framework, has_gpu):
    if request.config.getoption("--driver") != "real" or not has_gpu():
        pytest.skip(f"needs {framework} on a real GPU: it cannot run on the stand-in driver")


def train(example, capsys):
    """The lines that an example printed before its accuracy. Without the edges, the best possible is 0.56."""
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    *lines, last = capsys.readouterr().out.splitlines()
    assert float(last.removeprefix("accuracy ")) > 0.9
    return lines
