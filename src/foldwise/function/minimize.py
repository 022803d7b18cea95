"""`minimize` and `maximize`: search for the best arguments of any function."""

import functools
import inspect
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from foldwise import checks
from foldwise.analysis.tables import TRIALS_SUFFIX
from foldwise.core import record
from foldwise.fingerprint import fingerprint
from foldwise.fingerprint.naming import named_parts
from foldwise.function.command import Command
from foldwise.function.evaluator import Objective, ObjectiveEvaluator
from foldwise.function.folders import Folders
from foldwise.function.keeper import Keeper
from foldwise.function.tuner import function_problem
from foldwise.results import Results
from foldwise.running import raise_or_warn, run_search
from foldwise.search.options import (
    Callback,
    Limits,
    Metric,
    Observer,
    OnInterrupt,
    Options,
    Pruning,
    Racing,
    Resume,
    Seed,
    StrategyName,
)
from foldwise.search.plan import Plan
from foldwise.space import as_space
from foldwise.strategies import Strategy


@checks.suggesting_keywords
def minimize(
    objective: Objective,
    space: Any,
    *,
    folds: int | None = None,
    trials_dir: str | os.PathLike[str] | None = None,
    keep_dirs: int | None = None,
    strategy: StrategyName | Strategy = "bayes",
    racing: Racing = "auto",
    pruning: Pruning = "auto",
    n_iter: int | None = None,
    max_fits: int | None = None,
    max_steps: float | None = None,
    max_time: float | None = None,
    n_iter_no_change: int | None = None,
    metric: Metric = None,
    subject_to: Limits = None,
    initial: Any = None,
    store: str | os.PathLike[str] | None = None,
    name: str | None = None,
    resume: Resume = "check",
    n_jobs: int | None = None,
    repeatable: bool | None = None,
    on_result: Callable[[Results], Any] | None = None,
    callbacks: Sequence[Callback | Observer] | None = None,
    random_state: Seed = None,
    backend: Literal["dask"] | str | None = None,
    worker_env: Sequence[Mapping[str, str]] | None = None,
    fit_timeout: float | None = None,
    error_score: Literal["raise"] | float = math.nan,
    on_interrupt: OnInterrupt = "return",
    verbose: int | None = None,
) -> Results:
    """Return the results of a search for the params at which `objective(params)` is lowest.

    Parameters
    ----------
    objective
        A function of a dict of params. It returns a number, or a dict of metrics and notes. If it
        has a parameter named `trial`, that gets a `Trial`, for reporting steps and for a folder.
        A `Command` runs a program.
    space
        A dict of parameters, a list of such dicts, or a `Space`.
    folds
        The number of scores for each candidate. The objective is then called as
        `objective(params, fold)`, and the mean counts.
    trials_dir
        Where the folders of trials go. By default beside the store, or else in the working folder.
    keep_dirs
        Keep only the folders of this many best candidates, and of any that may still win.
    strategy
        What proposes candidates: a name, or a strategy object.
    racing
        The rule that drops poor candidates before they have every fold. "auto" is the strategy's
        default, and None turns racing off.
    pruning
        The rule that ends poor training runs by the values that they report. "auto" learns from
        which step runs can be compared, and leaves a grid alone. None turns pruning off.
    n_iter, max_fits, max_steps, max_time
        Budgets in candidates, calls, reported steps and seconds. The first one reached stops the
        search. With none, a grid runs in full, and any other strategy gets 50 calls per fold.
    n_iter_no_change
        Stop after this many candidates without a new best.
    metric
        The key of the objective's dict that is optimised. A list names several objectives, and a
        dict gives each "minimize" or "maximize".
    subject_to
        For some metrics, the (low, high) limits on their means, with None for no limit.
    initial
        Earlier work: a `Results`, a store's path, an Optuna study, a DataFrame, or a list of
        parameter dicts to try first. A dict may be partial; the search starts near it.
    store, name
        A SQLite file that keeps every result, and this search's name in it.
    resume
        "check" reuses stored scores once a repeated call reproduces one. "trust" skips that check.
        "new" starts again, and keeps the stored searches.
    n_jobs
        The number of worker processes; -1 for every core.
    repeatable
        True uses results in a fixed order, and False as they arrive. None means True with a
        `random_state` and no `max_time`.
    on_result
        Called with the results after each candidate; returning True stops the search.
    callbacks
        Functions that are each called with every event, or `MLflow()` and `LiveReport(path)`.
    random_state
        Seeds the search.
    backend
        "dask" for the current Dask client, or a scheduler's address.
    worker_env
        For each worker, the environment variables that it starts with, such as its GPU.
    fit_timeout
        The seconds after which a call is killed and counts as failed.
    error_score
        "raise" raises a failed call's error. With NaN, the search goes on.
    on_interrupt
        After Ctrl-C, "return" gives the results so far, with a warning. "raise" raises the
        `KeyboardInterrupt`, which has them as `results`.
    verbose
        0 is silent, 1 a progress bar, 2 a line per candidate, None a progress bar if interactive.

    Examples
    --------
    >>> minimize(lambda p: (p["x"] - 2) ** 2, {"x": [1, 2, 3]}).best_params
    {'x': 2}
    """
    options = Options.among(locals())
    return _search(objective, space, "minimize", folds, trials_dir, keep_dirs, options)


