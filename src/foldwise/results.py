"""What a search found: tables and the winner, derived from its history."""

import copy
import dataclasses
import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise import checks
from foldwise.errors import NoWinnerError
from foldwise.history import Candidate, Fit, Outcome, Status
from foldwise.record import Record
from foldwise.space import values as plain

_FOLD_COLUMNS = ["candidate", "fold", "score", "fit_time", "error"]


@dataclasses.dataclass(frozen=True)
class Row:
    """A candidate as one `Results` sees it."""

    candidate: Candidate
    params: dict[str, Any]
    status: Status
    #: By fold, in fold order.
    folds: dict[int, tuple[Fit, Outcome]]

    def scores(self, metric: str | None) -> list[float]:
        outcomes = (outcome for _, outcome in self.folds.values() if outcome.error is None)
        return [outcome.scores.get(metric or "", math.nan) for outcome in outcomes]


class Results:
    """The results of a search at one moment, in the user's own values and sign.

    Attributes
    ----------
    stop_reason : None while the search runs; then "n_iter", "max_fits", "max_time",
        "n_iter_no_change", "exhausted", "stalled", "on_result", "interrupted" or "failed".
    n_fits : the model fits or objective calls spent, the refit and earlier searches aside.
    """

    def __init__(self, record: Record) -> None:
        # The history only grows, so two counts mark this moment without copying it.
        self.record = record
        history = record.history
        self._n_candidates, self._n_told = len(history.candidates), history.n_told
        self._winner = history.winner
        self.stop_reason = record.progress.stop_reason
        self.n_fits = history.n_told - record.progress.fits_before
        self.name, self.metric = record.name, history.metric
        self.direction, self.n_folds = history.direction, history.n_folds

    def _row(self, candidate: Candidate) -> Row:
        fits = sorted(candidate.fits.items())
        folds = {k: (f, candidate.outcome(f)) for k, f in fits if 0 < f.arrival <= self._n_told}
        status: Status = "pending"
        if any(outcome.error for _, outcome in folds.values()):
            status = "failed"
        elif len(folds) == self.n_folds:
            status = "complete"
        elif self.stop_reason not in (None, "interrupted") or (
            candidate.status == "dropped" and len(folds) == len(fits)
        ):
            status = "dropped"
        return Row(candidate, self.record.history.space.params(candidate.point), status, folds)

    @cached_property
    def rows(self) -> list[Row]:
        """What `table` and `folds` are made from."""
        candidates = self.record.history.candidates[: self._n_candidates]
        return [self._row(c) for c in sorted(candidates, key=lambda candidate: candidate.order)]

    def __len__(self) -> int:
        return self._n_candidates

    def __getstate__(self) -> dict[str, Any]:
        # A constraint is often a lambda, which would not pickle, and results have no use for it.
        history = copy.copy(self.record.history)
        history.space = copy.copy(history.space)
        history.space.constraint = None
        state = vars(self) | {"record": dataclasses.replace(self.record, history=history)}
        state.pop("rows", None)
        return state

    @property
    def has_winner(self) -> bool:
        """Whether some candidate has a score on every fold."""
        return self._winner is not None

    def require_winner(self) -> Row:
        """The winner's row, or a `NoWinnerError` that says why there is none."""
        if self._winner is not None:
            return self._row(self._winner)
        causes = self.failures()
        if causes:
            failed = sum(row.status == "failed" for row in self.rows)
            message = f"{failed} of {len(self)} candidates failed. The first cause: "
            message += next(iter(causes))
            if self.stop_reason == "failed":
                message += "\nThe search gave up. If only some values work, put one in initial=."
        elif self.stop_reason in ("exhausted", "stalled"):
            message = "No point of the grid meets the constraint; give the strategy more levels."
        else:
            message = f"The search has made {self.n_fits} fits; let it run for longer."
        error = NoWinnerError(f"No candidate has a score on every fold. {message}")
        error.results = self
        raise error

    @property
    def best_params(self) -> dict[str, Any]:
        """The winner: the best of the candidates that were scored on every fold."""
        return self.require_winner().params

    @property
    def best_score(self) -> float:
        """The winner's mean score."""
        return float(np.mean(self.require_winner().scores(self.metric)))

    @property
    def best_index(self) -> int:
        """The winner's row in `table()`."""
        best = self.require_winner().candidate
        return next(i for i, row in enumerate(self.rows) if row.candidate is best)

    @property
    def metrics(self) -> list[str]:
        """The name of every score that was recorded."""
        outcomes = (outcome for row in self.rows for _, outcome in row.folds.values())
        return list(dict.fromkeys(name for outcome in outcomes for name in outcome.scores))

    def failures(self) -> dict[str, int]:
        """How many candidates failed of each cause, the earliest cause first."""
        causes = (
            next(outcome.error for _, outcome in row.folds.values() if outcome.error)
            for row in self.rows
            if row.status == "failed"
        )
        return dict(Counter(causes))

    def table(self) -> pd.DataFrame:
        """A row per candidate, in the order proposed.

        `mean` and `std_err` are over the `n_folds` that a candidate was scored on, so a dropped
        candidate's are not comparable with the others'. An inactive parameter is NaN.
        """
        rows = self.rows
        columns: dict[str, Any] = {
            "candidate": np.arange(len(rows)),
            "iteration": np.array([row.candidate.iteration for row in rows], dtype=int),
        }
        for name in self.record.history.space.names:
            columns[f"param_{name}"] = typed_column(row.params.get(name, np.nan) for row in rows)
        columns["status"] = pd.Series([row.status for row in rows], dtype=str)
        columns["mean"], columns["std_err"], columns["n_folds"] = self._summary(self.metric)
        if len(metrics := self.metrics) > 1:
            columns.update({f"mean_{metric}": self._summary(metric)[0] for metric in metrics})
        columns["origin"] = [row.candidate.origin for row in rows]
        for name in dict.fromkeys(name for row in rows for name in row.candidate.notes):
            notes = [row.candidate.notes.get(name) for row in rows]
            columns[f"note_{name}" if name in columns else name] = notes
        return pd.DataFrame(columns)

    def _summary(self, metric: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, std_err = np.full((2, len(self)), np.nan)
        count = np.zeros(len(self), dtype=int)
        for i, row in enumerate(self.rows):
            scores = np.array(row.scores(metric))
            k = count[i] = len(scores)
            if k and row.status != "failed":
                mean[i] = scores.mean()
                if k > 1 and np.isfinite(mean[i]):
                    std_err[i] = math.hypot(*(scores - mean[i])) / math.sqrt(k * (k - 1))
        return mean, std_err, count

    def folds(self) -> pd.DataFrame:
        """A row per candidate and fold: its `score`, `fit_time` and `error`, and other metrics."""
        metrics = self.metrics if len(self.metrics) > 1 else []
        records = [
            (
                number,
                fold,
                math.nan if outcome.error else outcome.scores[self.metric or ""],
                fit.fit_time,
                outcome.error,
                *(outcome.scores.get(metric, math.nan) for metric in metrics),
            )
            for number, row in enumerate(self.rows)
            for fold, (fit, outcome) in row.folds.items()
        ]
        further = [f"metric_{name}" if name in _FOLD_COLUMNS else name for name in metrics]
        frame = pd.DataFrame(records, columns=_FOLD_COLUMNS + further)
        rounds = [outcome.rounds for row in self.rows for _, outcome in row.folds.values()]
        return frame.assign(rounds=rounds) if any(rounds) else frame

    def top(self, n: int = 5) -> pd.DataFrame:
        """The rows of the `n` best complete candidates, the winner first."""
        table = self.table()
        complete = table[table["status"] == "complete"]
        ranked = complete.sort_values("mean", ascending=self.direction == "minimize", kind="stable")
        return ranked.head(checks.whole("n", n))

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows)
        lines = [
            f"Results of {len(self)} candidates in {self.n_fits} fits"
            + (f" ({', '.join(f'{n} {status}' for status, n in counts.items())})" if counts else "")
            + (f", stopped by {self.stop_reason}" if self.stop_reason else ", still running")
        ]
        if self.has_winner:
            lines.append(
                f"Best {self.metric} {self.best_score:.6g}: {plain.show(self.best_params)}"
            )
        return "\n".join(lines)


def typed_column(values: Iterable[Any]) -> pd.Series:
    """Numbers of one type get that dtype; in any other mix, each value stays what it is."""
    column = np.fromiter(values, dtype=object)
    kinds = {type(value) for value in column}
    series = pd.Series(column, dtype=object)
    return series.infer_objects() if kinds in ({int}, {float}, {bool}) else series
