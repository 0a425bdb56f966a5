"""Draws each engine's latency by percentile."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

PERCENTILES = (10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9)
COLORS = {"toksieve": "#c8102e", "llguidance": "#0072b2", "XGrammar": "#009e73"}
OTHER_COLOR = "#8a6d00"


def draw(engines: dict[str, Any], path: Path) -> None:
    # Text stays text and ids stay put, so the file is small and changes only with the figures.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = [("step", (10, 50, 90, 99, 99.9)), ("first mask", (10, 50, 90, 99))]
    for axes, (metric, ticks) in zip(figure.subplots(1, 2), panels, strict=True):
        shown = [share for share in PERCENTILES if share <= ticks[-1]]
        for name, figures in engines.items():
            engine, _, mode = name.partition(",")
            axes.loglog(
                [1 / (100 - share) for share in shown],
                [figures[metric][f"p{share:g}"] for share in shown],
                "--" if mode else "-",
                label=name,
                color=COLORS.get(engine, OTHER_COLOR),
                linewidth=2.5 if name == "toksieve" else 1.2,
            )
        axes.set(title=metric.capitalize(), xlabel="Percentile", ylabel="Microseconds")
        axes.set_xticks([1 / (100 - share) for share in ticks], [f"{share:g}" for share in ticks])
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.grid(color="#e4e4e4")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