@checks.suggesting_keywords
def maximize(
    objective: Objective,
    space: Any,
    *,
    folds: int | None = None,
    trials_dir: str | os.PathLike[str] | None = None,
    keep_dirs: int | None = None,
    strategy: StrategyName | Strategy = "bayes",
    racing: Racing = "auto",
    pruning: Pruning = "auto",
    n_iter: int | None = None,
    max_fits: int | None = None,
    max_steps: float | None = None,
    max_time: float | None = None,
    n_iter_no_change: int | None = None,
    metric: Metric = None,
    subject_to: Limits = None,
    initial: Any = None,
    store: str | os.PathLike[str] | None = None,
    name: str | None = None,
    resume: Resume = "check",
    n_jobs: int | None = None,
    repeatable: bool | None = None,
    on_result: Callable[[Results], Any] | None = None,
    callbacks: Sequence[Callback | Observer] | None = None,
    random_state: Seed = None,
    backend: Literal["dask"] | str | None = None,
    worker_env: Sequence[Mapping[str, str]] | None = None,
    fit_timeout: float | None = None,
    error_score: Literal["raise"] | float = math.nan,
    on_interrupt: OnInterrupt = "return",
    verbose: int | None = None,
) -> Results:
    """Return the results of a search for the params at which `objective(params)` is highest.

    Its parameters are those of `minimize`.
    """
    options = Options.among(locals())
    return _search(objective, space, "maximize", folds, trials_dir, keep_dirs, options)


def _search(
    objective: Objective,
    space: Any,
    direction: str,
    folds: Any,
    trials_dir: Any,
    keep_dirs: Any,
    options: Options,
) -> Results:
    has_trials = _takes_trial(objective, folds)
    for name, value in {"max_steps": options.max_steps, "keep_dirs": keep_dirs}.items():
        if value is not None and not has_trials:
            raise ValueError(
                f"{name} needs an objective that uses its trial. Add a parameter named trial, as "
                "in objective(params, trial)."
            )
    n_kept = None if keep_dirs is None else checks.whole("keep_dirs", keep_dirs)
    root = _trials_root(trials_dir, options.store) if has_trials else None
    folders = Folders(root, folds is not None) if root else None

    def identity() -> Any:
        return getattr(objective, "fingerprint", objective)

    def identify() -> str:
        return fingerprint(identity())

    problem = replace(
        function_problem(identify(), options.goal(direction), folds),
        parts={} if options.store is None else named_parts("objective", identity()),
        provenance={"objective": record.name_of(objective), "versions": record.versions()},
    )
    is_logged = any(isinstance(c, Observer) and c.replaces_autolog for c in options.callbacks or [])
    evaluator = ObjectiveEvaluator(
        objective, folds is not None, problem.goal, folders, bool(n_kept), is_logged
    )
    space = as_space(space)
    if isinstance(objective, Command):
        objective.check(space)
    plan = Plan(
        has_trials=has_trials, identity=lambda: [identity()], outputs=(root,) if root else ()
    )
    keeper = functools.partial(Keeper, folders=folders, n_kept=n_kept) if folders else None
    with run_search(problem, space, options, plan, lambda _: evaluator, identify, keeper) as search:
        results = Results(search.record)
    raise_or_warn(results, options)
    return results


def _takes_trial(objective: Any, folds: int | None) -> bool:
    """Return whether the objective takes a `trial`. Raise if its signature does not fit."""
    if not callable(objective):
        raise ValueError(f"objective must be a function of a dict of params; got {objective!r}.")
    try:
        signature = inspect.signature(objective)
    except ValueError:
        # Some built-in callables do not tell their signature.
        return False
    arguments = ["params"] if folds is None else ["params", "fold"]
    # Optuna users name the first argument `trial`. Here that argument still gets the params.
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
