"""Which earlier searches are of this very problem, so that their scores count.

Fingerprints are a first filter, and then a repeated fit decides. The scores of a search that
fails either test can only guide.
"""

from dataclasses import dataclass

from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.fingerprint.naming import changed_parts
from foldwise.search.evidence import Evidence, has_few_values
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.store import Header

#: One name may have been used for many problems that look alike. Each costs a fit to rule out.
MOST_CHECKED = 5
_MOST_NAMED = 5


@dataclass(frozen=True)
class Verdict:
    passed: bool
    #: What differed, if a check has failed. Empty if there was no score to check.
    difference: str = ""


def may_be_same(
    problem: Problem, stored: Problem, options: Options, plan: Plan, can_check: bool
) -> bool:
    """The first filter. A store of format 1 or 2 has fingerprints that may no longer compare."""
    if not problem.is_comparable(stored):
        return False
    if problem.has_fingerprint_of(stored):
        return True
    is_tuners = any(f.startswith("tuner:") for f in (*stored.fingerprints, *problem.fingerprints))
    if is_tuners:
        return False
    if stored.parts is None:
        return can_check or options.resume == "trust"
    # Not even trust gives one outer fold of a nested cross-validation the scores of another.
    return options.resume == "trust" and plan.may_guide(stored)


def by_lineage(headers: list[Header]) -> list[list[Header]]:
    lineages: dict[str, list[Header]] = {}
    for header in headers:
        lineages.setdefault(header.lineage, []).append(header)
    return list(lineages.values())


def judge(
    records: list[Record], resumed: Record | None, problem: Problem, evidence: Evidence | None
) -> Verdict:
    """Check searches that have shared their scores, of which one may be about to be resumed."""
    if evidence is None:
        return Verdict(True)
    fits = evidence.fits_to_check([resumed] if resumed else []) or evidence.fits_to_check(records)
    if not fits:
        # A search with no score has none that could be wrong, and none to give to another.
        return Verdict(resumed is not None)
    first = fits[0].record
    # Where a repeated score is the only evidence, it must not be one that chance could repeat.
    is_weak = not problem.has_fingerprint_of(first.problem) and has_few_values(first)
    for fit in fits[: 3 if is_weak else 1]:
        if difference := evidence.difference(fit):
            return Verdict(False, difference + _upgrades(first.problem, problem))
    return Verdict(True)


def what_changed(stored: Problem, problem: Problem) -> str:
    """Why a search did not pass the first filter, in words."""
    changes = changed_parts(stored.parts or {}, problem.parts or {}) if stored.parts else []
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
