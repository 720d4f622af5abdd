"""Parses the command line, runs one command, and prints its result as text or as JSON."""

import argparse
import json
import re
import sys
from collections.abc import Sequence

from edgepack._errors import EdgepackError, system_errors
from edgepack._version import __version__
from edgepack.cli import _build, _demo, _export, _info, _sample, _update, _walk
from edgepack.cli._advice import plain_warnings
from edgepack.cli._options import add_memory_options
from edgepack.cli._output import print_error, writing
from edgepack.cli._overwrite import check_outputs
from edgepack.cli._terminal import Parser

# Each module has add_options(parser), run(arguments) -> data, and describe(data) -> text. A command that has
# printed its own result returns None.
_COMMANDS = {
    "demo": _demo,
    "build": _build,
    "update": _update,
    "export": _export,
    "info": _info,
    "sample": _sample,
    "walk": _walk,
}


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="edgepack", description="Sample compressed graphs on a GPU or the CPU.")
    parser.add_argument("--version", action="version", version=f"edgepack {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_options(command)
        add_memory_options(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


@plain_warnings()
def main(argv: Sequence[str] | None = None) -> int:
    # argparse takes a word such as -1,-1 for an option, unless it holds a space.
    words = [f"{word} " if re.match(r"-\d+,", word) else word for word in (sys.argv[1:] if argv is None else argv)]
    arguments = _parser().parse_args(words)
    command = _COMMANDS[arguments.command]
    try:
        with system_errors(f"run {arguments.command}"):
            check_outputs(arguments)
            result = command.run(arguments)
        if result is not None:
            with writing(None) as out:
                print(json.dumps(result) if arguments.json else command.describe(result), file=out)
    except EdgepackError as error:
        print_error(error, arguments.json)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    return 0
