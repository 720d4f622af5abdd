"""Runs the examples of the manual. "The manual" in docs/development.md says what each kind of block means."""

import contextlib
import doctest
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from edgepack.backend._devices import visible_gpus

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/manual/**/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
NOT_RUN = {"bash", "json", "text", "yaml", "{argparse}", "{eval-rst}"}
FRAMEWORK = re.compile(r"\b(?:import|from) (?:torch|gensim|lightning|edgepack\.integrations)")
COMMANDS = {
    "python": [],
    "edgepack": ["-m", "edgepack"],
    "edgepack-verify": ["-m", "edgepack_verify", "--timeout", "900"],
    "torchrun": [
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ],
}


class Block(NamedTuple):
    remark: str
    language: str
    code: str


def blocks_of(page):
    return [Block(*found) for found in BLOCK.findall((ROOT / page).read_text())]


def needs_frameworks(page):
    return any(FRAMEWORK.search(block.code) for block in blocks_of(page) if block.language not in NOT_RUN)


def pages(frameworks):
    runnable = [page for page in PAGES if {block.language for block in blocks_of(page)} - NOT_RUN]
    return [page for page in runnable if needs_frameworks(page) == frameworks]


def run(page, has_gpu=False):
    """In the current folder. Returns the number of blocks that ran."""
    names, count = {"__name__": "page"}, 0
    for remark, language, code in blocks_of(page):
        if remark.startswith("file: "):
            Path(remark.removeprefix("file: ")).write_text(code)
        elif remark == "needs a GPU":
            compile(code, page, "exec")
            if has_gpu:
                subprocess.run([sys.executable, "-c", code], check=True)
        elif language not in NOT_RUN:
            {"pycon": _doctest, "python": _program, "sh": _shell}[language](code, names, page)
            count += 1
    return count


def _doctest(code, names, page):
    if "cuda:1" in code and len(visible_gpus()[0]) == 1:  # A GPU may be listed twice.
        code = code.replace("cuda:1", "cuda:0")
    # A blank line would end the expected output.
    example = doctest.DocTestParser().get_doctest(code.replace("\n\n", "\n"), names, page, page, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example, clear_globs=False)
    assert attempted > failed == 0
    names.update(example.globs)


def _program(code, names, page):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, page, "exec"), names)
    print(printed.getvalue())
    assert all(float(score) > 0.85 for score in re.findall(r"^accuracy (\S+)", printed.getvalue(), re.MULTILINE))


def _shell(code, names, page):
    functions = [f'{name}() {{ {shlex.join([sys.executable, *words])} "$@"; }}' for name, words in COMMANDS.items()]
    script = "\n".join([*functions, code])
    subprocess.run(["timeout", "300", "bash", "-ec", script], env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True)
