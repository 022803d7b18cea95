"""`minimize` and `maximize`: search for the best arguments of any function."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from foldwise import checks
from foldwise.driver import Runtime, drive, interruption
from foldwise.errors import warn
from foldwise.fingerprint import fingerprint
from foldwise.history import Outcome
from foldwise.results import Results
from foldwise.space import as_space
from foldwise.tuner import Options, Task
from foldwise.tuner.task import as_scores
from foldwise.tuner.tuner import function_problem

Objective = Callable[..., float | Mapping[str, float]]


class Keywords(TypedDict, total=False):
    folds: int | None
    strategy: Any
    racing: Any
    n_iter: int | None
    max_fits: int | None
    max_time: float | None
    n_iter_no_change: int | None
    metric: str | None
    error_score: float | str
    initial: Any
    store: str | os.PathLike[str] | None
    name: str | None
    n_jobs: int | None
    backend: str | None
    fit_timeout: float | None
    on_result: Callable[[Results], Any] | None
    on_interrupt: str
    verbose: int | None
    random_state: Any


def minimize(objective: Objective, space: Any, **keywords: Unpack[Keywords]) -> Results:
    """Find the params for which `objective(params)` is lowest.

    The objective returns a number, or a dict of numbers of which `metric` names the one that
    steers. With `folds=k` it is called as `objective(params, fold)` for `fold` in `range(k)`,
    the mean is minimised, and poor candidates are dropped before they have had every fold.

    The other keywords are those of `SearchCV`. Ctrl-C returns what is done, with a warning;
    with `on_interrupt="raise"` the `KeyboardInterrupt` is raised, and carries the `results`.

    >>> minimize(lambda p: (p["x"] - 2) ** 2, {"x": [1, 2, 3]}).best_params
    {'x': 2}
    """
    return _search(objective, space, "minimize", keywords)


def maximize(objective: Objective, space: Any, **keywords: Unpack[Keywords]) -> Results:
    """Find the params for which `objective(params)` is highest. See `minimize`."""
    return _search(objective, space, "maximize", keywords)


@dataclass
class _Call:
    objective: Objective
    with_fold: bool
    metric: str | None

    def __call__(self, task: Task) -> list[Outcome]:
        arguments = (task.params, task.fold) if self.with_fold else (task.params,)
        return [Outcome(as_scores(self.objective(*arguments), self.metric))]


def _search(objective: Objective, space: Any, direction: str, keywords: Keywords) -> Results:
    for name in keywords.keys() - Keywords.__annotations__.keys():
        advice = checks.suggest(name, Keywords.__annotations__)
        raise TypeError(f"{direction} has no keyword {name!r}. {advice}")
    folds, metric = keywords.get("folds"), keywords.get("metric")
    _check_signature(objective, folds)
    on_interrupt = keywords.get("on_interrupt", "return")
    checks.one_of("on_interrupt", on_interrupt, ["return", "raise"])
    options, runtime = Options.pick(keywords), Runtime.pick(keywords)

    def identify() -> str:
        return fingerprint(getattr(objective, "fingerprint", objective))

    results = drive(
        function_problem([identify()], direction, folds, metric),
        as_space(space),
        options,
        runtime,
        lambda problem: _Call(objective, folds is not None, metric),
        last_fingerprint=identify,
    )
    if results.stop_reason == "interrupted":
        if on_interrupt == "raise":
            raise interruption(results)
        warn(f"Interrupted after {results.n_fits} calls; these are the results so far.")
    return results


def _check_signature(objective: Any, folds: int | None) -> None:
    if not callable(objective):
        raise ValueError(f"objective must be a function of a dict of params; got {objective!r}.")
    arguments = ("params",) if folds is None else ("params", "fold")
    try:
        inspect.signature(objective).bind(*arguments)
    except TypeError:
        raise ValueError(
            f"With folds={folds}, objective is called as objective({', '.join(arguments)}), where "
            "params is a dict. Change its signature, or folds."
        ) from None
    except ValueError:
        # Some built-in callables do not tell their signature.
        return
