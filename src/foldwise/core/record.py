"""A search as data: its problem, its view and its checkpoint.

Models and functions are recorded by name alone, since their settings may hold passwords or keys.
"""

import platform
import sys
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from foldwise.core.blobs import Blob, Splits
from foldwise.core.events import Started
from foldwise.core.goal import Goal
from foldwise.core.view import View
from foldwise.fingerprint.files import EDITED
from foldwise.fingerprint.packages import installed


@dataclass(frozen=True)
class Problem:
    #: Fingerprints of the code, data and metric. An objective that changes its own variables has
    #: one fingerprint before a run and another after it, and either identifies it.
    fingerprints: tuple[str, ...]
    goal: Goal
    n_folds: int
    #: A fingerprint of the splitter, and the splits that it gave.
    splitter: str = ""
    splits: Splits | None = None
    #: The labels, groups and weights, if predictions are saved.
    truth: Blob | None = None
    #: A fingerprint for each named piece of the problem. Only a stored search has them.
    parts: dict[str, str] = field(default_factory=dict)
    #: Facts for a reader: the model or function, the table's size, the splitter and the versions.
    provenance: dict[str, Any] = field(default_factory=dict)
    #: The hashes of some rows, which tell whether a later table still has them.
    row_sample: tuple[int, ...] = ()
    #: The hashes of some columns, which tell whether a later table has the same rows.
    column_sample: tuple[int, ...] = ()
    #: By path, a stamp of each file that its fits have read.
    files: dict[str, str] = field(default_factory=dict)

    def with_files(self, stamps: Mapping[str, str | None]) -> "Problem":
        """Return a copy with these stamps. None removes a stamp, and a changed one is `EDITED`."""
        files = dict(self.files)
        for path, stamp in stamps.items():
            old = files.pop(path, None)
            if stamp is not None:
                is_same_kind = old is not None and old.split(":")[0] == stamp.split(":")[0]
                files[path] = EDITED if is_same_kind and old != stamp else old or stamp
        return replace(self, files=files)

    def has_fingerprint_of(self, other: "Problem") -> bool:
        return not set(self.fingerprints).isdisjoint(other.fingerprints)

    def is_comparable(self, other: "Problem") -> bool:
        """Return whether the other's scores could be used here, if its splits were adopted."""
        return (
            self.goal.shares_scores_with(other.goal)
            and self.n_folds == other.n_folds
            and (self.truth is None) == (other.truth is None)
            and (self.splits == other.splits or self._could_have_drawn(other))
        )

    def _could_have_drawn(self, other: "Problem") -> bool:
        """Return whether this splitter, on these rows, could give the other's splits by chance."""
        if self.splitter != other.splitter or not (self.splits and other.splits):
            return False
        same_count = other.provenance.get("n_rows") == self.provenance.get("n_rows")
        return same_count or self.has_fingerprint_of(other)


def versions() -> dict[str, str]:
    """Return the versions of Python and of each imported package that states one."""
    found = {"python": platform.python_version()}
    packages = {name for name in list(sys.modules) if "." not in name and not name.startswith("_")}
    for name in sorted(packages - sys.stdlib_module_names):
        version = getattr(sys.modules.get(name), "__dict__", {}).get("__version__")
        if isinstance(version, str) and (name == "foldwise" or installed(name)):
            found[name] = version
    return found


def name_of(value: Any) -> str:
    """Return the name of a function or of an object's class, with the steps of a pipeline."""
    if isinstance(steps := getattr(value, "steps", None), list) and hasattr(value, "named_steps"):
        return f"{type(value).__name__}({', '.join(name_of(step) for _, step in steps)})"
    if isinstance(value, str):
        return value
    return str(getattr(value, "__name__", type(value).__name__))


@dataclass(frozen=True)
class StrategyInfo:
    """A description of a strategy, for readers of the results."""

    #: The name of its class, and those of its options that are numbers or None.
    name: str
    numbers: dict[str, float | None]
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
    #: The points that the user listed in `initial`, with None for each param not named.
    given: list[Any] = field(default_factory=list)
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

    def key(self) -> str:
        """Return a key that a stored search keeps when resumed or moved. Others get a new one."""
        if self.id is None:
            return uuid.uuid4().hex
        starts = [e for e in self.view.log if isinstance(e, Started) and e.new_budget]
        identity = self.lineage, self.id, starts[-1].time if starts else None
        return uuid.uuid5(uuid.NAMESPACE_OID, repr(identity)).hex
