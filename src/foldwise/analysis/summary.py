"""The few sentences that say what a search found."""

import copy
import datetime
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.analysis import fronts
from foldwise.analysis.families import family_table
from foldwise.analysis.hints import hints
from foldwise.analysis.rows import Row
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import curves_of
from foldwise.analysis.ties import compare, tied
from foldwise.core import events
from foldwise.core.record import Record
from foldwise.space import values as plain
from foldwise.text import count, printable, rounded, with_error

_STOP_REASONS = {
    None: "It has not ended: it is still running, or was killed.",
    "n_iter": "It stopped at n_iter, its budget of candidates.",
    "max_fits": "It stopped at max_fits, its budget of fits.",
    "max_steps": "It stopped at max_steps, which had no room for another whole run.",
    "max_time": "It stopped at max_time, its budget of seconds.",
    "n_iter_no_change": "It stopped at n_iter_no_change, after that many with no new best.",
    "converged": "It converged: more search in this space is unlikely to help.",
    "exhausted": "It stopped with the space exhausted: the strategy had nothing left to try.",
    "stalled": "It stalled: the strategy could find no new candidate that is allowed.",
    "on_result": "It stopped because on_result asked it to.",
    "interrupted": "It was interrupted, or its Tuner was closed.",
    "failed": "It gave up, because every candidate failed.",
}
_BUDGETS = ("n_iter", "max_fits", "max_steps", "max_time", "n_iter_no_change", "on_result")
_VERDICTS = {
    "beats": "It beats the untuned model, which scores {}, even allowing for optimism.",
    "ties": "It is statistically tied with the untuned model, which scores {}.",
    "loses": "It loses to the untuned model, which scores {}. Keep that, or widen the space to it.",
    "same": "It is the untuned model: nothing beat the estimator as it was given.",
    "unknown": "The untuned model scores {}. One fold cannot tell whether the two are tied.",
}
_MOST_CAUSES = _MOST_FAMILIES = 5
#: The packages whose versions are shown. The others are recorded too.
_PACKAGES = ("python", "foldwise", "sklearn", "xgboost", "lightgbm", "catboost", "torch", "numpy")


@dataclass
class Summary:
    """Plain text, which each kind of display lays out in its own way."""

    title: str
    headline: str = "No candidate has a score on every fold."
    params: dict[str, str] = field(default_factory=dict)
    #: Sentences on the limits, the baseline, the score's uncertainty, and everything else.
    limits: list[str] = field(default_factory=list)
    comparison: list[str] = field(default_factory=list)
    certainty: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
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
        lines = [self.title, self.headline]
        lines += [f"  {name} = {value}" for name, value in self.params.items()]
        if self.front and self.params:
            lines.append("Along the front:")
        lines += [f"  {means} | {params}" for means, params in self.front]
        lines += [*self.limits, *self.comparison, *self.certainty, *self.facts]
        lines += [f"{count:,} failed: {cause}" for count, cause in self.failures]
        lines += self.blend
        if self.members:
            shares = ", ".join(f"{weight:.0%} of candidate {i}" for i, weight, _ in self.members)
            lines.append(f"It is {shares}; blend() has their params.")
        lines += [f"Hint: {hint}" for hint in self.hints]
        return "\n".join(map(printable, lines))


def summarise(snapshot: Snapshot, name: str | None, n_fits: int, stop: str | None) -> Summary:
    statuses = _statuses(snapshot.rows)
    title = f"{name + ': ' if name else ''}{count(statuses.total(), 'candidate')}"
    title += f" in {count(n_fits, 'fit')}"
    if statuses:
        title += f" ({', '.join(f'{n:,} {status}' for status, n in sorted(statuses.items()))})"
    summary = Summary(title, failures=_failures(snapshot))
    if snapshot.goal.other_objectives and snapshot.front:
        _add_front(summary, snapshot)
    elif snapshot.winner is not None:
        _add_winner(summary, snapshot, snapshot.winner)
    elif (snapshot.is_preview & (snapshot.status == "complete")).any():
        summary.headline = "So far, only previews of forests have a score on every fold."
    elif miss := fronts.nearest_miss(snapshot):
        summary.headline = fronts.no_feasible_candidate(snapshot.goal)
        summary.limits, summary.comparison = [miss], _baseline(snapshot)
    if snapshot.winner is not None:
        row = snapshot.rows[snapshot.winner]
        summary.params = {name: plain.label(value) for name, value in row.shown.items()}
    summary.facts += [*_savings(snapshot), _STOP_REASONS[stop]]
    # A grid's order says nothing of what its other points hold.
    if stop in _BUDGETS and snapshot.winner is not None and "Grid" not in snapshot.strategy.name:
        summary.facts += [_advice(snapshot)] if snapshot.goal.is_plain else []
    return summary


