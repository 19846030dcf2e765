"""Draws the speed benchmark's CPU time for each item, one panel for each shape."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_OURS, _YARDSTICK, _FLOOR = "#2a6fb0", "#b0412a", "#8c8c8c"


def draw(rows: list[dict[str, Any]], commands: list[str], path: Path) -> None:
    cost = {(row["shape"], row["server"], row["command"]): 1e6 / row["items/CPU s"] for row in rows}
    shapes = list(dict.fromkeys(row["shape"] for row in rows))
    figure = Figure(figsize=(3.4 * len(shapes), 2.8), layout="constrained")
    panels = figure.subplots(1, len(shapes), sharey=True, squeeze=False)[0]
    for panel, shape in zip(panels, shapes, strict=True):
        bars = {f"sketchd {name}": cost[shape, "sketchd", name] for name in commands}
        colors = [_OURS] * len(bars)
        if (shape, "redis", "PFADD") in cost:
            bars = {"Redis PFADD": cost[shape, "redis", "PFADD"], **bars}
            colors = [_YARDSTICK, *colors]
        if (shape, "echo", commands[0]) in cost:
            bars = {"Echo server": cost[shape, "echo", commands[0]], **bars}
            colors = [_FLOOR, *colors]
        panel.bar_label(panel.barh(list(bars), list(bars.values()), color=colors), fmt=" %.3g")
        panel.set(title=shape, xlabel="µs of server CPU for each item")
        panel.margins(x=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=90)
