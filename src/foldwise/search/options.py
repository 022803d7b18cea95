"""The options of a search, declared once and checked before any work is done."""

import math
import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np

from foldwise import checks
from foldwise.core.events import Event
from foldwise.core.goal import Goal
from foldwise.core.record import Record
from foldwise.schedulers.pruners import Pruner, as_pruner
from foldwise.schedulers.rules import Rule, as_rule
from foldwise.strategies import Strategy, as_strategy

MAX_FOLDS = 10_000
MAX_WORKERS = 10_000

Direction = Literal["minimize", "maximize"]
Callback = Callable[[Event], Any]
Metric = str | Sequence[str] | Mapping[str, Direction] | None
Limits = Mapping[str, tuple[float | None, float | None]] | None
StrategyName = Literal[
    "bayes", "anneal", "discrete_anneal", "swarm", "adaptive_swarm",
    "grid", "sequential_grid", "random", "space_filling",
]  # fmt: skip
Racing = Literal["auto", "paired", "anova", "win_loss"] | Rule | None
Pruning = Literal["auto", "asha", "median"] | Pruner | None
Resume = Literal["check", "trust", "new"]
OnInterrupt = Literal["raise", "return"]
Seed = int | np.random.Generator | np.random.RandomState | None


class Observation(ABC):
    """An observer's state while it follows one run of one search."""

    @abstractmethod
    def __call__(self, event: Event) -> None:
        """Handle an event. The search's view may already hold a few later ones."""

    @abstractmethod
    def close(self, models: Mapping[str, Any], X: Any) -> None:
        """Finish the run. `models` has the refitted models, and `X` a few rows of their input."""


