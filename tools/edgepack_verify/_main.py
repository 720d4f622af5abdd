"""The command line."""

import argparse
import json
import os
import sys
from collections.abc import Sequence

from edgepack_verify import _text
from edgepack_verify._job import local_rank, was_started_by_torchrun
from edgepack_verify._options import DEFAULT_TIMEOUT, Options
from edgepack_verify._run import verify


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="edgepack-verify",
        description="Check that edgepack works on this machine: on the CPU, on every GPU, and between them.",
        epilog="Exit codes: 0 passed, 1 a check failed, 2 wrong usage, 3 no driver or no GPU.",
    )
    add = parser.add_argument
    add("--devices", metavar="LIST", help="the GPUs to check, such as 0,2 (default: all that are visible)")
    add("--expect-gpus", type=int, metavar="N", help="fail unless exactly N GPUs are visible")
    add("--require-peer", action="store_true", help="fail, rather than warn, if a pair has no peer access")
    add("--min-peer-gbps", type=float, metavar="GB/S", help="fail if a pair copies fewer gigabytes a second")
    add(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="the deadline of the whole run; one step on a GPU may take a third of it (default: %(default)g)",
    )
    add("--allow-cpu", action="store_true", help="pass with no GPU that edgepack supports, if the CPU back end works")
    add("--nccl", action="store_true", help="also check the values of an all-reduce through PyTorch")
    add(
        "--ranks",
        action=argparse.BooleanOptionalAction,
        help="also check the collectives between all the ranks of a job, each of which runs this command (default: if "
        "torchrun started it)",
    )
    add("--json", action="store_true", help="print one JSON object")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = vars(parser.parse_args(argv))
    as_json = arguments.pop("json")
    if arguments["ranks"] is None:
        arguments["ranks"] = was_started_by_torchrun()
    try:
        options = Options(**arguments)
    except ValueError as error:
        name, _, complaint = str(error).partition(" ")
        parser.error(f"--{name.replace('_', '-')} {complaint}")

    terminal = sys.stdout is not None and sys.stdout.isatty()  # sys.stdout is None if it was closed.
    colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    try:
        if options.ranks and local_rank():  # The machine's first rank speaks for it, unless this one finds a fault.
            if not (report := verify(options, None)).ok:
                print(json.dumps(report.to_dict()) if as_json else report, flush=True)
            return report.exit_code
        report = verify(options, None if as_json else lambda check: print(_text.line(check, colour), flush=True))
        print(
            json.dumps(report.to_dict()) if as_json else _text.ending(report.checks, report.seconds, colour), flush=True
        )
    except KeyboardInterrupt:
        print("edgepack-verify: interrupted, so there is no verdict", file=sys.stderr)
        return 130
    except BrokenPipeError:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115 - otherwise Python flushes the pipe again on exit.
        return 141
    return report.exit_code
