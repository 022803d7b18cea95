"""The few sentences that say what a search found."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from foldwise.analysis import fronts
from foldwise.analysis.comparison import comparisons, rounded_like_winner
from foldwise.analysis.families import family_table
from foldwise.analysis.hints import hints
from foldwise.analysis.rows import Row
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import curves_of
from foldwise.analysis.ties import tied
from foldwise.core import events
from foldwise.space import values as plain
from foldwise.text import count, first_line, printable, with_error

#: Each follows "After 12 candidates in 24 fits,".
_STOP_REASONS = {
    None: "it is still running, or was killed.",
    "max_steps": "it stopped at max_steps, which had no room for another whole run.",
    "converged": "it converged: more search in this space is unlikely to help.",
    "exhausted": "the space is exhausted: the strategy has nothing left to try.",
    "stalled": "it stalled: the strategy could find no new candidate that is allowed.",
    "on_result": "it stopped because on_result asked it to.",
    "interrupted": "it was interrupted, or its Tuner was closed.",
    "failed": "it gave up, because every candidate failed.",
}
_BUDGETS = ("n_iter", "max_fits", "max_steps", "max_time", "n_iter_no_change", "on_result")
_MOST_CAUSES = _MOST_FAMILIES = 5


@dataclass
class Summary:
    """Plain text, which each kind of display lays out in its own way."""

    name: str | None
    headline: str = "No candidate has a score on every fold."
    params: dict[str, str] = field(default_factory=dict)
    #: Sentences on the limits, on other models, on how the winner was chosen, and on the search.
    limits: list[str] = field(default_factory=list)
    comparison: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    effort: list[str] = field(default_factory=list)
    #: Sentences on the score's uncertainty, for which only a page has room.
    certainty: list[str] = field(default_factory=list)
    #: For some members of a front: its means and its params.
    front: list[tuple[str, str]] = field(default_factory=list)
    #: For each member of a blend: its candidate, its weight and its params.
    members: list[tuple[int, float, str]] = field(default_factory=list)
    #: Sentences about the blend.
    blend: list[str] = field(default_factory=list)
    #: A count and an example for each cause.
    failures: list[tuple[int, str]] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.headline}" if self.name else self.headline]
        lines += [f"  {name} = {value}" for name, value in self.params.items()]
        if self.front and self.params:
            lines.append("Along the front:")
        lines += [f"  {means} | {params}" for means, params in self.front]
        lines += [*self.limits, *self.comparison, *self.facts, *self.blend]
        if self.members:
            shares = ", ".join(f"{weight:.0%} of candidate {i}" for i, weight, _ in self.members)
            lines.append(f"It is {shares}; blend() has their params.")
        lines += self.effort
        lines += [f"{count:,} failed: {cause}" for count, cause in self.failures]
        lines += [f"Hint: {hint}" for hint in self.hints]
        return "\n".join(map(printable, lines))


def summarise(snapshot: Snapshot, name: str | None, n_fits: int) -> Summary:
    stop = snapshot.stop_reason
    summary = Summary(name, comparison=comparisons(snapshot), failures=_failures(snapshot))
    if snapshot.goal.other_objectives and snapshot.front:
        _add_front(summary, snapshot)
    elif snapshot.winner is not None:
        _add_winner(summary, snapshot, snapshot.winner)
    elif (snapshot.is_preview & (snapshot.status == "complete")).any():
        summary.headline = "So far, only previews of forests have a score on every fold."
    elif miss := fronts.nearest_miss(snapshot):
        summary.headline, summary.limits = fronts.no_feasible_candidate(snapshot.goal), [miss]
    if snapshot.winner is not None:
        row = snapshot.rows[snapshot.winner]
        summary.params = {name: plain.label(value) for name, value in row.shown.items()}
    n_candidates = _statuses(row for row in snapshot.rows if row.is_in_space).total()
    ending = _STOP_REASONS.get(stop, f"it stopped at {stop}.")
    effort = f"After {count(n_candidates, 'candidate')} in {count(n_fits, 'fit')}, {ending}"
    if stop in _BUDGETS and snapshot.front:
        effort += f" {_advice(snapshot)}"
    summary.effort = [effort, *_pruning(snapshot)]
    return summary


def _advice(snapshot: Snapshot) -> str:
    """Return a sentence on whether more search would help."""
    # A grid's order says nothing of what its other points hold.
    if "Grid" in snapshot.strategy.name:
        return "The rest of the grid may hold a better candidate."
    if (is_gaining := snapshot.is_still_gaining) is None:
        return "That is too few to tell whether more would help."
    if not snapshot.goal.is_plain:
        # One score cannot measure a gain under limits or on a front, so any new leader counts.
        is_gaining = bool(2 * snapshot.number[snapshot.front].max() > snapshot.number.max())
    if is_gaining:
        return "Its later half still gained, so a larger budget may help."
    # Other strategies, and any function with one score, often gain again after a long pause.
    if snapshot.strategy.name == "Bayes" and snapshot.n_folds > 1 and snapshot.goal.is_plain:
        return "Its later half found no clear gain, so more search here is unlikely to help."
    return "Its later half found no clear gain, though a much larger budget might."


def _statuses(rows: Iterable[Row]) -> Counter[str]:
    """Count the statuses of these rows' candidates, each by its most successful level."""
    order = ["pending", "failed", "dropped", "infeasible", "complete"]
    by_owner = {row.owner: row.status for row in sorted(rows, key=lambda r: order.index(r.status))}
    return Counter(by_owner.values())


