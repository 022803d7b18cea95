"""`minimize` and `maximize`: search for the best arguments of any function."""

import contextlib
import inspect
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foldwise import provenance
from foldwise.analysis.runs import TRIALS_SUFFIX
from foldwise.autolog import without_autolog
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Task
from foldwise.errors import Pruned
from foldwise.fingerprint import fingerprint
from foldwise.fingerprint.naming import named_parts
from foldwise.results import Results
from foldwise.running import finished_search, review
from foldwise.search.observers import Observer
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.space import as_space
from foldwise.trial import Trial, folder_of, outcome_of
from foldwise.tuner import function_problem

Objective = Callable[..., float | Sequence[float] | Mapping[str, Any]]


def minimize(
    objective: Objective,
    space: Any,
    *,
    folds: int | None = None,
    trials_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Results:
    """Find the params for which `objective(params)` is lowest.

    The objective returns a number, or a dict in which `metric` names the number that
    steers. With `folds=k` it is called as `objective(params, fold)` for `fold` in `range(k)`,
    the mean is minimised, and poor candidates are dropped before they have had every fold.

    A list or a dict as `metric` names several objectives, and `subject_to` sets limits on metrics.

    If the objective has a parameter named `trial`, that gets a `Trial`, to report its steps to and
    to ask for a folder. `pruning` is then "asha" (the default), "median", a rule object, or None.
    The folders lie in `trials_dir`: by default beside the store, or else in the working folder.

    The other `options` are those of `SearchCV` that need no estimator. Ctrl-C returns what is done,
    with a warning; `on_interrupt="raise"` raises the `KeyboardInterrupt`, which has the `results`.

    >>> minimize(lambda p: (p["x"] - 2) ** 2, {"x": [1, 2, 3]}).best_params
    {'x': 2}
    """
    return _search(objective, space, "minimize", folds, trials_dir, options)


def maximize(
    objective: Objective,
    space: Any,
    *,
    folds: int | None = None,
    trials_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Results:
    """Find the params for which `objective(params)` is highest. See `minimize`."""
    return _search(objective, space, "maximize", folds, trials_dir, options)


@dataclass
class _Call:
    objective: Objective
    with_fold: bool
    goal: Goal
    #: Where the folders of its trials go. None if it takes no trial.
    root: Path | None
    #: If the search itself is not logged to MLflow, what the objective logs is its own affair.
    replaces_autolog: bool

    def __call__(self, task: Task) -> list[LevelScore] | EndedEarly:
        with without_autolog() if self.replaces_autolog else contextlib.nullcontext():
            return self._outcome(task)

    def _outcome(self, task: Task) -> list[LevelScore] | EndedEarly:
        arguments = (task.params, task.fold) if self.with_fold else (task.params,)
        task.reporter.start_clock()
        trial, result = Trial(task, self.root, self.with_fold) if self.root else None, None
        try:
            result = self.objective(*arguments, **({"trial": trial} if trial else {}))
        except Pruned:
            task.reporter.end_here()
        except Exception:
            # A framework may wrap the exception of a callback in one of its own.
            if not task.reporter.is_pruned:
                raise
        return outcome_of(task, result, self.goal, folder_of(trial) if trial else None)


def _search(
    objective: Objective,
    space: Any,
    direction: str,
    folds: int | None,
    trials_dir: Any,
    keywords: dict[str, Any],
) -> Results:
    options = Options.of(direction, keywords, Options.names())
    has_trials = _takes_trial(objective, folds)
    root = _trials_root(trials_dir, options.store) if has_trials else None

    def identity() -> Any:
        return getattr(objective, "fingerprint", objective)

    def identify() -> str:
        return fingerprint(identity())

    problem = replace(
        function_problem(identify(), options.goal(direction), folds),
        parts={} if options.store is None else named_parts("objective", identity()),
        provenance={"objective": provenance.name_of(objective), "versions": provenance.versions()},
    )
    is_logged = any(isinstance(c, Observer) and c.replaces_autolog for c in options.callbacks or [])
    call = _Call(objective, folds is not None, problem.goal, root, is_logged)
    space = as_space(space)
    plan = Plan(
        has_trials=has_trials, identity=lambda: [identity()], outputs=(root,) if root else ()
    )
    with finished_search(problem, space, options, plan, lambda _: call, identify) as search:
        results = Results(search.record)
    review(results, options)
    return results


def _takes_trial(objective: Any, folds: int | None) -> bool:
    """It also refuses an objective that cannot be called as it will be."""
    if not callable(objective):
        raise ValueError(f"objective must be a function of a dict of params; got {objective!r}.")
    try:
        signature = inspect.signature(objective)
    except ValueError:
        # Some built-in callables do not tell their signature.
        return False
    arguments = ["params"] if folds is None else ["params", "fold"]
    # Optuna's objectives call their only argument so, and under that name it gets the params.
    keywords = {"trial": None} if "trial" in list(signature.parameters)[1:] else {}
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        raise ValueError(
            f"With folds={folds}, objective is called as "
            f"objective({', '.join([*arguments, *keywords])}), where params is a dict. Change its "
            "signature, or folds. To get a trial, add a later parameter with the name trial."
        ) from None
    return bool(keywords)


def _trials_root(given: Any, store: Any) -> Path:
    if given is None and isinstance(store, str | os.PathLike):
        given = f"{Path(store).expanduser().resolve()}{TRIALS_SUFFIX}"
    elif given is None:
        given = Path("foldwise-trials", time.strftime("%Y-%m-%d-%H%M%S"))
    if not isinstance(given, str | os.PathLike) or Path(given).expanduser().is_file():
        raise ValueError(f"trials_dir must be the path of a folder; got {given!r}.")
    return Path(given).expanduser().resolve()
