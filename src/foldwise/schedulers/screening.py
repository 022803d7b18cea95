"""Successive halving on shares of the rows, before a candidate joins its race."""

import math

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.events import Dropped, Promoted
from foldwise.core.view import View
from foldwise.schedulers.scheduler import Decision, RunFold, pending

#: A candidate goes on if its score on a share is among the best one in this many.
REDUCTION = 4


def screen(view: View, fold: int, first_folds: int) -> list[Decision]:
    """Judge the candidates whose latest screening is in, and run the next share of one of them."""
    decisions: list[Decision] = []
    for candidate in pending(view) if view.has_shares else ():
        if candidate.n_promised or candidate.n_awaited:
            continue
        shares, n_done = candidate.levels.shares, len(candidate.screenings)
        if n_done and _has_lost(view, candidate, shares[n_done - 1]):
            decisions.append(Dropped(candidate.id))
        elif n_done < len(shares):
            return [*decisions, RunFold(candidate.id, fold, shares[n_done])]
        else:
            return [*decisions, Promoted(candidate.id, first_folds), RunFold(candidate.id, fold)]
    return decisions


def score_to_pass(view: View, share: float, candidate: Candidate) -> float | None:
    """The score that is just good enough on a share; None for the first that is screened on it."""
    scores = {id: s for id, s in view.share_scores.get(share, {}).items() if id != candidate.id}
    if not scores:
        return None
    n_passing = math.ceil((len(scores) + 1) / REDUCTION)
    bar = float(np.sort(list(scores.values()))[-n_passing])
    if view.leader is None or view.leader.id not in scores:
        return bar
    # Few rows favour simple models. If rank alone decided, the search would close in on the best
    # for the sample. So whatever may be as good as the leader goes on too.
    with_folds = [id for id in scores if not np.isnan(view.scores[id]).all()]
    gains = view.estimates(with_folds) - [scores[id] for id in with_folds]
    return min(bar, scores[view.leader.id] - (float(gains.std(ddof=1)) if len(gains) > 1 else 0))


def _has_lost(view: View, candidate: Candidate, share: float) -> bool:
    # A failure on a sample says nothing of a fit on all the rows.
    score = view.share_scores.get(share, {}).get(candidate.id)
    bar = score_to_pass(view, share, candidate)
    return score is not None and bar is not None and score < bar
