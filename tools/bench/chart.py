"""Draws speed against size from the rows of `bench batches --json`, given on standard input. Needs Matplotlib."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

OURS, THEIRS = "#0b6e4f", "#6b6b6b"


def draw(setup: dict[str, Any], rows: list[dict[str, Any]]) -> Figure:
    figure = Figure((8, 3.2), layout="constrained")
    panels, places = figure.subplots(1, 2, sharey=True), range(len(rows))
    figures: dict[str, Callable[[dict[str, Any], str], float]] = {
        "million edges sampled a second": lambda row, of: row[f"{of}edges"] / row[f"{of}us"],
        "bits an edge, everything included": lambda row, of: row[f"{of}bits an edge"],
    }
    for axes, (label, value) in zip(panels, figures.items(), strict=True):
        for name, prefix, color, shift in ("edgepack", "", OURS, -0.2), ("pyg-lib", "pyg-lib ", THEIRS, 0.2):
            values = [value(row, prefix) for row in rows]
            bars = axes.barh([place + shift for place in places], values, 0.38, color=color, label=name)
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=9)
        axes.set(xlabel=label, xlim=(0, 1.1 * axes.get_xlim()[1]))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(places, [row["batch"] for row in rows])
    panels[0].invert_yaxis()
    panels[1].legend(frameon=False, loc="upper right")
    batches = f"{rows[0]['graph']}-sized graph, batches of {rows[0]['seeds']:,} seeds"
    figure.suptitle(f"{setup['cpu']}, one thread; {batches}", fontsize=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.chart", description=__doc__)
    parser.add_argument("svg", help="the file to write")
    path = parser.parse_args().svg
    rows = [json.loads(line) for line in sys.stdin]
    measured = [row for row in rows if row["suite"] == "batches" and row.get("pyg-lib us")]
    if not measured:
        parser.error("standard input has no row of the suite `batches` that was measured beside pyg-lib")
    figure = draw(rows[0], [row for row in measured if row["seeds"] == measured[0]["seeds"]])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgepack"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
