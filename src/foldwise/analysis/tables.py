"""Rows, training curves and out-of-fold predictions as data frames."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from foldwise.analysis.rows import Row
from foldwise.core.blobs import Arrays, unpack_arrays
from foldwise.core.events import Pruned
from foldwise.core.goal import Goal
from foldwise.core.record import Problem
from foldwise.core.training_curves import TrainingCurve
from foldwise.space import Space

_FOLD_COLUMNS = ["candidate", "fold", "score", "fit_time", "error"]
#: The folder of a store's trials is named after the store, with this suffix.
TRIALS_SUFFIX = "-trials"


def metric_names(rows: list[Row]) -> list[str]:
    scores = (score for row in rows for _, score in row.folds.values())
    return list(dict.fromkeys(name for score in scores for name in score.metrics))


def param_names(rows: list[Row], space: Space) -> list[str]:
    """Return the space's names, and those of the sizes that early stopping chose."""
    sizes = (row.candidate.levels.rounds_parameter for row in rows)
    return list(dict.fromkeys([*space.names, *filter(None, sizes)]))


def candidate_table(rows: list[Row], space: Space, metric: str | None) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "candidate": np.arange(len(rows)),
        "iteration": np.array([row.candidate.iteration for row in rows], dtype=int),
    }
    for name in param_names(rows, space):
        columns[f"param_{name}"] = typed_column(row.params.get(name, np.nan) for row in rows)
    columns["status"] = pd.Series([row.status for row in rows], dtype=str)
    columns["mean"], columns["std_err"], columns["n_folds"] = _statistics(rows, metric)
    if len(metrics := metric_names(rows)) > 1:
        columns.update({f"mean_{name}": _statistics(rows, name)[0] for name in metrics})
    columns["origin"] = [row.origin for row in rows]
    for name in dict.fromkeys(name for row in rows for name in row.notes):
        columns[f"note_{name}" if name in columns else name] = [row.notes.get(name) for row in rows]
    return pd.DataFrame(columns)


