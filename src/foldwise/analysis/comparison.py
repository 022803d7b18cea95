"""The summary's sentences on the winner against the baseline, and against an earlier winner."""

import math

from foldwise.analysis import fronts
from foldwise.analysis.estimate import Estimate
from foldwise.analysis.gains import challenger, gain_over, gain_over_baseline, loses_to_baseline
from foldwise.analysis.snapshot import Snapshot
from foldwise.text import first_line, rounded

#: Only the params that were searched are known, so the earlier model may have differed in others.
_EARLIER = "the earlier search's winning params"


def comparisons(snapshot: Snapshot) -> list[str]:
    return [*_with_baseline(snapshot), *_with_earlier_winner(snapshot)]


def rounded_like_winner(snapshot: Snapshot, score: float) -> str:
    """Return a score as text, rounded to as many digits as the winner's."""
    assert snapshot.winner is not None
    return rounded(score, snapshot.standard_error(snapshot.winner))


def earlier_winners_row(snapshot: Snapshot) -> int | None:
    """Return the row of an earlier search's winner, if it has been scored on every fold."""
    rows = (i for i, row in enumerate(snapshot.rows) if row.point == snapshot.earlier_winner)
    return next((i for i in rows if snapshot.status[i] in ("complete", "infeasible")), None)


def _with_baseline(snapshot: Snapshot) -> list[str]:
    name = fronts.baseline_name(snapshot)
    is_replaced = snapshot.has_champion and snapshot.winner is not None
    replaced = " The winner replaces it." if is_replaced else ""
    if fact := fronts.baseline_fact(snapshot):
        return [fact + replaced]
    if (gain := gain_over_baseline(snapshot, snapshot.winner)) is None:
        cause = first_line(snapshot.baseline_error or "").rstrip(".")
        return [f"The {name} has no score. {cause}.{replaced}"] if cause else []
    assert snapshot.winner is not None
    if snapshot.is_baseline(snapshot.winner):
        return [_why_baseline_won(snapshot)]
    score = rounded_like_winner(snapshot, snapshot.sign * float(snapshot.baseline_scores.mean()))
    text = f"Gain over the {name} ({score}{fronts.at_threshold(snapshot)}): {_judged(gain)}"
    if snapshot.has_champion:
        return [f"{text} It replaces the champion."]
    is_lost = snapshot.winner == snapshot.best and loses_to_baseline(snapshot, snapshot.winner)
    return [f"{text} Keep that model, or widen the space to it." if is_lost else text]


def _why_baseline_won(snapshot: Snapshot) -> str:
    if snapshot.baseline_threshold is not None:
        return "It is the untuned model at this threshold: nothing beat that."
    if not snapshot.has_champion:
        return "It is the untuned model: nothing beat the estimator as it was given."
    best = challenger(snapshot)
    if (gain := gain_over_baseline(snapshot, best)) is None:
        return "The champion is kept: nothing beat it."
    return f"The champion is kept. Gain of the best challenger, candidate {best}: {_judged(gain)}"


def _with_earlier_winner(snapshot: Snapshot) -> list[str]:
    earlier, winner = snapshot.earlier_winner, snapshot.winner
    if earlier is None or winner is None or snapshot.goal.other_objectives:
        return []
    if earlier == "baseline" or (snapshot.baseline and earlier == snapshot.baseline.point):
        return [f"The {fronts.baseline_name(snapshot)} has {_EARLIER}."]
    if earlier == "outside":
        return [
            f"It was not compared with {_EARLIER}, which lie outside this space. To compare "
            "them, give that model as the estimator."
        ]
    if (row := earlier_winners_row(snapshot)) is None:
        return [f"It was not compared with {_EARLIER}, which lack a score on some fold."]
    if row == winner:
        return [f"These are {_EARLIER}: nothing beat them."]
    if snapshot.status[row] == "infeasible":
        return [f"Here, {_EARLIER} miss the limits."]
    score = rounded_like_winner(snapshot, float(snapshot.estimates[row]))
    gain = gain_over(snapshot, winner, snapshot.scores[row])
    if snapshot.has_champion and snapshot.is_baseline(winner):
        # The champion was not chosen for its scores, so any luck is on the other side.
        loss = gain_over(snapshot, row, snapshot.scores[winner])
        gain = Estimate(-loss, (-loss.interval[1], -loss.interval[0]))
    return [f"Gain over {_EARLIER} ({score} here): {_judged(gain)}"]


def _judged(gain: Estimate) -> str:
    """Return a gain with its interval, and whether it is beyond noise."""
    low, high = gain.interval
    if math.isnan(low):
        return f"{gain + 0.0:+.4g}. One fold cannot tell whether that is noise."
    value, lower, upper = (_signed(each, (high - low) / 2) for each in (float(gain), low, high))
    verdict = "within noise" if low <= 0 <= high else "beyond noise"
    return f"{value}, which is {verdict} (95% interval {lower} to {upper})."


def _signed(value: float, error: float) -> str:
    """Return a value with its sign. The sign decides the verdict, so it is never rounded away."""
    text = rounded(value, error)
    if value and not float(text):
        return f"{value:+.1g}"
    return text if text.startswith("-") else f"+{text}"
