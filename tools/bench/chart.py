"""Draws speed against size from the rows of `bench sample --json`, given on standard input. Needs Matplotlib."""

import argparse
import json
import sys
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

OURS, THEIRS = "#0b6e4f", "#6b6b6b"


def draw(setup: dict[str, Any], rows: list[dict[str, Any]]) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        point = row["bits an edge"], row["edges"] / row["us"]
        color = OURS if row["sampler"] == "edgepack" else THEIRS
        axes.plot(*point, "s" if row["weighted"] else "o", color=color, markersize=8, clip_on=False)
        label = f"{row['sampler']}, {'weighted' if row['weighted'] else 'uniform'}: {point[1]:.1f}"
        axes.annotate(label, point, xytext=(7, 4), textcoords="offset points", color=color)
    axes.set_xlim(0, 1.4 * axes.get_xlim()[1])
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.set(xlabel="bits an edge, everything included", ylabel="million edges sampled a second")
    axes.spines[["top", "right"]].set_visible(False)
    threads = f"{setup['threads']} thread" + "s" * (setup["threads"] > 1)
    hardware = f"CPU back end: {setup['cpu']}, {threads}" if setup["device"] == "cpu" else setup["model"]
    axes.set_title(f"{hardware}\n{rows[0]['graph']}-sized graph, batches of {rows[0]['seeds']:,} seeds", fontsize=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.chart", description=__doc__)
    parser.add_argument("svg", help="the file to write")
    path = parser.parse_args().svg
    rows = [json.loads(line) for line in sys.stdin]
    measured = [row for row in rows if row["suite"] == "sample" and row["us"]]
    if not measured:
        parser.error("standard input has no measured row of the suite `sample`")
    figure = draw(rows[0], [row for row in measured if row["seeds"] == measured[0]["seeds"]])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgepack"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
