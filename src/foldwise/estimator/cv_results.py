"""`cv_results_`, laid out as scikit-learn's searches have it."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from foldwise.analysis.rows import Row
from foldwise.analysis.tables import param_names, typed_column
from foldwise.results import Results


def cv_results(
    results: Results, metrics: dict[str, str], train: bool, error_score: float
) -> dict[str, Any]:
    """Return `cv_results_`. `metrics` maps each recorded metric to its name in the keys.

    A row that cannot win has the last rank on every metric. If it lacks a fold its mean is NaN,
    unless it failed and `error_score` stands in for the scores that it lacks.
    """
    rows = results.rows
    table: dict[str, Any] = {}
    fit_times = [[fit.fit_time for fit, _ in row.folds.values()] for row in rows]
    score_times = [[score.score_time for _, score in row.folds.values()] for row in rows]
    goal = results.snapshot.goal
    for name, times in (("fit_time", fit_times), ("score_time", score_times)):
        if name in goal.times:
            times = [row.scores(name) for row in rows]
        table[f"mean_{name}"] = np.array([np.mean(t) if t else np.nan for t in times])
        table[f"std_{name}"] = np.array([np.std(t) if t else np.nan for t in times])
    for name in param_names(rows, results.snapshot.space):
        table[f"param_{name}"] = _masked(rows, name)
    table["params"] = [dict(row.params) for row in rows]
    status = results.snapshot.status
    incomplete, failed = ~np.isin(status, ["complete", "infeasible"]), status == "failed"
    unscored = incomplete if np.isnan(error_score) else incomplete & ~failed
    for metric, label in metrics.items():
        for side in ("test", "train") if train else ("test",):
            scores = np.full((len(rows), results.n_folds), np.nan)
            for i, row in enumerate(rows):
                for fold, (_, score) in row.folds.items():
                    recorded = score.metrics if side == "test" else score.train_metrics or {}
                    scores[i, fold] = recorded.get(metric, np.nan)
            scores[failed[:, None] & np.isnan(scores)] = error_score
            table |= {f"split{k}_{side}_{label}": column for k, column in enumerate(scores.T)}
            scores = np.where(unscored[:, None], np.nan, scores)
            means = table[f"mean_{side}_{label}"] = scores.mean(axis=1)
            table[f"std_{side}_{label}"] = scores.std(axis=1)
            if side == "test":
                can_win = results.snapshot.can_win & ~np.isnan(means)
                losses = np.where(can_win, -goal.signs.get(metric, 1) * means, np.inf)
                table[f"rank_test_{label}"] = rankdata(losses, method="min").astype(np.int32)
    return table


def _masked(rows: list[Row], name: str) -> np.ma.MaskedArray:
    active = np.array([name in row.params for row in rows], dtype=bool)
    values = typed_column(row.params[name] for row in rows if name in row.params).to_numpy()
    column = np.ma.masked_all(len(rows), dtype=values.dtype)
    column[active] = values
    return column