class Observer(ABC):
    """A callback that holds only options, so that nested cross-validation can share it."""

    #: Whether it logs the search to MLflow, whose autologging must then stay out of the fits.
    replaces_autolog = False

    @abstractmethod
    def observe(self, record: Record, options: "Options") -> Observation:
        """Begin to follow a run. This must not fail, as the search has claimed its store."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that all entry points share. `SearchCV` documents each."""

    strategy: Any = "bayes"
    racing: Any = "auto"
    pruning: Any = "auto"
    n_iter: int | None = None
    max_fits: int | None = None
    max_steps: float | None = None
    max_time: float | None = None
    n_iter_no_change: int | None = None
    metric: Metric = None
    subject_to: Limits = None
    initial: Any = None
    store: str | os.PathLike[str] | None = None
    name: str | None = None
    resume: str = "check"
    n_jobs: int | None = None
    repeatable: bool | None = None
    on_result: Callable[[Any], Any] | None = None
    callbacks: Sequence[Callback | Observer] | None = None
    random_state: Any = None
    # The rest say how fits are run, so a Tuner has no use for them.
    backend: str | None = None
    worker_env: Sequence[Mapping[str, str]] | None = None
    fit_timeout: float | None = None
    error_score: float | str = math.nan
    on_interrupt: str = "return"
    verbose: int | None = None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """Return the options that are among the arguments of an entry point."""
        return cls(**{name: arguments[name] for name in cls.names() if name in arguments})

    def changed(self, **changes: Any) -> "Options":
        """Return a copy with other values. A seed that was drawn from a generator is kept."""
        seed = None if self.random_state is None else self.seed
        return replace(self, random_state=seed, **changes)

    def __post_init__(self) -> None:
        # Computing these properties checks the options that they come from.
        self._check_worker_env()
        _ = self.proposing_strategy, self.rule, self.pruner, self.n_workers, self.seed
        for name in ("n_iter", "max_fits", "n_iter_no_change"):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name))
        if self.max_steps is not None:
            checks.number("max_steps", self.max_steps, 1)
        if self.max_time is not None:
            checks.number("max_time, in seconds,", self.max_time, 0, ends="(]")
        if not isinstance(self.name, str | None):
            raise ValueError(f"name must be a string; got {self.name!r}.")
        checks.switch("repeatable", self.repeatable)
        checks.one_of("resume", self.resume, ["check", "trust", "new"])
        self._check_goal()
        self._check_callbacks()
        self._check_running()

    def goal(self, direction: str = "maximize") -> Goal:
        return Goal.of(direction, self.metric, self.subject_to)

    def _check_goal(self) -> None:
        strategy = self.proposing_strategy
        if self.goal().other_objectives and strategy.adaptive and not strategy.seeks_fronts:
            raise ValueError(
                f"{type(strategy).__name__} follows one score, and metric has several. Use "
                'strategy="bayes", "random", "space_filling" or "grid"; or keep one metric, and '
                "put limits on the others with subject_to."
            )

    def _check_callbacks(self) -> None:
        if self.on_result is not None and not callable(self.on_result):
            raise ValueError(
                f"on_result must be a function of the results; got {self.on_result!r}."
            )
        given = [] if self.callbacks is None else self.callbacks
        if not isinstance(given, Sequence) or not all(map(_is_callback, given)):
            raise ValueError(
                "callbacks must be a list of functions of an event, or of objects such as "
                f"fw.MLflow(), with the brackets; got {self.callbacks!r}."
            )

    def _check_worker_env(self) -> None:
        if (given := self.worker_env) is None:
            return
        if not (isinstance(given, list | tuple) and given and all(map(_is_environment, given))):
            raise ValueError(
                "worker_env must be a list with a dict of strings for each worker, such as "
                f'[{{"CUDA_VISIBLE_DEVICES": "0"}}]; got {_kinds(given)}.'
            )
        if self.n_jobs not in (None, len(given)):
            raise ValueError(
                f"worker_env has {len(given)} dicts, and n_jobs is {self.n_jobs!r}. Give one for "
                "each worker, or leave n_jobs out."
            )

    def _check_running(self) -> None:
        backend, error_score = self.backend, self.error_score
        if not (backend in (None, "dask") or (isinstance(backend, str) and ":" in backend)):
            raise ValueError(
                "backend must be None for local processes, 'dask' for the current client, or a "
                f"scheduler's address such as 'tcp://127.0.0.1:8786'; got {backend!r}."
            )
        if self.fit_timeout is not None:
            checks.number("fit_timeout, in seconds,", self.fit_timeout, 0, 1e6, ends="(]")
        is_nan = isinstance(error_score, float) and math.isnan(error_score)
        if error_score != "raise" and not is_nan:
            raise ValueError(
                f"error_score must be nan or 'raise'; got {error_score!r}. With a number, a "
                "candidate that crashes could win."
            )
        checks.one_of("on_interrupt", self.on_interrupt, ["raise", "return"])
        if self.verbose is not None and not isinstance(self.verbose, bool):
            checks.whole("verbose", self.verbose, 0)

    @cached_property
    def proposing_strategy(self) -> Strategy:
        return as_strategy(self.strategy)

    @cached_property
    def rule(self) -> Rule | None:
        return as_rule(self.racing, self.proposing_strategy.default_racing)

    @cached_property
    def pruner(self) -> Pruner | None:
        pruner = as_pruner(self.pruning)
        # A grid promises a full table, so it is pruned only by a rule that the user names.
        return None if self.pruning == "auto" and self.proposing_strategy.finite else pruner

    @cached_property
    def n_workers(self) -> int:
        if self.n_jobs is None:
            return len(self.worker_env or [{}])
        if self.n_jobs == 0:
            raise ValueError(
                "n_jobs cannot be 0. Give the number of workers, or -1 for every core."
            )
        count = checks.whole("n_jobs", self.n_jobs, -MAX_WORKERS, MAX_WORKERS)
        return count if count > 0 else max(joblib.cpu_count() + 1 + count, 1)

    @cached_property
    def seed(self) -> int:
        if self.random_state is None:
            return secrets.randbits(32)
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            return int.from_bytes(self.random_state.bytes(4))
        return checks.whole("random_state, unless None or a numpy generator,", self.random_state, 0)

    @property
    def is_repeatable(self) -> bool:
        if self.repeatable is None:
            reads_clock = self.max_time is not None or self.goal().times
            return self.random_state is not None and not reads_clock
        return bool(self.repeatable)

    def reads_scores(self, drops: bool) -> bool:
        """Return whether scores can change which fits are made, given whether any `drops` occur."""
        ends_by_results = self.n_iter_no_change or self.max_steps
        return bool(drops or self.proposing_strategy.adaptive or ends_by_results)

    @property
    def follows_cluster(self) -> bool:
        """Whether the number of workers is whatever a Dask cluster has at the time."""
        has_no_number = self.n_jobs is None or self.n_jobs < 0
        return self.backend is not None and has_no_number and self.worker_env is None

    @property
    def failure_terms(self) -> str:
        """The settings that decide what counts as a failed fit."""
        return f"{self.fit_timeout or math.inf:g} {self.error_score}"


def _is_callback(given: Any) -> bool:
    is_bare_class = isinstance(given, type) and issubclass(given, Observer)
    return isinstance(given, Observer) or (callable(given) and not is_bare_class)


def _is_environment(given: Any) -> bool:
    texts = [*given, *given.values()] if isinstance(given, Mapping) else [None]
    are_texts = all(isinstance(text, str) and "\0" not in text for text in texts)
    return are_texts and all(name and "=" not in name for name in given)


def _kinds(given: Any) -> str:
    """Describe a value by its types and dict keys only, because its strings may be secrets."""
    if isinstance(given, list | tuple):
        return f"[{', '.join(map(_kinds, given))}]"
    if isinstance(given, Mapping):
        return f"{{{', '.join(f'{key!r}: {_kinds(value)}' for key, value in given.items())}}}"
    return type(given).__name__
