"""Strategies propose the next candidate. They do no I/O, read no clock and know no estimator."""

from typing import Any

from foldwise import checks
from foldwise.strategies.adaptive_swarm import AdaptiveSwarm
from foldwise.strategies.anneal import Anneal
from foldwise.strategies.bayes.strategy import Bayes
from foldwise.strategies.discrete_anneal import DiscreteAnneal
from foldwise.strategies.grid import Grid, SequentialGrid
from foldwise.strategies.protocol import Proposal, Run, Strategy
from foldwise.strategies.sampling import Random, SpaceFilling
from foldwise.strategies.swarm import Swarm

STRATEGIES: dict[str, type[Strategy]] = {
    "bayes": Bayes,
    "anneal": Anneal,
    "discrete_anneal": DiscreteAnneal,
    "swarm": Swarm,
    "adaptive_swarm": AdaptiveSwarm,
    "grid": Grid,
    "sequential_grid": SequentialGrid,
    "random": Random,
    "space_filling": SpaceFilling,
}


def as_strategy(given: Any) -> Strategy:
    """Return the strategy for a `strategy=` argument, which is a name or an object."""
    if isinstance(given, Strategy):
        return given
    if isinstance(given, type):
        raise ValueError(f"strategy must be an object, not a class: write {given.__name__}().")
    return STRATEGIES[checks.one_of("strategy", given, STRATEGIES)]()
