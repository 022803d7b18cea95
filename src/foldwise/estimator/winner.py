"""Which row of the results `refit` makes the winner."""

from numbers import Integral
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.analysis.rows import best_first
from foldwise.analysis.selection import Selection
from foldwise.errors import warn
from foldwise.results import Results


def winner_index(refit: Any, results: Results, table: dict[str, Any], metric: str) -> int:
    """`table` is `cv_results_`, and `metric` decides unless `refit` is a rule or a function."""
    if isinstance(refit, Selection):
        chosen, undecided = refit.apply(results.snapshot)
        if undecided and results.stop_reason in ("on_result", "max_time"):
            reason = results.stop_reason
            warn(f"{reason} stopped the search before refit could finish simpler candidates.")
        return chosen
    snapshot, goal = results.snapshot, results.snapshot.goal
    complete = np.flatnonzero(snapshot.can_win)
    if goal.other_objectives:
        complete = np.array(snapshot.front)
    if not callable(refit):
        checks.one_of("refit metric", metric, results.metrics)
        rows = [results.rows[i] for i in complete]
        return int(complete[best_first(rows, goal, metric)[0]])
    # Only these rows can win. The others have NaN means, on which numpy.argmax would stop.
    eligible = {
        key: [column[i] for i in complete] if key == "params" else column[complete]
        for key, column in table.items()
    }
    index = refit(eligible)
    if not isinstance(index, Integral):
        raise TypeError(f"refit must return an integer index into its argument; got {index!r}.")
    if not 0 <= int(index) < len(complete):
        raise IndexError(
            f"refit returned {index}, which is out of range. It was given the {len(complete)} rows "
            "of cv_results_ that can win, and must return a place among those."
        )
    return int(complete[int(index)])