def _advice(snapshot: Snapshot) -> str:
    if (is_gaining := snapshot.is_still_gaining) is None:
        return "It was too short to tell whether more search would help."
    if is_gaining:
        return "Its later half still gained, so a larger budget may help."
    # Other strategies, and any function with one score, often gain again after a long pause.
    if snapshot.strategy.name == "Bayes" and snapshot.n_folds > 1:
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
    summary.headline = f"{'Best' if is_best else 'Chosen'} {snapshot.metric}: {score}"
    summary.limits, summary.comparison = fronts.limit_facts(snapshot, winner), _baseline(snapshot)
    if not is_best:
        score = _rounded_like_winner(snapshot, float(snapshot.estimates[snapshot.best]))
        best = f"candidate {snapshot.best}, which scored {score}"
        summary.facts = [f"refit chose candidate {winner} over {best}."]
    summary.facts += _early_stopping(row)
    if snapshot.n_folds > 1:
        summary.headline += f" (standard error over {snapshot.n_folds} folds)"
        summary.certainty = [_ties(snapshot)]
    if (snapshot.is_preview & (snapshot.sign * snapshot.estimates > snapshot.sign * mean)).any():
        summary.facts.append(
            "A preview of few trees scored higher, but only a full forest can win."
        )
    summary.facts += _families(snapshot)
    summary.blend = _blend(snapshot)
    for i, weight in snapshot.members.items() if len(snapshot.members) > 1 else ():
        summary.members.append((i, weight, snapshot.names.show(snapshot.rows[i].shown)))
    summary.hints = hints(snapshot, row)


def _rounded_like_winner(snapshot: Snapshot, score: float) -> str:
    """Return a score as text, rounded to as many digits as the winner's."""
    assert snapshot.winner is not None
    return rounded(score, snapshot.standard_error(snapshot.winner))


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
    summary.comparison = _baseline(snapshot)
    if snapshot.n_folds > 1:
        summary.certainty = ["The front is the best of many means, and so is optimistic."]
    for i in fronts.even_sample(snapshot):
        means = fronts.describe(goal, snapshot.outcomes[i])
        summary.front.append((means, snapshot.names.show(snapshot.rows[i].shown)))


def _baseline(snapshot: Snapshot) -> list[str]:
    if fact := fronts.baseline_fact(snapshot):
        return [fact]
    if comparison := compare(snapshot):
        score = _rounded_like_winner(snapshot, comparison.score) + fronts.at_threshold(snapshot)
        if comparison.verdict == "same" and snapshot.baseline_threshold is not None:
            return ["It is the untuned model at this threshold: nothing beat that."]
        return [_VERDICTS[comparison.verdict].format(score)]
    if error := snapshot.baseline_error:
        return [f"The untuned model has no score. {_first_line(error).rstrip('.')}."]
    return []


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
            score = _rounded_like_winner(snapshot, row["best_score"])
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


def _first_line(error: str) -> str:
    return error.partition("\n")[0][:300]


def _early_stopping(row: Row) -> list[str]:
    if row.rounds is None:
        return []
    return [f"Early stopping chose its {count(row.rounds, 'round')}: the median over the folds."]


