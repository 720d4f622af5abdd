"""Put the figures of a report from `./run first` into the GPU table of docs/performance.md."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"

Row = dict[str, Any]


def record(report: dict[str, Any], page: str) -> str:
    """Return the page with the report's figures. They replace the earlier ones, so that all are from one machine."""
    if report["simulated"]:
        raise ValueError("the report is from the stand-in driver, whose times mean nothing")
    rows = [row for step in report["steps"] if isinstance(step["results"], list) for row in step["results"]]
    measured = [row for row in rows if row.get("graph") == "products" and row.get("us")]
    if not measured:
        raise ValueError("the report has no figure for the products-sized graph")
    results = {
        "uniform batches": _batches([row for row in measured if row.get("weighted") is False]),
        "weighted batches": _batches([row for row in measured if row.get("weighted")]),
        "uniform walks": _walks([row for row in measured if row.get("kind") == "uniform"]),
        "gathering": _gathers([row for row in measured if row.get("storage") == "float32"]),
    }
    for start, result in results.items():
        page = _replace(rf"(\| {start}.*\| )[^|]*( \|)", "; ".join(result) or "unmeasured", page)
    setup = next(row for row in rows if row["suite"] == "setup")
    machine = f"{setup['model']}, beside {setup['cpu']}"
    return _replace(r"(Measured on: ).*()", f"{machine}; {_outcome(report['steps'])}.", page)


def _outcome(steps: list[Row]) -> str:
    remarks = []
    for words, statuses in ("did not pass", ("failed", "timed out")), ("were skipped", ("skipped",)):
        if names := dict.fromkeys(step["name"] for step in steps if step["status"] in statuses):
            remarks.append(f"these steps {words}: {', '.join(names)}")
    return "; ".join(remarks) or "every step passed"


def _replace(line: str, text: str, page: str) -> str:
    """The text goes between the two groups of the one line that matches."""
    page, count = re.subn(f"^{line}$", lambda match: match[1] + text + match[2], page, flags=re.MULTILINE)
    if count != 1:
        raise ValueError(f"{count} lines of the page match {line!r}, and one must")
    return page


def _batches(rows: list[Row]) -> list[str]:
    """A batch size is compared with the peer's fastest set-up, in the turn in which the two ran side by side."""
    results = []
    for seeds in sorted({row["seeds"] for row in rows}):
        alike = [row for row in rows if row["seeds"] == seeds]
        if peers := [row for row in alike if row["sampler"] != "edgepack"]:
            peer = min(peers, key=lambda row: row["us"])
            ours, ratio = alike[alike.index(peer) - 1], peer["edgepack's speed-up"]
            results.append(f"{seeds:,} seeds: {ours['us']:,.0f} µs, {ratio:.1f} times {peer['sampler']}")
        else:
            results.append(f"{seeds:,} seeds: {alike[-1]['us']:,.0f} µs")
    return results


def _walks(rows: list[Row]) -> list[str]:
    speed_up = "edgepack's speed-up"
    rates = [f"{row['M steps a second'] / 1000:.2f} billion steps a second" for row in rows if "steps" in row]
    return rates[-1:] + [f"{row[speed_up]:.1f} times {row['walker']}" for row in rows if row.get(speed_up)]


def _gathers(rows: list[Row]) -> list[str]:
    results = {}
    for row in rows:
        ratio = row["edgepack's speed-up"]
        case = f"{row['width']} floats, {row['seeds']:,} seeds"
        results[case] = f"{case}: {row['us']:,.0f} µs" + (f", {ratio:.2f} times" if ratio else "")
    return list(results.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev record", description=__doc__)
    parser.add_argument("report", type=Path)
    report = parser.parse_args().report
    try:
        PAGE.write_text(record(json.loads(report.read_bytes()), PAGE.read_text("utf-8")), "utf-8")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot record {report}: {error}")
    print(f'Updated {PAGE}. Now bring its table "What has run where", and the README, up to date.')


if __name__ == "__main__":
    main()
