"""Take results from another search of the same problem, whose space may differ."""

from foldwise.history import Candidate, History, Outcome
from foldwise.space import Point, Space


def import_results(history: History, source: History, with_failures: bool) -> set[tuple[str, ...]]:
    """Copy the results that are new here, and return the keys of candidates outside the space."""
    history.metric = history.metric or source.metric
    outside = set()
    for old in sorted(source.candidates, key=lambda candidate: candidate.order):
        told = [fit for fit in old.fits.values() if fit.arrival]
        failed = any(old.outcome(fit).error for fit in told)
        if not told or (failed and not with_failures):
            continue
        point = history.space.locate(source.space.params(old.point))
        if point is None:
            outside.add(source.space.key(old.point))
            continue
        id = len(history.candidates)
        new = history.find(point) or history.add(
            Candidate(id, point, "initial", 0, id, status="dropped")
        )
        missing = [fit for fit in told if fit.fold not in new.fits]
        if new.status != "dropped" or not missing:
            continue
        for fit in missing:
            copied = history.issue(fit.fold, [new.id])
            history.tell(copied, [old.outcome(fit)], fit.fit_time)
            if history.n_absorbed == copied.id:
                history.absorb()
        if any(old.outcome(fit).error for fit in missing):
            history.update(new, status="failed")
        elif len(new.fits) == history.n_folds:
            history.update(new, status="complete")
        elif old.status == "pending" and old.host == old.id:
            # No rule dropped it: its search was cut short, so its race goes on here.
            history.update(new, status="pending", host=new.id, heat=0, quota=len(new.fits))
    return outside


def recall(sources: list[History], space: Space, point: Point, fold: int) -> Outcome | None:
    """A point's score on a fold, if one of the sources has it."""
    for source in sources:
        candidate = source.find_key(space.key(point))
        fit = candidate.fits.get(fold) if candidate else None
        if candidate and fit and fit.arrival and not candidate.outcome(fit).error:
            return candidate.outcome(fit)
    return None
