"""The search that has opened a store, and how it knows its own among those of 0.1 and 0.2."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from foldwise.core.problem import Problem
from foldwise.fingerprint import fingerprint
from foldwise.space import Space
from foldwise.store.codec import Header


@dataclass
class Present:
    space: Space
    problem: Problem
    #: Gives what the problem's fingerprint was made from.
    identity: Callable[[], Sequence[Any]]
    #: Its space, strategy and rules, as the objects that identify them.
    settings: Sequence[Any]
    #: Whether it opens the store for each job, and so must not read more than the job needs.
    is_queue: bool

    @cached_property
    def setup(self) -> str:
        return fingerprint(*self.settings)

    @cached_property
    def _old_fingerprints(self) -> tuple[str, str]:
        """Formats 1 and 2 took bytecode as it is."""
        identity, setup = (
            fingerprint(*p, raw_bytecode=True) for p in (self.identity(), self.settings)
        )
        return identity, setup

    def recognised(self, header: Header) -> Header:
        """A search of format 1 or 2 gets today's fingerprints wherever its old ones agree."""
        if not header.has_old_fingerprints:
            return header
        (identity, setup), stored = self._old_fingerprints, header.problem
        if identity in stored.fingerprints:
            stored = replace(
                stored, fingerprints=(*stored.fingerprints, *self.problem.fingerprints)
            )
        return replace(
            header, problem=stored, setup=self.setup if header.setup == setup else header.setup
        )
