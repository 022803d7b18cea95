"""Decide which earlier searches are of the same problem, so that their scores count.

Fingerprints and the files that fits have read are a first filter, and then repeated fits decide.
The scores of a search that fails either test may suggest points to try, but cannot win.
"""

from dataclasses import dataclass

from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.fingerprint.files import current_stamps
from foldwise.fingerprint.naming import changed_parts
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.resume.evidence import Evidence
from foldwise.search.resume.stored_fits import fits_to_check
from foldwise.store import Header

#: One name may have been used for many problems that look alike. Each costs a fit to rule out.
MOST_CHECKED = 5
_MOST_NAMED = 5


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
