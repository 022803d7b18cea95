"""Take results from another search of the same problem, whose space may differ."""

import math
from collections.abc import Iterator
from dataclasses import replace

from foldwise.core import events
from foldwise.core.baseline import ByFold
from foldwise.core.candidates import Candidate, Fit
from foldwise.core.levels import Levels, LevelScore
from foldwise.core.view import View
from foldwise.search.proposer import Proposer
from foldwise.space import Point

Key = tuple[str, ...]


def earlier_scores(sources: list[View], view: View, fit: Fit) -> list[LevelScore] | None:
    """Return the sources' scores for a fit, or None unless they have one for every level."""
    candidate, scores = view.candidates[fit.candidate], []
    for level in fit.levels:
        key = view.space.key(view.point_at(candidate, candidate.levels.index(level)))
        found = (_results_of(source, key).get(fit.fold) for source in sources)
        score = next((pair[1] for pair in found if pair and not pair[1].error), None)
        if score is None or not view.goal.covers(score):
            return None
        scores.append(replace(score, level=level))
    return scores


def baseline_results_for(setup: events.BaselineSet, source: View) -> list[events.BaselineScored]:
    """Return another search's baseline results, if they are at the levels of this search."""
    if source.baseline is None:
        return []
    theirs = source.baseline.setup.levels
    if not (setup.levels.parameter or theirs.parameter):
        # A champion does not stop early where another baseline does.
        found = source.baseline_scores().items()
        scores = [(fold, s) for fold, s in found if bool(s.rounds) == setup.levels.stops_early]
        return [events.BaselineScored(fold, s, math.nan, reused=True) for fold, s in scores]
    results = source.baseline.results.values() if theirs == setup.levels else ()
    return [replace(result, fit_time=math.nan, reused=True) for result in results]


def contradicts(view: View, source: View) -> bool:
    """Return whether two searches have different scores for the same point on the same fold."""
    for candidate in view.candidates:
        point = source.space.locate_same(view.space.params(candidate.point))
        theirs = _results_of(source, source.space.key(point)) if point else {}
        own = _results_of(view, view.space.key(candidate.point))
        for fold in own.keys() & theirs.keys():
            first, second = own[fold][1], theirs[fold][1]
            for name in () if first.error else view.goal.repeatable_metrics(first):
                values = first.metrics[name], second.metrics.get(name, math.nan)
                if all(map(math.isfinite, values)) and not math.isclose(*values, rel_tol=1e-6):
                    return True
    return False


def holds_all_of(view: View, source: View) -> bool:
    """Return whether a search has every result of another, which then need not be read."""
    for candidate in source.candidates:
        for level in candidate.shown_levels(source.goal)[0]:
            folds = _lasting(candidate.scores_at(level)).keys()
            if not (folds or candidate.pruned_fit):
                continue
            point = view.space.locate_same(source.space.params(source.point_at(candidate, level)))
            if not (point and view.find(point)):
                return False
            if not folds <= view.results_at(view.space.key(point)).keys():
                return False
    return True


def _results_of(source: View, key: Key) -> ByFold:
    return _lasting(source.results_at(key))


def _lasting(results: ByFold) -> ByFold:
    """Return the results without the failures from outside, which are to be retried."""
    return {fold: pair for fold, pair in results.items() if not pair[0].failed_from_outside}


