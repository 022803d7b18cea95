"""Find the earlier searches of this very problem: one to resume, and others whose scores count.

Fingerprints and the files that fits have read are a first filter, and then repeated fits decide.
The scores of a search that fails either test may suggest points to try, but cannot win.
"""

from dataclasses import dataclass, field

from foldwise.core import events
from foldwise.core.record import Problem, Record
from foldwise.fingerprint.files import current_stamps
from foldwise.fingerprint.naming import changed_parts
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.resume.evidence import Evidence, fits_to_check
from foldwise.search.warm_start.reuse import contradicts
from foldwise.space import Space
from foldwise.store import Header, Store

#: One name may have been used for many problems that look alike. Each costs a fit to rule out.
MOST_CHECKED = 5
_MOST_NAMED = 5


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
        """Return the searches that pass `may_be_same`, the likeliest first."""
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
        return may_be_same(self.problem, header.problem, self.options, self.plan)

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
            groups = by_lineage(headers)
            if self.options.resume == "check" and len(groups) > 1:
                groups.sort(key=lambda g: (self._has_no_score(g), not any(map(self._is_own, g))))
        found = Found()
        for group in groups[:MOST_CHECKED]:
            own, records = self._read(group)
            verdict = judge(records, own, self.problem, self.evidence)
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
            difference = what_changed(named[0].problem, self.problem, self.options)
            return Found(changed=self.store.read(named[0]), difference=difference)


@dataclass(frozen=True)
class Verdict:
    passed: bool
    #: What differed, if a check has failed. Empty if there was no score to check.
    difference: str = ""


def may_be_same(problem: Problem, stored: Problem, options: Options, plan: Plan) -> bool:
    """Return whether a stored problem passes the first filter, which needs no fit."""
    if not problem.is_comparable(stored):
        return False
    if options.resume != "trust":
        if not problem.has_fingerprint_of(stored) or changed_files(stored, options):
            return False
        return problem.splits == stored.splits or plan.has_random_splits()
    if problem.has_fingerprint_of(stored):
        return True
    return not plan.is_queue and may_trust(stored, plan)


def may_trust(stored: Problem, plan: Plan) -> bool:
    """Return whether `resume="trust"` may apply. It never mixes the outer folds of a nested CV."""
    is_tuners = any(f.startswith("tuner:") for f in stored.fingerprints)
    return not is_tuners and (not stored.parts or plan.may_guide(stored))


def changed_files(stored: Problem, options: Options) -> list[str]:
    """Return the files that changed. With a cluster, a missing one may be on the workers' disks."""
    now = current_stamps(stored.files)
    return [
        path
        for path, stamp in stored.files.items()
        if now[path] != stamp and not (now[path] is None and options.backend)
    ]


def by_lineage(headers: list[Header]) -> list[list[Header]]:
    lineages: dict[str, list[Header]] = {}
    for header in headers:
        lineages.setdefault(header.lineage, []).append(header)
    return list(lineages.values())


def judge(
    records: list[Record], resumed: Record | None, problem: Problem, evidence: Evidence | None
) -> Verdict:
    """Check the scores of one lineage by repeating fits. `resumed` is its search to resume."""
    if evidence is None:
        return Verdict(True)
    fits = fits_to_check(records, evidence.space, problem.goal)
    if not fits:
        # A search without scores is safe to resume, but has nothing to give to another search.
        return Verdict(resumed is not None)
    for fit in fits:
        if difference := evidence.difference(fit):
            return Verdict(False, difference + _upgrades(fit.record.problem, problem))
        # A noisy fit takes several repeats, which use up the check's budget.
        if evidence.has_met_noise:
            break
    return Verdict(True)


def what_changed(stored: Problem, problem: Problem, options: Options) -> str:
    """Describe why a search did not pass the first filter."""
    changes = changed_parts(stored.parts, problem.parts) if stored.parts and problem.parts else []
    files = (f"the file {path}" for path in changed_files(stored, options))
    changes = list(dict.fromkeys([*changes, *files]))
    if stored.goal.direction != problem.goal.direction:
        changes.append("the direction")
    if stored.goal.metric != problem.goal.metric:
        changes.append("the metric")
    elif stored.goal.other_objectives != problem.goal.other_objectives:
        changes.append("the objectives")
    elif stored.goal.times != problem.goal.times:
        changes.append("the times that are measured")
    if stored.n_folds != problem.n_folds:
        changes.append("the number of folds")
    elif stored.splits != problem.splits and not changes:
        changes.append("the splits")
    if len(changes) > _MOST_NAMED:
        changes[_MOST_NAMED:] = [f"{len(changes) - _MOST_NAMED} more"]
    if len(changes) > 1:
        return f"{', '.join(changes[:-1])} and {changes[-1]} changed"
    return f"{changes[0] if changes else 'its code or data'} changed"


def _upgrades(stored: Problem, problem: Problem) -> str:
    old, new = (each.provenance.get("versions", {}) for each in (stored, problem))
    differing = [name for name in new if name in old and old[name] != new[name]]
    changed = [f"{name} {old[name]} is now {new[name]}" for name in differing]
    return f" ({'; '.join(changed[:_MOST_NAMED])})" if changed else ""
