"""What a search found: tables and the winner, derived from its log."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from foldwise import checks
from foldwise.analysis import fronts, tables
from foldwise.analysis.estimate import Estimate
from foldwise.analysis.families import family_table
from foldwise.analysis.fronts import leaders_of
from foldwise.analysis.gains import gain_over_baseline
from foldwise.analysis.provenance import provenance_of
from foldwise.analysis.rows import Row, winning_row
from foldwise.analysis.selection import Order, Selection, select_one_std_err, select_pct_loss
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.summary import Summary, summarise
from foldwise.analysis.tables import curve_table, located, prediction_table
from foldwise.core.record import Record
from foldwise.core.view import View
from foldwise.errors import NoWinnerError, warn
from foldwise.report import Destination, Names
from foldwise.text import count, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PlotKind = Literal[
    "performance", "parameters", "marginals", "surrogate", "path",
    "race", "curves", "importance", "pareto", "acceptance", "progress", "folds",
]  # fmt: skip


class Results:
    """The results of a search at one moment, with the user's own values and sign of scores.

    Attributes
    ----------
    stop_reason
        None while the search runs; then "n_iter", "max_fits", "max_steps", "max_time",
        "n_iter_no_change", "converged", "exhausted", "stalled", "on_result", "interrupted" or
        "failed".
    n_fits
        The number of model fits or objective calls, not counting the refit or earlier searches.
    id
        The search's number in its store, or None if it has no store.
    """

    def __init__(self, record: Record) -> None:
        self.record, view = record, record.view
        # The log only grows, so its length marks this moment without copying it.
        self._n_events = len(view.log)
        self._known_view = view
        self._snapshot: Snapshot | None = None
        self.stop_reason, self.n_fits = view.stop_reason, view.n_fits
        self.id, self.name, self.metric = record.id, record.name, view.goal.metric
        self.direction, self.n_folds = view.goal.direction, view.n_folds

    @property
    def _view(self) -> View:
        """The view at this moment: the search's own, or a replay if its log has grown since."""
        view = self._known_view
        if len(view.log) > self._n_events:
            log = view.log[: self._n_events]
            self._known_view, self._snapshot = View(view.space, view.n_folds, view.goal, log), None
        return self._known_view

    @property
    def snapshot(self) -> Snapshot:
        """The data behind the tables, the summary, the selection rules and the plots."""
        view = self._view
        if self._snapshot is None:
            self._snapshot = Snapshot(view, self.record)
        return self._snapshot

    @property
    def rows(self) -> list[Row]:
        return self.snapshot.rows

    def __len__(self) -> int:
        # Rows are slow to build, and in a simple search their number is the number of levels.
        view = self._view
        return len(self.rows) if view.has_range_levels or view.baseline else view.n_levels

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known_view": self.record.view, "_snapshot": None}

    @property
    def provenance(self) -> dict[str, Any]:
        """When the search was `started` and last `updated`, and what it ran on.

        That is its `objective`, or its `estimator`, `n_rows`, `n_columns` and `splitter`; and the
        `versions` of the packages. A search from a store of format 1 or 2 lacks all of these.
        """
        return provenance_of(self.record)

    @property
    def has_winner(self) -> bool:
        """Whether some candidate has a score on every fold, and meets any limits.

        With several objectives, whether `refit` has chosen one.
        """
        has_leader = self._view.winner is not None and not self._view.goal.other_objectives
        return has_leader or winning_row(self._view) is not None

    def require_winner(self) -> Row:
        """Return the winner's row, or raise a `NoWinnerError` that says why there is none."""
        if row := winning_row(self._view):
            return row
        error = NoWinnerError("\n".join(map(printable, self._why_no_winner().split("\n"))))
        error.results = self
        raise error

    def _why_no_winner(self) -> str:
        if self.snapshot.front:
            return (
                "With several objectives, no one candidate wins. Choose a row of pareto(), or give "
                "SearchCV a metric or a function as refit=."
            )
        if miss := fronts.nearest_miss(self.snapshot):
            remedy = "Loosen subject_to, widen the space, or search for longer."
            return f"{fronts.no_feasible_candidate(self._view.goal)} {miss} {remedy}"
        if self._view.ranking.best_provisional:
            cause = next((f" It failed with {cause}" for cause in self.failures()), "")
            return f"Only previews have a score on every fold, and no forest of full size.{cause}"
        if causes := self.failures():
            failed = sum(row.status == "failed" for row in self.rows)
            message = f"{failed} of {len(self)} candidates failed. The first cause: "
            message += next(iter(causes))
            if self.stop_reason == "failed":
                message += f"\nThe search gave up. {_remedy(list(causes))}"
        elif self.rows and all(row.candidate.pruned_fit for row in self.rows):
            message = "The objective pruned every run. Let it return a score for at least one."
        elif self.stop_reason in ("exhausted", "stalled"):
            message = "No point of the grid meets the constraint; give the strategy more levels."
        else:
            message = f"The search has made {self.n_fits} fits; let it run for longer."
        return f"No candidate has a score on every fold. {message}"

    @property
    def best_params(self) -> dict[str, Any]:
        """The params of the best candidate that has every fold, or of the one `refit` chose."""
        return self.require_winner().params

    @property
    def best_score(self) -> float:
        """The winner's mean score."""
        return float(np.mean(self.require_winner().scores(self.metric)))

    @property
    def best_index(self) -> int:
        """The winner's row in `table()`."""
        self.require_winner()
        assert self.snapshot.winner is not None
        return self.snapshot.winner

    @property
    def best_dir(self) -> Path | None:
        """The winner's `trial.dir` (on its first fold), or None if the objective never used it."""
        return self._dir_of(self.require_winner())

    def _dir_of(self, row: Row) -> Path | None:
        folders = [located(s.folder, self.record.store) for _, s in row.folds.values() if s.folder]
        # Under `keep_dirs`, a candidate that was dropped and taken up again has lost its first.
        return next(filter(Path.exists, folders), folders[0] if folders else None)

    @property
    def baseline_score(self) -> float | None:
        """The mean score of the untuned estimator, or None unless it was scored on every fold."""
        mean = self.snapshot.sign * float(self.snapshot.baseline_scores.mean())
        return None if np.isnan(mean) else mean

    @property
    def baseline_gain(self) -> Estimate | None:
        """How much better the winner is than the untuned estimator: a float with an `interval`.

        The gain is the mean of their differences on the same folds, and is positive if the winner
        is better. The 95% interval allows for the winner's luck in being chosen, and is NaN with
        one fold. The gain is None unless both were scored on every fold.
        """
        return gain_over_baseline(self.snapshot, self.snapshot.winner)

    @property
    def baseline_won(self) -> bool:
        """Whether the winner is the estimator as it was given, as when a champion is kept."""
        winner = self.snapshot.winner
        return winner is not None and self.snapshot.is_baseline(winner)

    @property
    def blend_score(self) -> float | None:
        """The blend's mean score, with each fold's weights chosen on the other folds.

        It equals `best_score` if the blend is just the winner, and is None without `blend=True`.
        """
        if (blended := self._view.blended) is None:
            return None
        return float(np.mean(blended.scores)) if blended.members else self.best_score

    def blend(self) -> pd.DataFrame:
        """Return the blend's rows of `table()`, with a column `weight`, the largest first."""
        if not (members := self.snapshot.members):
            raise ValueError("This search has no blend. Run SearchCV with blend=True.")
        table = self.table().loc[list(members)].dropna(axis="columns", how="all")
        table.insert(1, "weight", list(members.values()))
        return table

    def pareto(self) -> pd.DataFrame:
        """Return the Pareto front: the complete rows that meet any limits and are not dominated.

        The rows are those of `table()`, the best in the first objective first. Of rows with equal
        objectives, only one is kept. Each metric's mean is under its own name, and `params` has the
        dict to build a model from. If the trials had folders, `dir` has them, as in `best_dir`.
        """
        table = fronts.pareto_table(self.snapshot, self.table(), self.metrics)
        folders = [self._dir_of(self.rows[i]) for i in table.index]
        return table.assign(dir=folders) if any(folders) and "dir" not in table else table

    def families(self) -> pd.DataFrame:
        """Return a row per model family, the best first, with its best candidate and its cost.

        Where the `status` of that candidate is not "complete", its `best_score` is an estimate.
        """
        return family_table(self.snapshot)

    @property
    def metrics(self) -> list[str]:
        """The name of every score that was recorded."""
        return tables.metric_names(self.rows)

    def failures(self) -> dict[str, int]:
        """Return the number of failed candidates for each cause, the earliest cause first."""
        return dict(Counter(row.error for row in self.rows if row.error))

    def table(self) -> pd.DataFrame:
        """Return a row per candidate, in the order proposed; then those that came free with them.

        `mean` and `std_err` are over the `n_folds` that a candidate was scored on, so a dropped
        candidate's are not comparable with the others'. An inactive parameter is NaN.
        """
        table = tables.candidate_table(self.rows, self._view.space, self.metric)
        # A later search that gets this table as `initial` then need not work out its direction.
        table.attrs["direction"] = self.direction
        return table

    def folds(self) -> pd.DataFrame:
        """Return a row per candidate and fold, with `score`, `fit_time`, `error` and metrics."""
        return tables.fold_table(self.rows, self.metric, self.record.store)

    def curves(self) -> pd.DataFrame:
        """Return the training curves: a row per `candidate`, `fold` and `step`, with its `value`.

        A curve keeps its first 64 steps, then 32 for each doubling of their number, and its last.
        Each further objective has a column `value_<metric>`.
        """
        return curve_table(self.rows, self._view.goal)

    def top(self, n: int = 5) -> pd.DataFrame:
        """Return the `n` best rows among those that can win, sorted by the first objective."""
        complete = self.table()[self.snapshot.can_win]
        ranked = complete.sort_values("mean", ascending=self.direction == "minimize", kind="stable")
        return ranked.head(checks.whole("n", n))

    def _select(self, rule: Selection) -> dict[str, Any]:
        rule.check(self._view.space, self.n_folds)
        if self._view.goal.other_objectives:
            raise ValueError("This rule is for one objective. Choose a row of pareto().")
        self.require_winner()
        chosen, undecided = rule.apply(self.snapshot)
        if undecided:
            numbers = ", ".join(map(str, undecided[:10]))
            warn(
                f"{count(len(undecided), 'candidate')} at least as simple as the one chosen could "
                f"also qualify, but lack folds: {numbers}{', ...' * (len(undecided) > 10)}. To "
                "finish them, give SearchCV this rule as refit=; or search with racing=None."
            )
        return dict(self.rows[chosen].params)

    def select_one_std_err(self, *order: Order) -> dict[str, Any]:
        """Return the params of the simplest candidate within one standard error of the best.

        `order` is parameter names, the most important first. A smaller value is simpler, or with
        "-" before the name, a larger one. It can also be a function of the params: low is simple.
        """
        return self._select(select_one_std_err(*order))

    def select_pct_loss(self, *order: Order, limit: float = 2.0) -> dict[str, Any]:
        """Return the params of the simplest candidate under `limit` percent worse than the best."""
        return self._select(select_pct_loss(*order, limit=limit))

    def predictions(self, candidate: int | None = None) -> pd.DataFrame:
        """Return the out-of-fold predictions: a row per `candidate`, `fold` and `row` of the data.

        The other columns are `y`, `prediction` and, where the model has them, `proba_<class>` and
        `decision`. Give a `candidate`, such as `best_index`, to get only its predictions.
        """
        rows = dict(enumerate(self.rows))
        if candidate is not None:
            rows = {candidate: rows[checks.whole("candidate", candidate, 0, len(rows) - 1)]}
        return prediction_table(self.record.problem, rows)

    def importance(self) -> pd.Series:
        """Return each parameter's share of the variation in score over the space, largest first.

        The shares come from a surrogate model of the results, include interactions, and sum to 1.
        """
        shares = self.snapshot.landscape.importance.copy()
        if caution := self.snapshot.caution:
            warn(f"{caution} Search for longer.")
        return shares

    def plot(
        self, kind: PlotKind = "performance", params: Names = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the search, and return the matplotlib figure.

        Parameters
        ----------
        kind
            "performance", "parameters", "marginals", "surrogate", "path", "race", "curves",
            "importance", "pareto", "acceptance", "progress" or "folds".
        params
            The parameters to show: one or two for "surrogate" and "path", any number for
            "parameters", "marginals" and "importance". The default is the most important ones.
        ax
            The axes to draw on, for a plot with one panel.
        """
        from foldwise.report.plots import plot

        return plot(self.snapshot, kind, params, ax)

    def animate(
        self,
        path: Destination,
        kind: Literal["path", "surrogate"] | None = None,
        params: Names = None,
    ) -> Path:
        """Write a GIF of the search, candidate by candidate, and return its path.

        `kind` is "path" (the default for annealers and swarms) or "surrogate". `params` names
        the one or two parameters to show.
        """
        from foldwise.report.animation import animate

        return animate(self.snapshot, path, kind, params)

    def report(self, path: Destination) -> Path:
        """Write the report as one self-contained HTML file, and return its path."""
        from foldwise.report.page import write_report

        return write_report(self.record, self.snapshot, self.summary, path)

    @property
    def summary(self) -> Summary:
        """The sentences that printing the results shows."""
        summary = summarise(self.snapshot, self.name, self.n_fits)
        summary.hints[:0] = self.record.problem.provenance.get("hints", [])
        return summary

    def __repr__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        from foldwise.report.html import render

        leaders = leaders_of(self.snapshot, 5)
        return render("summary.html", summary=self.summary, leaders=leaders, origin={})


def _remedy(causes: list[str]) -> str:
    """Return what to do about a search whose every candidate has failed."""
    if "object has no attribute 'suggest_" in causes[0]:
        return (
            "This objective is written for Optuna. Here the ranges go in the space, as in "
            "{'x': fw.Real(0, 1)}, and the objective gets a dict: read params['x']."
        )
    if len(causes) == 1:
        return (
            "All failed in the same way, so the cause may lie in the code or the data, and not in "
            'the params. error_score="raise" shows the traceback.'
        )
    return "If only some values work, put one in initial=."
