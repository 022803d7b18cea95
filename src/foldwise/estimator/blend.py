"""Judge a search's blend by its own metric, and fit it as a scikit-learn voting model."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch

from foldwise.analysis.blending import Blender
from foldwise.core.events import Blended
from foldwise.core.splits import Splits
from foldwise.errors import describe, warn
from foldwise.estimator import wrappers
from foldwise.estimator.cloning import clone
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.folds import is_single_target, n_rows, take, take_params
from foldwise.estimator.levels import ModelLevels
from foldwise.estimator.pipelines import threshold_wrapper
from foldwise.estimator.refit import refit
from foldwise.estimator.samples import Samples
from foldwise.estimator.smaller import smaller_ensemble
from foldwise.results import Results

_TIMED_ROWS = 1000


def obstacle_to_blend(samples: Samples, y: Any) -> str | None:
    """Warn, and say why, if no model of the space has predictions that can be averaged."""
    if not is_single_target(y):
        reason = "a mix needs one target, y, for each row"
    elif samples.surely_all(lambda model: not (is_classifier(model) or is_regressor(model))):
        reason = "a mix needs classifiers or regressors"
    elif samples.surely_all(lambda m: is_classifier(m) and not hasattr(m, "predict_proba")):
        reason = "a mix needs classifiers with predict_proba"
    else:
        return None
    warn(f"The blend will be the winner alone, as {reason}. Leave blend False.")
    return reason


def blender_for(e: FoldEvaluator) -> Blender:
    weights = e.scoring.weights(e.params.score, e.scoring.metric)
    metric = e.scoring.builtin_name(e.scoring.metric or "")
    return Blender(np.ravel(np.asarray(e.y)), is_classifier(e.estimator), weights, metric)


def fit_blend(
    blender: Blender, levels: ModelLevels, results: Results, winner: Any
) -> tuple[Any, Blended]:
    """The blend and the event that records it. It is the refitted `winner` unless a mix helps."""
    e, view, splits = levels.evaluator, results.record.view, results.record.problem.splits
    assert splits is not None
    decider = threshold_wrapper(winner)
    if len(blender.pool(view)) < 2:
        return winner, Blended(obstacle="fewer than two complete candidates could be mixed")
    if decider is not None and not _is_on_probabilities(decider):
        return winner, Blended(obstacle="its threshold is not one of probabilities")
    if len(weights := blender.weights(view, splits)) < 2:
        return winner, Blended()
    try:
        scores = _scores_on_unseen_rows(blender, e, results, splits, decider)
    except Exception as error:
        obstacle = "the scorer needs more of a model than its predictions"
        warn(f"The blend is the winner alone, as {obstacle}. It raised {describe(error)}")
        return winner, Blended(obstacle=obstacle)
    singles = _single_scores(results)
    if not np.mean(scores) > np.mean(singles):
        return winner, Blended((), scores, singles)

    members, models = [], {}
    # Given a column of targets, some models predict a column, which a voting model cannot average.
    is_flat = np.ndim(e.y) == 1
    e = e if is_flat else replace(e, y=np.ravel(e.y))
    for id in sorted(weights, key=lambda id: -weights[id]):
        candidate = view.candidates[id]
        level = candidate.levels.values[candidate.best_level]
        place = results.snapshot.place_of(id, level)
        assert place is not None
        row = results.rows[place]
        params = row.params | levels.changes_for_refit(row)
        is_fitted = is_flat and place == results.best_index
        models[f"candidate_{place}"] = winner if is_fitted else refit(e, params)
        members.append((id, level, weights[id]))
    blend = _deciding_like(decider, _voting(models, [weight for *_, weight in members], e))
    times = _predict_time(blend, e.X), _predict_time(winner, e.X)
    return blend, Blended(tuple(members), scores, singles, *times)


def _is_on_probabilities(decider: Any) -> bool:
    return hasattr(decider, "predict_proba") and decider.response_method != "decision_function"


def _deciding_like(decider: Any, mix: Any) -> Any:
    """The mix, with the winner's decision threshold if that has one."""
    return mix if decider is None else wrappers.around(mix, decider, clone(decider), None)


def _scores_on_unseen_rows(
    blender: Blender, e: FoldEvaluator, results: Results, splits: Splits, decider: Any
) -> tuple[float, ...]:
    """Each fold's score, for weights that were chosen without its rows."""
    view, scores = results.record.view, []
    everything = np.concatenate([test for _, test in splits])
    for fold, (_, test) in enumerate(splits):
        # With no other rows to choose on, each half of the fold gets the weights of the other.
        n_parts = 2 if np.isin(everything, test).all() else 1
        parts = np.array_split(np.arange(len(test)), n_parts)
        weights = (blender.weights(view, splits, without=test[part]) for part in parts)
        pairs = zip(weights, parts, strict=True)
        outputs = np.vstack([blender.mixed(view, own, fold)[part] for own, part in pairs])
        params = take_params(e.params.score, test, n_rows(e.X))
        model = _deciding_like(decider, _answering(outputs, blender.classes))
        metrics = e.scoring(model, take(e.X, test), take(e.y, test), params)
        scores.append(metrics[results.metric or ""])
    return tuple(scores)


def _single_scores(results: Results) -> tuple[float, ...]:
    """Each fold's score of the complete candidate that is best on the other folds."""
    view = results.record.view
    scores = view.scores[[c.id for c in view.candidates if c.status == "complete"]]
    elsewhere = scores.sum(axis=1, keepdims=True) - scores if view.n_folds > 1 else scores
    return tuple(scores[elsewhere.argmax(axis=0), np.arange(view.n_folds)].tolist())


def _answering(outputs: np.ndarray, classes: np.ndarray | None) -> Any:
    """A stand-in that gives a scorer these outputs, as a voting model would."""
    answers: dict[str, Callable[[], np.ndarray]] = {
        "predict": lambda: outputs[:, 0] if classes is None else classes[outputs.argmax(axis=1)],
        "predict_proba": lambda: outputs / outputs.sum(axis=1, keepdims=True),
    }
    like = DummyRegressor() if classes is None else DummyClassifier()
    return smaller_ensemble(like, lambda method, X, size: answers[method](), 0, classes)


def _voting(models: dict[str, Any], weights: list[float], e: FoldEvaluator) -> Any:
    # A voting model's own fit would encode the labels, and could not give each member its keywords.
    frozen = [(name, FrozenEstimator(model)) for name, model in models.items()]
    if is_classifier(e.estimator):
        voting = VotingClassifier(frozen, voting="soft", weights=weights)
    else:
        voting = VotingRegressor(frozen, weights=weights)
    voting.fit(e.X, np.ravel(np.asarray(e.y)))
    # With frozen members, a clone would not learn from the rows that it is fitted on.
    voting.estimators = [(name, clone(model)) for name, model in models.items()]
    voting.estimators_, voting.named_estimators_ = list(models.values()), Bunch(**models)
    return voting


def _predict_time(model: Any, X: Any) -> float:
    """The seconds for a thousand rows, by the faster of two calls."""
    rows, times = take(X, np.arange(_TIMED_ROWS) % (n_rows(X) or 1)), []
    for _ in range(2):
        start = time.perf_counter()
        model.predict(rows)
        times.append(time.perf_counter() - start)
    return min(times)