def _add_winner(summary: Summary, snapshot: Snapshot, winner: int) -> None:
    row, mean = snapshot.rows[winner], snapshot.estimates[winner]
    is_best = mean == snapshot.estimates[snapshot.best]
    score = with_error(mean, snapshot.standard_error(winner))
    summary.headline = f"{'Best' if is_best else 'Chosen'} {snapshot.metric_name}: {score}"
    summary.limits = fronts.limit_facts(snapshot, winner)
    if not (is_best or (snapshot.has_champion and snapshot.is_baseline(winner))):
        score = rounded_like_winner(snapshot, float(snapshot.estimates[snapshot.best]))
        summary.facts = [f"refit chose it over candidate {snapshot.best}, which scored {score}."]
    summary.facts += _early_stopping(row)
    if snapshot.n_folds > 1:
        summary.headline += f" (standard error over {snapshot.n_folds} folds)"
        summary.certainty = _ties(snapshot, winner)
    summary.facts += _families(snapshot)
    summary.blend = _blend(snapshot)
    for i, weight in snapshot.members.items() if len(snapshot.members) > 1 else ():
        summary.members.append((i, weight, snapshot.names.show(snapshot.rows[i].shown)))
    summary.hints = hints(snapshot, row)


def _add_front(summary: Summary, snapshot: Snapshot) -> None:
    goal, winner = snapshot.goal, snapshot.winner
    *others, last = (f"{'high' if o.sign > 0 else 'low'} {o.metric}" for o in goal.objectives)
    members = count(len(snapshot.front), "member")
    front = f"The front of {', '.join(others)} and {last} has {members}"
    if goal.limits:
        front += f", with {' and '.join(map(str, goal.limits))}"
    summary.headline = f"{front}."
    if winner is not None:
        summary.headline = f"Chosen: {fronts.describe(goal, snapshot.outcomes[winner])}"
        summary.facts = [f"{front}; refit chose candidate {winner}."]
        summary.limits = fronts.limit_facts(snapshot, winner)
        summary.facts += _early_stopping(snapshot.rows[winner])
    if snapshot.n_folds > 1:
        summary.certainty = ["The front is the best of many means, and so is optimistic."]
    for i in fronts.even_sample(snapshot):
        means = fronts.describe(goal, snapshot.outcomes[i])
        summary.front.append((means, snapshot.names.show(snapshot.rows[i].shown)))


