"""Look in a store for a search to resume, for scores to reuse, or for scores to use as guides."""

from dataclasses import dataclass, field

from foldwise.core import events
from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.resume import trust
from foldwise.search.resume.evidence import Evidence
from foldwise.search.warm_start.reuse import contradicts
from foldwise.space import Space
from foldwise.store import Header, Store


@dataclass
class Found:
    #: The search to resume, which has been claimed.
    own: Record | None = None
    #: The other searches of the same problem.
    others: list[Record] = field(default_factory=list)
    #: If neither was found: the last search of this name, and how it differs.
    changed: Record | None = None
    difference: str = ""


@dataclass
class Finder:
    store: Store
    problem: Problem
    space: Space
    options: Options
    plan: Plan
    #: The fingerprint of this space, strategy and racing rule.
    setup: str
    evidence: Evidence | None

    def matches(self) -> list[Header]:
        """Return the searches that pass `trust.may_be_same`, the likeliest first."""
        if self.options.resume == "new":
            return []
        headers = [header for header in self._named() if self._passes_filter(header)]
        exact = [header for header in headers if self.problem.has_fingerprint_of(header.problem)]
        if self.options.resume == "trust":
            earlier = [header for header in headers if header not in exact[:1]]
            if exact and not (earlier and self._is_false_start(exact[0], earlier[0])):
                return exact
            return earlier
        return sorted(headers, key=lambda header: header not in exact)

    def _named(self) -> list[Header]:
        return [header for header in self.store.headers() if header.name == self.options.name]

    def _passes_filter(self, header: Header) -> bool:
        # A new seed draws new splits from a splitter that has no seed of its own.
        if header.problem.splits != self.problem.splits and not self._has_seed_of(header):
            return False
        return trust.may_be_same(self.problem, header.problem, self.options, self.plan)

    def _has_seed_of(self, header: Header) -> bool:
        return self.options.random_state is None or header.seed == self.options.seed

    def _is_false_start(self, header: Header, earlier: Header) -> bool:
        """Return whether a search began with the warning about resume="trust", and was stopped.

        If its scores already contradict the earlier search, the user cannot mean to trust that one.
        """
        if not header.after_change:
            return False
        view = self.store.read(header).view
        broken_off = view.stop_reason in (None, "interrupted", "failed")
        return broken_off and not contradicts(view, self.store.read(earlier).view)

    def _has_no_score(self, lineage: list[Header]) -> bool:
        """Return whether a lineage began after a change of the problem, and has no score yet."""
        if not lineage[-1].after_change:
            return False
        logs = (self.store.read(header).view.log for header in lineage)
        return not any(isinstance(event, events.Scored) for log in logs for event in log)

    def _is_own(self, header: Header) -> bool:
        return header.setup == self.setup and self._has_seed_of(header)

    def find(self) -> tuple[Found, list[int]]:
        """Return what the store holds, and the ids of the searches that were considered.

        The file is not locked while fits are being repeated.
        """
        with self.store.transaction():
            headers = self.matches()
            groups = trust.by_lineage(headers)
            if self.options.resume == "check" and len(groups) > 1:
                groups.sort(key=lambda g: (self._has_no_score(g), not any(map(self._is_own, g))))
        found = Found()
        for group in groups[: trust.MOST_CHECKED]:
            own, records = self._read(group)
            verdict = trust.judge(records, own, self.problem, self.evidence)
            if verdict.passed:
                others = [record for record in records if record is not own]
                return Found(own, others), [header.id for header in headers]
            with self.store.transaction():
                self.store.release()
            if verdict.difference and found.changed is None:
                found = Found(changed=records[0], difference=verdict.difference)
        if not groups and self.options.resume != "new":
            found = self._last_of_this_name()
        return found, [header.id for header in headers]

    def _read(self, lineage: list[Header]) -> tuple[Record | None, list[Record]]:
        """Return the search to resume, if any, and all the lineage's searches on its splits."""
        own = next(filter(self._is_own, lineage), None)
        if own is not None:
            self.store.wait_and_claim(own.id)
        with self.store.transaction():
            # Whoever held the search before may have changed it.
            current = {header.id: header for header in self.store.headers()}
            first = own or lineage[0]
            alike = [current[h.id] for h in lineage if h.problem.splits == first.problem.splits]
            others = [h for h in self.store.not_superseded(alike) if not own or h.id != own.id]
            # A job queue gets the other searches' results as they are told, so none is read here.
            records = [] if own and self.plan.is_queue else list(map(self.store.read, others))
            record = self.store.read_claimed(current[own.id], self.space) if own else None
        return record, [record, *records] if record else records

    def _last_of_this_name(self) -> Found:
        with self.store.transaction():
            if not (named := self._named()):
                return Found()
            difference = trust.what_changed(named[0].problem, self.problem, self.options)
            return Found(changed=self.store.read(named[0]), difference=difference)
