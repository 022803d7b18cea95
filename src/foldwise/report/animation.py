"""A search as a GIF, a frame for each of its candidates or for an even sample of them."""

from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure

from foldwise import checks
from foldwise.analysis.snapshot import Snapshot
from foldwise.report import Destination, Names
from foldwise.report.canvas import Canvas
from foldwise.report.files import destination, replacing
from foldwise.report.maps import is_swarm
from foldwise.report.plots import MAPS, map_names
from foldwise.report.progress import is_walk

MOST_FRAMES = 30


def animate(final: Snapshot, path: Destination, kind: str | None, params: Names) -> Path:
    target = destination(path)
    if target.suffix.lower() != ".gif":
        raise ValueError(f"path must end in .gif; got {str(path)!r}.")
    if not final.has_landscape:
        raise ValueError("An animation needs 3 candidates with a score. Search for longer.")
    kind = kind or ("path" if is_walk(final) or is_swarm(final) else "surrogate")
    draw, names = MAPS[checks.one_of("kind of animation", kind, MAPS)], map_names(final, params)
    first = np.sort(final.number[final.fitted & np.isfinite(final.estimates)])[2]
    numbers = np.linspace(final.number.max(), first, MOST_FRAMES).round().astype(int)

    figure, writer = Figure((12, 3.9) if kind == "surrogate" else (6.4, 5.4)), PillowWriter(fps=3)
    # All frames use the last one's layout, or the panels would jump as their ticks change.
    draw(final, Canvas(figure=figure), names, final)
    figure.get_layout_engine().set(rect=(0, 0, 0.98, 0.95))  # type: ignore[union-attr, call-arg]
    figure.draw_without_rendering()
    boxes = [ax.get_position() for ax in figure.axes]
    with replacing(target) as draft:
        writer.setup(figure, draft, dpi=80)
        for number in np.unique(numbers).tolist():
            figure.clear()
            draw(final.until(number), Canvas(figure=figure), names, final)
            figure.set_layout_engine("none")
            figure.text(0.01, 0.99, f"candidate {number}", va="top")
            for ax, box in zip(figure.axes, boxes, strict=True):
                ax.set_position(box)
            writer.grab_frame()
        for _ in range(4):
            writer.grab_frame()
        writer.finish()
    return target