def _ties(snapshot: Snapshot) -> str:
    assert snapshot.winner is not None
    rows = (snapshot.rows[i] for i in np.flatnonzero(tied(snapshot, snapshot.winner)))
    # The winner's other levels are nearly the same model, so they do not count as ties.
    statuses = _statuses(row for row in rows if row.owner != snapshot.rows[snapshot.winner].owner)
    complete, partial = statuses["complete"], statuses.total() - statuses["complete"]
    verb = "is" if complete == 1 else "are"
    text = f"{count(complete, 'other complete candidate')} {verb} statistically tied with it"
    text += f"; {partial:,} with fewer folds may be too." if partial else "."
    return f"{text} The best of many scores is optimistic." if len(snapshot.rows) > 1 else text


def _savings(snapshot: Snapshot) -> list[str]:
    folds = np.array([len(row.folds) for row in snapshot.rows], dtype=int)
    dropped = snapshot.fitted & (snapshot.status == "dropped")
    candidates = [row.candidate for row in snapshot.rows]
    pruned = np.array([c.pruned_fit is not None for c in candidates], dtype=bool)
    raced = int((snapshot.n_folds - folds[dropped & ~pruned]).sum())
    savings = [f"Racing saved {count(raced, 'fit')}."] if raced else []
    if pruned.any():
        n_steps = sum(curve.n_steps for *_, curve in curves_of(snapshot.rows))
        results = (fit.result for candidate in candidates for fit in candidate.fits)
        n_steps += sum(each.n_steps or 0 for each in results if isinstance(each, events.Failed))
        savings.append(
            f"Pruning ended {count(int(pruned.sum()), 'run')} early, and all runs together took "
            f"{count(round(n_steps), 'step')}."
        )
    if shared := int(folds[~snapshot.fitted].sum()):
        others = f"{snapshot.other_level}s"
        savings.append(f"Shared fits gave {count(shared, 'score')} of {others} for free.")
    return [" ".join(savings)] if savings else []


def _failures(snapshot: Snapshot) -> list[tuple[int, str]]:
    """Return a count and an example for each cause. Numbers in the messages are ignored."""
    causes: dict[str, list[str]] = {}
    for row in snapshot.rows:
        if error := row.error:
            line = _first_line(error)
            causes.setdefault(re.sub(r"[-+]?\d[\d.e+-]*", "0", line), []).append(line)
    groups = sorted(causes.values(), key=len, reverse=True)
    listed = [(len(lines), lines[0]) for lines in groups[:_MOST_CAUSES]]
    rest = sum(map(len, groups[_MOST_CAUSES:]))
    return [*listed, (rest, "other causes; folds() has each")] if rest else listed


def provenance_of(record: Record) -> dict[str, Any]:
    # The log of a search that continues another starts with the runs of that other search.
    starts = [e for e in record.view.log if isinstance(e, events.Started)]
    own_start = next((e for e in reversed(starts) if e.new_budget), starts[0])
    times = {"started": own_start.time, "updated": record.checkpoint.saved_at or starts[-1].time}
    dates = {
        name: None if time is None else datetime.datetime.fromtimestamp(time).astimezone()
        for name, time in times.items()
    }
    return dates | copy.deepcopy(record.problem.provenance)


def subject_of(record: Record) -> str:
    """Return the search's name, or else the name of its estimator or objective."""
    facts = record.problem.provenance
    return str(record.name or facts.get("estimator") or facts.get("objective") or "Search")


def describe_origin(record: Record) -> dict[str, str]:
    """Return a line of text, by heading, on what was tuned, when, and with which versions."""
    facts, lines = provenance_of(record), {}
    dates = [f"{v} {facts[v]:%Y-%m-%d %H:%M %Z}" for v in ("started", "updated") if facts[v]]
    if "objective" in facts:
        lines["Objective"] = facts["objective"]
    if "estimator" in facts:
        columns = "" if facts["n_columns"] is None else f" and {facts['n_columns']:,} columns"
        lines["Estimator"] = facts["estimator"]
        lines["Data"] = f"{facts['n_rows']:,} rows{columns}, split by {facts['splitter']}"
    if dates:
        lines["When"] = ", ".join(dates)
    lines["Strategy"] = record.strategy.text
    if versions := facts.get("versions"):
        lines["Versions"] = ", ".join(f"{n} {versions[n]}" for n in _PACKAGES if n in versions)
    return lines
