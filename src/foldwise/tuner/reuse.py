"""Take results from another search of the same problem, whose space may differ."""

from foldwise.history import Candidate, History, Outcome
from foldwise.space import Point, Space


def import_results(history: History, source: History, with_failures: bool) -> set[tuple[str, ...]]:
    """Copy the candidates that are new here, and return the keys of those outside the space."""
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
        elif history.find(point) is None:
            id = len(history.candidates)
            new = history.add(Candidate(id, point, "initial", 0, id))
            for fit in told:
                copied = history.issue(fit.fold, [id])
                history.tell(copied, [old.outcome(fit)], fit.fit_time)
                if history.n_absorbed == copied.id:
                    history.absorb()
            whole = len(told) == history.n_folds
            history.update(new, status="failed" if failed else "complete" if whole else "dropped")
    return outside


def recall(sources: list[History], space: Space, point: Point, fold: int) -> Outcome | None:
    """A point's score on a fold, if one of the sources has it."""
    for source in sources:
        candidate = source.find_key(space.key(point))
        fit = candidate.fits.get(fold) if candidate else None
        if candidate and fit and fit.arrival and not candidate.outcome(fit).error:
            return candidate.outcome(fit)
    return None