class Importer:
    """Copies into a view the results that are new to it."""

    def __init__(self, view: View, proposer: Proposer) -> None:
        self._view, self._proposer = view, proposer
        #: The points that have results and lie outside the view's space.
        self.outside: set[Key] = set()
        #: Maps a point's key here to its key in the present source. They differ where 2 became 2.0.
        self._source_keys: dict[Key, Key] = {}

    def copy_from(self, source: View, with_failures: bool) -> None:
        self._source_keys.clear()
        # What the source had imported itself comes first and in the same order, so that a store
        # can share that part of the two logs.
        imported = [c for c in source.candidates if c.batch == 0]
        own = sorted((c for c in source.candidates if c.batch), key=lambda c: c.order(-1))
        for old in (c for c in imported + own if c.pruned_fit is None):
            usable = dict(self._usable_levels(source, old, with_failures))
            # Levels that were scored on the same folds stay the levels of one candidate.
            groups: dict[frozenset[int], dict[int, Point]] = {}
            for level, point in usable.items():
                if self._view.find(point) is None:
                    groups.setdefault(frozenset(_lasting(old.scores_at(level))), {})[level] = point
            for group in groups.values():
                self._add(old, group)
            found = (self._view.find(point) for point in usable.values())
            for new in {candidate.id: candidate for candidate in found if candidate}.values():
                if new.status == "dropped" and new.pruned_fit is None:
                    self._copy_results(source, old, new)

    def copy_pruned(self, source: View) -> None:
        view = self._view
        # If the limits changed, a pruned candidate may have lost to a model that they rule out.
        ids = source.ranking.pruned if source.goal.limits == view.goal.limits else ()
        for old in (source.candidates[id] for id in sorted(ids)):
            point, fit = view.space.locate_same(source.space.params(old.point)), old.pruned_fit
            if point is None or view.find(point) or fit is None:
                continue
            assert isinstance(fit.result, events.Pruned)
            self._add(old, {0: point})
            task, id = len(view.fits), len(view.candidates) - 1
            view.apply(events.Issued(task, id, fit.fold))
            view.apply(replace(fit.result, task=task, candidate=id, reused=True))
            view.apply(events.Used(task))

    def _usable_levels(
        self, source: View, old: Candidate, with_failures: bool
    ) -> Iterator[tuple[int, Point]]:
        for level in old.shown_levels(source.goal)[0]:
            scores = [score for _, score in _lasting(old.scores_at(level)).values()]
            # A new limit may be on a metric that was not recorded.
            is_usable = all(map(self._view.goal.covers, scores))
            is_usable &= with_failures or not any(score.error for score in scores)
            if old.scores_at(level) and is_usable:
                old_point = source.point_at(old, level)
                if point := self._view.space.locate_same(source.space.params(old_point)):
                    self._source_keys[self._view.space.key(point)] = source.space.key(old_point)
                    yield level, point
                else:
                    self.outside.add(source.space.key(old_point))

    def _add(self, old: Candidate, points: dict[int, Point]) -> None:
        view, top = self._view, points[max(points)]
        values = tuple(old.levels.values[level] for level in points)
        levels = old.levels.copied(values, view.space, top, self._proposer.is_on_grid(top))
        if len(points) > 1 and not self._differ_in_size_alone(list(points.values()), levels):
            # The new space puts these sizes in different families, so each becomes a candidate.
            for level, point in points.items():
                self._add(old, {level: point})
            return
        id, params = len(view.candidates), view.space.params(top)
        positions = self._proposer.positions(top, levels)
        view.apply(events.Proposed(id, top, params, "initial", 0, 0, 0, levels, positions))
        view.apply(events.Dropped(id))

    def _differ_in_size_alone(self, points: list[Point], levels: Levels) -> bool:
        pairs = zip(points, levels.values, strict=True)
        return all(levels.point_at(self._view.space, points[-1], v) == p for p, v in pairs)

    def _copy_results(self, source: View, old: Candidate, new: Candidate) -> None:
        view, n_before = self._view, len(new.fits)
        results = {}
        for i, level in enumerate(new.levels.values):
            key = view.space.key(view.point_at(new, i))
            results[level] = _results_of(source, self._source_keys.get(key, key))
        for fold in results[new.live_levels[-1]]:
            levels = new.live_levels
            if fold in new.folds or not levels or any(fold not in results[v] for v in levels):
                continue
            scores = [replace(results[level][fold][1], level=level) for level in levels]
            if view.goal.limits:
                if not all(map(view.goal.covers, scores)):
                    continue
                scores = [view.goal.checked(score, any_metric=True) for score in scores]
            task, fit_time = len(view.fits), results[levels[-1]][fold][0].fit_time
            view.apply(events.Issued(task, new.id, fold, levels))
            view.apply(events.result_of(task, new.id, fold, scores, fit_time, reused=True))
            view.apply(events.Used(task))
        # A candidate that was dropped under other limits may be the best under these.
        is_undecided = old.status == "pending" or source.goal.limits != view.goal.limits
        has_outside_failure = any(fit.failed_from_outside for fit in old.fits)
        if finished := view.finished_event(new):
            view.apply(finished)
        elif (is_undecided and len(new.fits) > n_before) or has_outside_failure:
            # No rule of this search dropped it, so its race goes on here.
            view.apply(events.Reopened(new.id, 0, max(len(new.folds), self._proposer.first_folds)))
