"""The report: one HTML file with its plots inside."""

import ast
import base64
import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from foldwise.analysis.fronts import leaders_of
from foldwise.analysis.provenance import describe_origin, subject_of
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.summary import Summary
from foldwise.analysis.tables import curves_of
from foldwise.core.record import Record
from foldwise.report import Destination, Names
from foldwise.report.canvas import Canvas
from foldwise.report.files import destination, replacing
from foldwise.report.gains import models_to_compare
from foldwise.report.html import render
from foldwise.report.maps import is_swarm
from foldwise.report.plots import draw, panel_names
from foldwise.report.progress import is_walk
from foldwise.space import values as plain
from foldwise.text import printable

#: A plot's size in inches. It can be read on a phone, and a desktop shows several side by side.
_PANEL = (4.8, 3.7)
_ONE_SCORE = (
    "Each candidate was scored once, so there is no standard error. If scores are noisy, the best "
    "of many is optimistic."
)
_SAME_ROWS = "On each fold, the models were fitted and scored on the same rows."
_RACES = "Each line is a candidate, until it fell behind and was dropped."
_PATH = "The way through the parameters that matter most."
_MODELLED = "From a surrogate of the results, so rough where there are few."


@dataclass
class Picture:
    title: str
    caption: str
    svg: str
    wide: bool


def write_report(
    record: Record, snapshot: Snapshot, summary: Summary, path: Destination, with_plots: bool = True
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
        code=_params_as_code(snapshot),
        is_running=snapshot.stop_reason is None,
        sections=_sections(snapshot) if snapshot.rows and with_plots else {},
    )
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return target


def _params_as_code(snapshot: Snapshot) -> str | None:
    """Return the winner's params as Python, with every digit."""

    def as_line(name: str, value: Any) -> str:
        code = repr(plain.native(value))
        if plain.is_data(value) and _is_literal(code):
            return f"    {name!r}: {code},"
        # Only the label of an object or a secret is known, and that is no code.
        return printable(f"    # Also set {name!r} to {plain.label(value)}")

    if snapshot.winner is None or not (params := snapshot.rows[snapshot.winner].shown):
        return None
    lines = [as_line(name, value) for name, value in params.items()]
    return "\n".join(["params = {", *lines, "}"])


def _is_literal(code: str) -> bool:
    try:
        ast.literal_eval(code)
    except ValueError:
        return False
    return True


def _sections(snapshot: Snapshot) -> dict[str, list[Picture]]:
    sections = {
        "How the search went": _course(snapshot),
        f"What mattered to {snapshot.metric_name}": _effects(snapshot),
    }
    return {heading: pictures for heading, pictures in sections.items() if pictures}


def _course(snapshot: Snapshot) -> list[Picture]:
    """Return those pictures of the search's course that say something for its strategy."""
    has_one_metric, has_folds = len(snapshot.goal.metrics) <= 1, snapshot.n_folds > 1
    estimated = "A dropped candidate's score is estimated from the folds or steps that it had."
    is_dropped = snapshot.status == "dropped"
    note = estimated if is_dropped.any() else ""
    has_curves = any(np.isfinite(curve.values).any() for *_, curve in curves_of(snapshot.rows))
    is_timed, moves = snapshot.seconds.max() > 0, is_walk(snapshot) or is_swarm(snapshot)
    panels = [
        ("pareto", "Trade-offs", note, not has_one_metric),
        ("folds", "Fold by fold", _SAME_ROWS, has_folds and len(models_to_compare(snapshot)) > 1),
        ("progress", "Progress", note, is_timed),
        ("performance", "Scores", note, is_walk(snapshot) or not is_timed),
        ("curves", "Curves", "Each line is a run, as far as it went.", has_curves),
        ("race", "Races", _RACES, has_folds and is_dropped.any()),
        ("path", "Path", _PATH, moves and has_one_metric and snapshot.names.varied),
        ("acceptance", "Cooling", "Marks are the worse steps that it met.", is_walk(snapshot)),
    ]
    return [_picture(snapshot, kind, title, text) for kind, title, text, shown in panels if shown]


def _effects(snapshot: Snapshot) -> list[Picture]:
    names = panel_names(snapshot) if snapshot.names.varied else []
    pictures = [_picture(snapshot, "marginals", name, "", name) for name in names]
    # A surrogate of too few candidates shows only its own prior.
    if not (names and snapshot.has_landscape) or snapshot.caution:
        return pictures
    if len(names) > 1:
        size = (_PANEL[0], max(_PANEL[1], 0.2 * len(names)))
        pictures.insert(0, _picture(snapshot, "importance", "Importance", _MODELLED, None, size))
    if snapshot.strategy.name == "Bayes":
        pictures.append(_picture(snapshot, "surrogate", "Surrogate", _MODELLED, None, (12, 3.9)))
    return pictures


def _picture(
    snapshot: Snapshot,
    kind: str,
    title: str,
    caption: str,
    params: Names = None,
    size: tuple[float, float] = _PANEL,
) -> Picture:
    figure, file = Figure(size), io.BytesIO()
    # Text stays text in the SVG, since the browser has fonts that matplotlib lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        draw(snapshot, Canvas(figure=figure), kind, params)
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return Picture(title, caption, base64.b64encode(file.getvalue()).decode(), size[0] > 8)
