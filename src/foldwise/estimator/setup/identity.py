"""The fingerprint of a `SearchCV`'s problem, and the description of it that a store keeps."""

import contextlib
import zlib
from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config

from foldwise.core import record
from foldwise.core.blobs import pack_arrays
from foldwise.core.record import Problem
from foldwise.estimator.data.folds import n_rows
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline.samples import estimators_in
from foldwise.estimator.pipeline.steps import clone_for_fingerprint
from foldwise.fingerprint import fingerprint
from foldwise.fingerprint.naming import named_parts
from foldwise.fingerprint.packages import installed

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 100, 20


def fingerprint_of(e: FoldEvaluator) -> str:
    return fingerprint(*identity_of(e))


def identity_of(e: FoldEvaluator) -> list[Any]:
    identity: list[Any] = [
        (clone_for_fingerprint(e.estimator), e.X, e.y, e.params.fit, e.params.score),
        (e.scoring.identity, e.train_scores, get_config()["transform_output"]),
        e.patience and (e.patience, e.stopping_fraction, e.params.split),
    ]
    if e.queries is not None:
        identity.append(e.queries.numbers)
    if e.predicts:
        # Stored scores that have no predictions must not be reused by this search.
        identity.append("predictions")
    elif e.blends:
        identity.append("outputs to blend")
    return identity


def problem_of(e: FoldEvaluator, cv: str, splitter: str, advice: dict[str, Any]) -> Problem:
    """Return the problem. `cv` is the splitter's description, and `splitter` its fingerprint."""
    truth = {}
    if e.predicts:
        truth = {"y": e.y, "groups": e.params.split.get("groups")}
        truth["weights"] = e.scoring.weights(e.params.score, e.scoring.metric)
    shape: Any = getattr(e.X, "shape", ())
    facts = {
        "estimator": record.name_of(e.estimator),
        "n_rows": n_rows(e.X),
        "n_columns": int(shape[1]) if len(shape) > 1 else None,
        "splitter": cv,
        "versions": record.versions(),
        **advice,
    }
    return Problem(
        (fingerprint_of(e),),
        e.goal,
        len(e.splits),
        splitter,
        e.splits,
        pack_arrays(truth) if truth else None,
        _parts(e, splitter) if e.is_stored else {},
        facts,
        tuple(_row_hashes(e.X)[:_SAMPLED_ROWS].tolist()) if e.is_stored else (),
        _column_hashes(e.X, _SAMPLED_COLUMNS) if e.is_stored else (),
    )


def _parts(e: FoldEvaluator, splitter: str) -> dict[str, str]:
    values = {
        "the data X": e.X,
        "the data y": e.y,
        "the splitter cv": splitter,
        "the setting return_train_score": e.train_scores,
        "the setting save_predictions": e.predicts,
        "the setting blend": e.blends and not e.predicts,
        "the setting early_stopping_rounds": e.patience,
        "the setting validation_fraction": e.patience and e.stopping_fraction,
        "the setting transform_output": get_config()["transform_output"],
        "the setting scoring": sorted(e.scoring.scorers),
    }
    if e.queries is not None:
        values["the queries"] = e.queries.numbers
    values |= {f"the fit parameter {n}": v for n, v in (e.params.fit | e.params.score).items()}
    for prefix, model in estimators_in(clone_for_fingerprint(e.estimator)).items():
        values[f"the step {prefix[:-2]}" if prefix else "the estimator"] = type(model).__name__
        for name, value in model.get_params(deep=False).items():
            if not _holds_estimators(value):
                values[f"the estimator's {prefix}{name}"] = value
    if not e.scoring.by_estimator:
        values |= {f"the scorer {name}": scorer for name, scorer in e.scoring.scorers.items()}
    return users_code(e) | {name: fingerprint(value)[:12] for name, value in values.items()}


def users_code(e: FoldEvaluator) -> dict[str, str]:
    """Return the named parts of the user's own classes and functions in the model and scorers."""
    code = list(e.scoring.scorers.values())
    for model in estimators_in(e.estimator).values():
        code += [type(model), *filter(callable, model.get_params(deep=False).values())]
    parts: dict[str, str] = {}
    for value in code:
        is_installed = installed(getattr(value, "__module__", None) or type(value).__module__)
        parts |= {} if is_installed else named_parts(record.name_of(value), value)
    return parts


def _holds_estimators(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_estimators, value))
    return hasattr(value, "get_params") and not isinstance(value, type)


def _as_frame(X: Any) -> pd.DataFrame:
    """Return the data as a table. Rows of unequal lengths become one column of text."""
    if isinstance(X, list | tuple) and len({len(r) for r in X if isinstance(r, Sized)}) > 1:
        X = list(map(str, X))
    return pd.DataFrame(X)


def _row_hashes(X: Any) -> np.ndarray:
    """Return the rows' hashes, sorted so that the first are a sample; empty if unhashable."""
    try:
        return np.unique(pd.util.hash_pandas_object(_as_frame(X), index=False))
    except (TypeError, ValueError):
        return np.array([], dtype=np.uint64)


def _column_hashes(X: Any, most: int | None = None) -> tuple[int, ...]:
    """Return the first columns' hashes, without constant ones, which match any rows."""
    found: list[int] = []
    with contextlib.suppress(TypeError, ValueError):
        for _, column in _as_frame(X).iloc[:, :most].items():
            hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()
            found += [zlib.crc32(hashes.tobytes())] if np.ptp(hashes) else []
    return tuple(found)


def may_guide(X: Any, problem: Problem, old: Problem, is_clone: bool) -> bool:
    """Return whether a stored search surely saw no rows that this one may be tested on.

    In nested cross-validation, each outer fold's search would otherwise learn from its test rows
    through the scores of the others. Such searches are clones, or have lost some of the old rows.
    """
    if old.parts.get("the data X") == problem.parts.get("the data X"):
        return True
    if is_clone or not old.row_sample:
        return False
    if problem.provenance["n_rows"] > old.provenance["n_rows"]:
        return bool(np.isin(np.array(old.row_sample, dtype=np.uint64), _row_hashes(X)).all())
    return bool(old.column_sample) and np.isin(old.column_sample, _column_hashes(X)).mean() >= 0.5
