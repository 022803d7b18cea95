"""Lay out a search as MLflow runs, in the way that MLflow's autologging does for `GridSearchCV`."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from foldwise.analysis.provenance import subject_of
from foldwise.analysis.rows import Row, rows_of
from foldwise.analysis.tables import typed_column
from foldwise.core.candidates import Candidate
from foldwise.core.record import Record
from foldwise.core.training_curves import TrainingCurve
from foldwise.redaction import redact
from foldwise.results import Results
from foldwise.space import values as plain

#: MLflow refuses longer keys and values.
_LONGEST_KEY, _LONGEST_VALUE = 250, 6000

#: For each metric, its value at each step.
Curves = dict[str, dict[int, float]]


@dataclass(frozen=True)
class Content:
    """What is written to one MLflow run."""

    name: str
    status: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    #: The text of each file.
    files: dict[str, str] = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)


def name_of(record: Record) -> str:
    return _value(subject_of(record))


def parent_content(record: Record) -> Content:
    results = Results(record)
    metrics: dict[str, Any] = {"n_fits": results.n_fits, "baseline_score": results.baseline_score}
    params = {}
    if results.has_winner:
        metrics["baseline_gain"] = results.baseline_gain
        metrics |= {"best_cv_score": results.best_score, "blend_score": results.blend_score}
        best = record.view.space.shown(results.best_params)
        params = _texts({f"best_{name}": value for name, value in best.items()})
    files = {"cv_results.csv": _csv(results.table(), results.rows)}
    if record.view.goal.other_objectives:
        files["pareto.csv"] = _csv(results.pareto(), results.rows)
    # MLflow renders the description as Markdown, which shows indented text verbatim.
    tags = {"mlflow.note.content": _value(textwrap.indent(repr(results), "    ")), **params}
    is_over = results.stop_reason != "interrupted"
    return Content(
        name_of(record),
        "KILLED" if not is_over else "FINISHED" if results.snapshot.front else "FAILED",
        # MLflow cannot change a param, so params are sent only when the search is over.
        params if is_over else {},
        {name: value for name, value in metrics.items() if value is not None},
        tags,
        files,
    )


def child_content(record: Record, candidate: Candidate) -> Content:
    """Return the content of a candidate's child run, from the level that represents it."""
    row = next(row for row in rows_of(record.view, [candidate]) if row.is_own_level)
    tags = {name: v for _, score in row.folds.values() for name, v in (score.notes or {}).items()}
    tags |= {"status": row.status, "origin": row.origin, **row.notes, "error": row.error}
    return Content(
        child_name(candidate),
        "FAILED" if row.status == "failed" else "FINISHED",
        _texts(row.shown),
        _with_valid_keys(_metrics(row, has_all_folds=len(row.folds) == record.view.n_folds)),
        _texts({name: value for name, value in tags.items() if value is not None}),
        curves=curves_of(record, candidate.curves()),
    )


def child_name(candidate: Candidate) -> str:
    return f"candidate {candidate.id}"


def curves_of(record: Record, by_fold: Mapping[int, TrainingCurve]) -> Curves:
    goal, curves = record.problem.goal, {}
    names = [f"reported_{name}" for name in goal.signs] if goal.other_objectives else ["reported"]
    for fold, curve in by_fold.items():
        # MLflow's steps are whole numbers, so others are given in thousandths.
        scale = 1000 if next(filter(None, curve.steps), 0) % 1 else 1
        steps = [round(scale * step) for step in curve.steps]
        for i, name in enumerate(names):
            key = f"{name}_fold_{fold}" if record.problem.n_folds > 1 else name
            curves[key] = dict(zip(steps, curve.of(i).values, strict=True))
    return _with_valid_keys(curves)


def _metrics(row: Row, has_all_folds: bool) -> dict[str, float]:
    scored = [(fit, score) for fit, score in row.folds.values() if not score.error]
    metrics = {"n_folds": float(len(scored))}
    if not scored or row.error:
        return metrics
    names = list(scored[0][1].metrics)
    # A mean over some folds gets another name, so that it is not sorted among the full means.
    prefix = "" if has_all_folds else "partial_"
    for name in names:
        label, scores = "score" if len(names) == 1 else name, row.scores(name)
        metrics[f"{prefix}mean_test_{label}"] = float(np.mean(scores))
        metrics[f"{prefix}std_test_{label}"] = float(np.std(scores))
    return metrics | {"mean_fit_time": float(np.mean([fit.fit_time for fit, _ in scored]))}


def _csv(table: pd.DataFrame, rows: list[Row]) -> str:
    # The front's column `params` only repeats the others.
    table = table.drop(columns="params", errors="ignore").astype(object)
    for column in table.filter(regex="^param_"):
        name = column.removeprefix("param_")
        shown = (rows[i].shown.get(name, np.nan) for i in table.candidate)
        table[column] = typed_column(shown).values
    return table.map(_cell).rename(columns=_cell).to_csv(index=False, lineterminator="\n")


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return _with_valid_keys({name: _value(value) for name, value in values.items()})


def _value(value: Any) -> str:
    text = redact(str(value)) if plain.is_data(value) else plain.label(value)
    return text.encode(errors="replace").decode().replace("\0", " ")[:_LONGEST_VALUE]


def _with_valid_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    valid: dict[str, Any] = {}
    for name, value in values.items():
        key = re.sub(r"[^\w\-]", "_", name)[-(_LONGEST_KEY - 10) :] or "_"
        valid[f"{key}_{len(valid)}" if key in valid else key] = value
    return valid
