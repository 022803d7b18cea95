"""`minimize` and `maximize`: search for the best arguments of any function."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from foldwise import provenance
from foldwise.core.levels import LevelScore
from foldwise.core.task import Task, as_scores
from foldwise.fingerprint import fingerprint
from foldwise.fingerprint.naming import named_parts
from foldwise.results import Results
from foldwise.running import finished_search, review
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.space import as_space
from foldwise.tuner import function_problem

Objective = Callable[..., float | Mapping[str, float]]


def minimize(
    objective: Objective, space: Any, *, folds: int | None = None, **options: Any
) -> Results:
    """Find the params for which `objective(params)` is lowest.

    The objective returns a number, or a dict of numbers of which `metric` names the one that
    steers. With `folds=k` it is called as `objective(params, fold)` for `fold` in `range(k)`,
    the mean is minimised, and poor candidates are dropped before they have had every fold.

    The `options` are those of `SearchCV` that need no estimator. Ctrl-C returns what is done, with
    a warning; with `on_interrupt="raise"` the `KeyboardInterrupt` is raised, and has the `results`.

    >>> minimize(lambda p: (p["x"] - 2) ** 2, {"x": [1, 2, 3]}).best_params
    {'x': 2}
    """
    return _search(objective, space, "minimize", folds, options)


def maximize(
    objective: Objective, space: Any, *, folds: int | None = None, **options: Any
) -> Results:
    """Find the params for which `objective(params)` is highest. See `minimize`."""
    return _search(objective, space, "maximize", folds, options)


@dataclass
class _Call:
    objective: Objective
    with_fold: bool
    metric: str | None

    def __call__(self, task: Task) -> list[LevelScore]:
        arguments = (task.params, task.fold) if self.with_fold else (task.params,)
        return [LevelScore(metrics=as_scores(self.objective(*arguments), self.metric))]


def _search(
    objective: Objective, space: Any, direction: str, folds: int | None, keywords: dict[str, Any]
) -> Results:
    options = Options.of(direction, keywords, Options.names())
    _check_signature(objective, folds)

    def identity() -> Any:
        return getattr(objective, "fingerprint", objective)

    def identify() -> str:
        return fingerprint(identity())

    problem = replace(
        function_problem(identify(), direction, folds, options.metric),
        parts={} if options.store is None else named_parts("objective", identity()),
        provenance={"objective": provenance.name_of(objective), "versions": provenance.versions()},
    )
    call = _Call(objective, folds is not None, options.metric)
    space = as_space(space)
    with finished_search(problem, space, options, Plan(), lambda _: call, identify) as search:
        results = Results(search.record)
    review(results, options)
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