def _families(snapshot: Snapshot) -> list[str]:
    if len(snapshot.space.families) == 1:
        return []
    parts = []
    for row in family_table(snapshot).head(_MOST_FAMILIES).to_dict("records"):
        if np.isnan(row["best_score"]):
            score = row["status"]
        elif snapshot.misses_limits[row["candidate"]]:
            score = "infeasible"
        else:
            score = rounded_like_winner(snapshot, row["best_score"])
            if row["status"] != "complete":
                score = f"about {score}"
        parts.append(f"{plain.without_arguments(row['family'])} {score}")
    more = ", ..." if len(snapshot.space.families) > _MOST_FAMILIES else ""
    return [f"The best of each family: {', '.join(parts)}{more}."]


def _blend(snapshot: Snapshot) -> list[str]:
    if (blended := snapshot.blended) is None:
        return []
    if blended.obstacle:
        return [f"The blend is the winner alone, as {blended.obstacle}."]
    if not blended.scores:
        return ["The blend is the winner alone: no mix of candidates did better."]
    mix, single = np.mean(blended.scores), np.mean(blended.single_scores)
    scores = f"{mix:.4g}, and a single candidate {single:.4g}"
    if not (blended.predict_time and blended.winner_predict_time):
        return [f"The blend is the winner alone: a mix scores {scores}."]
    times = [f"{1000 * t:,.1f} ms" for t in (blended.predict_time, blended.winner_predict_time)]
    return [
        f"The blend of {count(len(blended.members), 'candidate')} scores {scores}. Both are "
        "optimistic, as the candidates were chosen on the same folds.",
        f"It predicts 1,000 rows in {times[0]}, and the winner alone in {times[1]}.",
    ]


def _early_stopping(row: Row) -> list[str]:
    if row.rounds is None:
        return []
    return [f"Early stopping chose its {count(row.rounds, 'round')}: the median over the folds."]


def _ties(snapshot: Snapshot, winner: int) -> list[str]:
    rows = (snapshot.rows[i] for i in np.flatnonzero(tied(snapshot, winner)))
    # The winner's other levels are nearly the same model, so they do not count as ties.
    n_tied = _statuses(row for row in rows if row.owner != snapshot.rows[winner].owner)["complete"]
    ties = [f"The folds cannot tell it from {count(n_tied, 'other candidate')}."] if n_tied else []
    is_chosen = len(snapshot.rows) > 1 and not snapshot.is_baseline(winner)
    luck = "The best of many scores is optimistic, so expect a little less on new rows."
    return [*ties, luck] if is_chosen else ties


def _pruning(snapshot: Snapshot) -> list[str]:
    candidates = [row.candidate for row in snapshot.rows]
    if not (n_pruned := sum(candidate.pruned_fit is not None for candidate in candidates)):
        return []
    n_steps = sum(curve.n_steps for *_, curve in curves_of(snapshot.rows))
    results = (fit.result for candidate in candidates for fit in candidate.fits)
    n_steps += sum(each.n_steps or 0 for each in results if isinstance(each, events.Failed))
    return [
        f"Pruning ended {count(n_pruned, 'run')} early, and all runs together took "
        f"{count(round(n_steps), 'step')}."
    ]


def _failures(snapshot: Snapshot) -> list[tuple[int, str]]:
    """Return a count and an example for each cause. Numbers in the messages are ignored."""
    causes: dict[str, list[str]] = {}
    for row in snapshot.rows:
        if error := row.error:
            line = first_line(error)
            causes.setdefault(re.sub(r"[-+]?\d[\d.e+-]*", "0", line), []).append(line)
    groups = sorted(causes.values(), key=len, reverse=True)
    listed = [(len(lines), lines[0]) for lines in groups[:_MOST_CAUSES]]
    rest = sum(map(len, groups[_MOST_CAUSES:]))
    return [*listed, (rest, "other causes; folds() has each")] if rest else listed