def _statistics(rows: list[Row], metric: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, std_err = np.full((2, len(rows)), np.nan)
    n_folds = np.zeros(len(rows), dtype=int)
    for i, row in enumerate(rows):
        scores = np.array(row.scores(metric))
        n_folds[i] = len(scores)
        if len(scores) and row.status != "failed":
            mean[i] = scores.mean()
            if np.isfinite(mean[i]):
                std_err[i] = standard_error(scores)
    return mean, std_err, n_folds


def standard_error(scores: np.ndarray) -> float:
    """Return the standard error of the mean, or NaN for one score. `hypot` avoids overflow."""
    if (k := len(scores)) < 2:
        return math.nan
    return math.hypot(*(scores - scores.mean())) / math.sqrt(k * (k - 1))


def fold_table(rows: list[Row], metric: str | None, store: Path | None) -> pd.DataFrame:
    metrics = names if len(names := metric_names(rows)) > 1 else []
    records, notes = [], []
    for number, row in enumerate(rows):
        for fold, (fit, score) in row.folds.items():
            primary = math.nan if score.error else score.metrics[metric or ""]
            others = [score.metrics.get(name, math.nan) for name in metrics]
            records.append((number, fold, primary, fit.fit_time, score.error, *others))
            rounds = score.rounds if score.metrics else None
            own = _fit_columns(rounds, score.curve, score.folder, store)
            given = score.notes or {}
            notes.append(own | {f"note_{n}" if n in own else n: v for n, v in given.items()})
        for fit in row.candidate.fits:
            if isinstance(result := fit.result, Pruned):
                others = [math.nan] * len(metrics)
                records.append((number, fit.fold, math.nan, fit.fit_time, None, *others))
                notes.append(_fit_columns(None, result.curve, result.folder, store))
    further = [f"metric_{name}" if name in _FOLD_COLUMNS else name for name in metrics]
    frame = pd.DataFrame(records, columns=_FOLD_COLUMNS + further)
    for name in dict.fromkeys(name for own in notes for name in own):
        frame[f"note_{name}" if name in frame else name] = [own.get(name) for own in notes]
    return frame


def _fit_columns(
    rounds: int | None, curve: TrainingCurve | None, folder: str | None, store: Path | None
) -> dict[str, Any]:
    folder = folder and str(located(folder, store))
    known = {"rounds": rounds, "steps": curve and curve.steps[-1], "dir": folder}
    return {name: value for name, value in known.items() if value is not None}


def typed_column(values: Iterable[Any]) -> pd.Series:
    """Return a column with a numeric dtype if all values share one, or else with dtype object."""
    column = np.fromiter(values, dtype=object)
    kinds = {type(value) for value in column}
    series = pd.Series(column, dtype=object)
    return series.infer_objects() if kinds in ({int}, {float}, {bool}) else series


def curves_of(rows: list[Row]) -> Iterator[tuple[int, int, TrainingCurve]]:
    """Yield the row index, the fold and the training curve of each training run."""
    for number, row in enumerate(rows):
        running = {f.fold: c for f in row.candidate.fits if f.so_far and (c := f.so_far.curve)}
        for fold, curve in sorted((running | row.candidate.curves()).items()):
            yield number, fold, curve


def curve_table(rows: list[Row], goal: Goal) -> pd.DataFrame:
    records = [
        (number, fold, *values)
        for number, fold, curve in curves_of(rows)
        for values in zip(curve.steps, curve.values, *curve.others, strict=True)
    ]
    others = [f"value_{objective.metric}" for objective in goal.other_objectives]
    return pd.DataFrame(records, columns=["candidate", "fold", "step", "value", *others])


def located(folder: str, store: Path | None) -> Path:
    """Return the path of a fit's folder, which may have been moved or copied with its store."""
    path = Path(folder)
    if store is None:
        return path
    # The store may come from another system. This class reads both kinds of slash.
    *_, root_name, search, name = PureWindowsPath(folder).parts
    root, own_root = path.parent.parent, store.with_name(store.name + TRIALS_SUFFIX)
    roots = [own_root, store.parent / root_name, root]
    if not re.search(r"-[0-9a-f]{8}$", name):
        # A name without a random suffix may also belong to another store's folder.
        roots = [own_root] if root_name == own_root.name else []
        roots += [root, own_root] if root_name.endswith(TRIALS_SUFFIX) else []
    return next(filter(Path.exists, (each / search / name for each in roots)), path)


def saved_targets(problem: Problem) -> Arrays:
    """Return the labels, groups and weights that were saved with the predictions."""
    if not problem.truth:
        raise ValueError(
            "This search kept no predictions. Run SearchCV with save_predictions=True."
        )
    return unpack_arrays(problem.truth)


def prediction_table(problem: Problem, rows: Mapping[int, Row]) -> pd.DataFrame:
    truth, splits = saved_targets(problem), problem.splits
    assert splits is not None
    frames = []
    for number, row in rows.items():
        for fold, (_, score) in row.folds.items():
            if score.predictions:
                saved, test = unpack_arrays(score.predictions), splits[fold][1]
                classes = saved.pop("classes", None)
                columns = {"candidate": number, "fold": fold, "row": test}
                columns |= _columns("y", truth["y"][test], None) if "y" in truth else {}
                for name, values in saved.items():
                    columns |= _columns(name, values, None if name == "prediction" else classes)
                frames.append(pd.DataFrame(columns))
    frames = frames or [pd.DataFrame(columns=["candidate", "fold", "row"])]
    return pd.concat(frames, ignore_index=True)


def _columns(name: str, values: np.ndarray, classes: np.ndarray | None) -> Arrays:
    values = values.reshape(len(values), -1)
    if values.shape[1] == 1 and name != "proba":
        return {name: values[:, 0]}
    labels = classes if classes is not None and len(classes) == values.shape[1] else None
    return {
        f"{name}_{i if labels is None else labels[i]}": column for i, column in enumerate(values.T)
    }
