"""Formats checks as the text that the command prints."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence

from edgepack_verify._check import Check, exit_code

_MARKS = {"passed": ("ok", 32), "warning": ("WARN", 33), "failed": ("FAIL", 31), "skipped": ("skip", 2)}


def _paint(text: str, status: str, colour: bool) -> str:
    return f"\x1b[{_MARKS[status][1]}m{text}\x1b[0m" if colour else text


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def title(check: Check) -> str:
    if check.name == "peer":
        return f"peer {' -> '.join(check.devices)}".strip()
    return f"{check.name} {','.join(check.devices).replace(',cuda:', ',')}".strip()


def line(check: Check, colour: bool = False) -> str:
    mark = _paint(f"{_MARKS[check.status][0]:4}", check.status, colour)
    return f"{mark}  {title(check):22}  {f'{check.step}: ' if check.step else ''}{check.summary}"


def verdict(checks: Sequence[Check]) -> str:
    passed = Counter(check.name for check in checks if check.status == "passed")
    statuses = Counter(check.status for check in checks)
    if exit_code(checks) == 3:
        text = "FAILED: there is no GPU to check"
    elif statuses["failed"]:
        text = f"FAILED: {count(statuses['failed'], 'check')} failed, {statuses['passed']} passed"
    elif not passed["gpu"]:
        text = "PASSED on the CPU alone: no GPU was checked"
    elif not passed["peer"]:
        text = f"PASSED on {count(passed['gpu'], 'GPU')}: no pair was checked"
    else:
        text = f"PASSED on {count(passed['gpu'], 'GPU')} and {count(passed['peer'], 'ordered pair')}"
    notes = [count(statuses["warning"], "warning"), f"{statuses['skipped']} skipped"]
    return "; ".join([text, *(note for note in notes if not note.startswith("0 "))])


def ending(checks: Sequence[Check], seconds: float, colour: bool = False) -> str:
    """All that follows the checks' lines: the matrix, the advice, and last the verdict."""
    last = _paint(verdict(checks), "failed" if exit_code(checks) else "passed", colour)
    blocks = [_matrix(checks), *_advice(checks), f"{last} ({seconds:.1f} s)"]
    return "\n" + "\n\n".join(filter(None, blocks))


def _matrix(checks: Sequence[Check]) -> str:
    cells = {check.devices: _cell(check) for check in checks if check.name == "peer" and check.devices}
    if not cells:
        return ""
    gpus = sorted({gpu for pair in cells for gpu in pair}, key=lambda gpu: (len(gpu), gpu))
    rows = [["", *gpus], *([row, *(cells.get((row, column), "-") for column in gpus)] for row in gpus)]
    heading = "GB/s copied by the row's GPU into the column's memory"
    return "\n".join([heading, *("".join(f"{cell:>9}" for cell in row) for row in rows)])


def _cell(check: Check) -> str:
    if "gbps" in check.data:
        return f"{check.data['gbps']:.1f}{'' if check.status == 'passed' else '!'}"
    return "no peer" if check.finding == "no-peer" else _MARKS[check.status][0]


def _advice(checks: Sequence[Check]) -> list[str]:
    """A paragraph for each kind of finding, however many checks share it."""
    groups = defaultdict(list)
    for check in checks:
        if check.finding:
            groups[check.finding].append(check)
    return [
        "\n".join(
            textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)
            for text in (
                f"{finding}: {'; '.join(map(title, alike))}",
                f"  Likely cause: {alike[0].cause}",
                f"  Remedy: {alike[0].remedy}",
            )
        )
        for finding, alike in groups.items()
    ]
