"""Hyperparameter search that works one candidate on one fold at a time."""

from foldwise.analysis.bootstrap import CorrectedScore
from foldwise.analysis.champion import keep_unless_beaten
from foldwise.analysis.selection import select_one_std_err, select_pct_loss
from foldwise.callbacks.live_report import LiveReport
from foldwise.callbacks.mlflow import MLflow
from foldwise.core import events
from foldwise.core.task import Task
from foldwise.errors import FoldwiseWarning, NoWinnerError, Pruned, SearchError, StoreError, Waiting
from foldwise.estimator import SearchCV, default_space
from foldwise.function.command import Command
from foldwise.function.minimize import maximize, minimize
from foldwise.function.trial import Trial
from foldwise.function.tuner import Tuner
from foldwise.loading import load
from foldwise.models import Adapter, register_adapter
from foldwise.results import Results
from foldwise.schedulers.pruners import ASHA, Median
from foldwise.schedulers.rules import Anova, Paired, WinLoss
from foldwise.space import Choice, Int, Ordinal, Real, Space
from foldwise.strategies import (
    AdaptiveSwarm,
    Anneal,
    Bayes,
    DiscreteAnneal,
    Grid,
    Proposal,
    Random,
    SequentialGrid,
    SpaceFilling,
    Strategy,
    Swarm,
)
from foldwise.surrogate.acquisition import (
    ConfidenceBound,
    ExpectedImprovement,
    ExponentialDecay,
    ProbabilityOfImprovement,
)

__version__ = "0.4.0"

__all__ = [
    "ASHA",
    "Adapter",
    "AdaptiveSwarm",
    "Anneal",
    "Anova",
    "Bayes",
    "Choice",
    "Command",
    "ConfidenceBound",
    "CorrectedScore",
    "DiscreteAnneal",
    "ExpectedImprovement",
    "ExponentialDecay",
    "FoldwiseWarning",
    "Grid",
    "Int",
    "LiveReport",
    "MLflow",
    "Median",
    "NoWinnerError",
    "Ordinal",
    "Paired",
    "ProbabilityOfImprovement",
    "Proposal",
    "Pruned",
    "Random",
    "Real",
    "Results",
    "SearchCV",
    "SearchError",
    "SequentialGrid",
    "Space",
    "SpaceFilling",
    "StoreError",
    "Strategy",
    "Swarm",
    "Task",
    "Trial",
    "Tuner",
    "Waiting",
    "WinLoss",
    "default_space",
    "events",
    "keep_unless_beaten",
    "load",
    "maximize",
    "minimize",
    "register_adapter",
    "select_one_std_err",
    "select_pct_loss",
]
