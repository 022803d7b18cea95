"""The report: one HTML file with its plots inside."""

import base64
import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from foldwise.analysis.fronts import leaders_of
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.summary import Summary, describe_origin, subject_of
from foldwise.analysis.tables import curves_of
from foldwise.core.record import Record
from foldwise.report import Destination, Names
from foldwise.report.canvas import Canvas
from foldwise.report.files import destination, replacing
from foldwise.report.html import render
from foldwise.report.plots import draw, panel_names
from foldwise.report.progress import is_walk

#: A plot's size in inches. It can be read on a phone, and a desktop shows several side by side.
_PANEL = (4.8, 3.7)
_ONE_SCORE = (
    "Each candidate was scored once, so there is no standard error. If scores are noisy, the best "
    "of many is optimistic."
)


@dataclass
class Picture:
    title: str
    caption: str
    svg: str
    wide: bool


def write_report(
    record: Record, snapshot: Snapshot, summary: Summary, is_running: bool, path: Destination
) -> Path:
    if snapshot.winner is not None and snapshot.n_folds == 1:
        summary = replace(summary, certainty=[_ONE_SCORE])
    target, origin = destination(path), describe_origin(record)
    set_up = {name: origin.pop(name) for name in ("Strategy", "Versions") if name in origin}
    subject = subject_of(record)
    page = render(
        "page.html",
        subject=subject,
        summary=summary,
        leaders=leaders_of(snapshot, 10),
        origin={heading: line for heading, line in origin.items() if line != subject},
        set_up=set_up,
        is_running=is_running,
        sections=_sections(snapshot) if snapshot.rows else {},
    )
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return target


def _sections(snapshot: Snapshot) -> dict[str, list[Picture]]:
    def picture(
        kind: str, title: str, caption: str = "", params: Names = None, size: tuple = _PANEL
    ) -> Picture:
        figure, file = Figure(size), io.BytesIO()
        # Text stays text in the SVG, since the browser has fonts that matplotlib lacks.
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            draw(snapshot, Canvas(figure=figure), kind, params)
            figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
        return Picture(title, caption, base64.b64encode(file.getvalue()).decode(), size[0] > 8)

    names = panel_names(snapshot) if snapshot.names.varied else []
    note = "A dropped candidate's score is estimated from the part that it shares with the winner."
    progress = [picture("performance", "Scores", note)]
    if len(snapshot.goal.metrics) > 1:
        note = "A dropped candidate's place is estimated."
        progress.insert(0, picture("pareto", "Trade-offs", note))
    if any(np.isfinite(curve.values).any() for *_, curve in curves_of(snapshot.rows)):
        progress.append(picture("curves", "Curves", "Each line is a run, as far as it went."))
    if snapshot.n_folds > 1:
        progress.append(picture("race", "Races", "Each line is a candidate, fold after fold."))
    if not names:
        return {"How the search went": progress}
    if len(snapshot.goal.metrics) == 1:
        progress.append(picture("path", "Path", "The way through the parameters that matter most."))
    if is_walk(snapshot):
        progress.append(picture("acceptance", "Cooling", "Marks are the worse steps that it met."))
    effects = [picture("marginals", name, params=name) for name in names]
    if snapshot.has_landscape:
        modelled = "From a surrogate of the results, so rough where there are few."
        size = (_PANEL[0], max(_PANEL[1], 0.2 * len(names)))
        effects.insert(0, picture("importance", "Importance", modelled, size=size))
        effects.append(picture("surrogate", "Surrogate", size=(12, 3.9)))
    return {"How the search went": progress, f"What mattered to {snapshot.metric}": effects}
