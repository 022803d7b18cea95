"""The record of a search: all the data that is needed to show, save and resume it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldwise.core.problem import Problem
from foldwise.core.view import View


@dataclass(frozen=True)
class StrategyInfo:
    """A description of a strategy, for readers of the results."""

    #: The name of its class, and those of its options that are numbers.
    name: str
    numbers: dict[str, float]
    #: Its `repr`, with secrets redacted.
    text: str


@dataclass
class Checkpoint:
    """The state that a search needs, beside its log, to resume exactly. No result depends on it.

    It is JSON data whose size does not grow with the log, and is saved with every result.
    """

    seed: int
    #: The time limit and error handling under which fits have failed.
    failure_terms: str = ""
    #: The strategy's own state, and the counter that its random numbers come from.
    strategy_state: dict[str, Any] = field(default_factory=dict)
    step: int = 0
    #: Proposals that have yet to become candidates, oldest first.
    queue: list[dict[str, Any]] = field(default_factory=list)
    #: Why the strategy has no more to propose.
    ended: str | None = None
    #: The latest batch, and its size while it still takes candidates; 0 once it is closed.
    batch: int = 0
    open_batch_size: int = 0
    #: True when nothing can be issued until one more result has been used.
    blocked: bool = False
    seconds: float = 0.0
    #: For a job queue, the number of the last result in the store's table `told` that was applied.
    n_told: int = 0
    #: When it was last saved, in seconds since the epoch.
    saved_at: float | None = None


@dataclass
class Record:
    name: str | None
    problem: Problem
    #: A fingerprint of the space, strategy and racing rule.
    setup: str
    strategy: StrategyInfo
    view: View
    checkpoint: Checkpoint
    #: Searches that have shared their scores have the same lineage.
    lineage: str
    #: Its number in its store, counted from 1.
    id: int | None = None
    #: Whether it began because the problem had changed since a stored search of its name.
    after_change: bool = False
    #: Its store, or else the store of its first results. Trial folders are looked for beside it.
    store: Path | None = None
