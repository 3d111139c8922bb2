"""Runs the solver's benchmarks, and writes their tables and the chart into the docs."""

import argparse
import re
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import compiles, growth, scale, startup

DOCS = Path(__file__).parents[1] / "docs"


def draw(measured):
    figure = Figure(figsize=(8, 2.2), dpi=130, layout="constrained")
    for axes, (title, runs) in zip(figure.subplots(1, len(measured)), measured.items(), strict=True):
        colours = ["#2563eb"] + ["#9ca3af"] * (len(runs) - 1)
        bars = axes.barh([run.title for run in runs], [run.seconds for run in runs], color=colours)
        labels = [f"{run.seconds:.2f} s, decides {run.decided / run.checks:.0%}" for run in runs]
        axes.bar_label(bars, labels, padding=4, fontsize=9)
        axes.set(title=f"Ten compiles, {title}", xticks=[], xlim=(0, 1.9 * max(run.seconds for run in runs)))
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(DOCS / "images" / "compiles.png", metadata={"Software": None})


def write(name, table):
    """Replace what stands between the page's two markers for `name`."""
    page = DOCS / "benchmarks.md"
    markers = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    page.write_text(markers.sub(lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text("utf-8")), "utf-8")
    print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="also run the growth table's work at this commit")
    against = parser.parse_args().against
    measured = compiles.both_workloads()
    write("compiles", compiles.table(measured))
    draw(measured)
    write("startup", startup.table())
    write("scale", scale.table())
    write("growth", growth.table(against))
