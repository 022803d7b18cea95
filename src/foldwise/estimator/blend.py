"""Score a search's blend by the search's metric, and fit it as a scikit-learn voting model."""

import time
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from foldwise.analysis.blending import Blender
from foldwise.analysis.columns import to_average
from foldwise.core.blobs import Splits
from foldwise.core.events import Blended
from foldwise.errors import describe, warn
from foldwise.estimator.data.folds import is_single_target, n_rows, take, take_params
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline import wrappers
from foldwise.estimator.pipeline.cloning import clone
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.pipeline.steps import threshold_wrapper
from foldwise.estimator.refit import refit
from foldwise.estimator.scoring.outputs import all_predictions, offset_keyword
from foldwise.estimator.scoring.stand_ins import stand_in
from foldwise.estimator.setup.levels import ModelLevels
from foldwise.results import Results
from foldwise.space.values import native

_TIMED_ROWS, _CHECKED_ROWS = 1000, 200


def obstacle_to_blend(samples: SampleModels, y: Any, keywords: dict[str, Any]) -> str | None:
    """Warn and return the reason if the models' predictions cannot be averaged; else None."""
    if not is_single_target(y):
        reason = "a mix needs one target, y, for each row"
    elif samples.surely_all(lambda model: not (is_classifier(model) or is_regressor(model))):
        reason = "a mix needs classifiers or regressors"
    elif samples.surely_all(lambda m: is_classifier(m) and not hasattr(m, "predict_proba")):
        reason = "a mix needs classifiers with predict_proba"
    elif any(offset_keyword(model, keywords) for model in samples.models):
        reason = "a mix cannot predict with an offset"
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
    """Return the blend and its event. The blend is the refitted `winner` unless a mix beats it."""
    e, view, splits = levels.evaluator, results.record.view, results.record.problem.splits
    assert splits is not None
    wrapper = threshold_wrapper(winner)
    if view.has_champion and results.baseline_won:
        return winner, Blended(obstacle="the champion was kept")
    if len(blender.pool(view, splits)) < 2:
        return winner, Blended(obstacle="fewer than two complete candidates could be mixed")
    if wrapper is not None and not wrappers.is_on_probabilities(wrapper):
        return winner, Blended(obstacle="its threshold is not one of probabilities")
    if len(weights := blender.weights(view, splits)) < 2:
        return winner, Blended()
    # The search already has a winner, which an error in blending must not lose.
    obstacle = "the scorer needs more of a model than its predictions"
    try:
        scores = _scores_on_unseen_rows(blender, e, results, splits, wrapper)
        singles = _single_scores(results)
        if not np.mean(scores) > max(float(np.mean(singles)), _score_as_given(results)):
            return winner, Blended((), scores, singles)
        obstacle = "the mix could not be fitted as it was scored"
        members, voting = _fit_members(weights, levels, results, winner)
        _check_outputs(voting, blender.classes, e.X)
        blend = _with_threshold(wrapper, voting)
        times = _predict_time(blend, e.X), _predict_time(winner, e.X)
    except Exception as error:
        warn(f"The blend is the winner alone, as {obstacle}. It raised {describe(error)}")
        return winner, Blended(obstacle=obstacle)
    return blend, Blended(members, scores, singles, *times)


def _fit_members(
    weights: dict[int, float], levels: ModelLevels, results: Results, winner: Any
) -> tuple[tuple[tuple[int, float, float], ...], Any]:
    """Refit the members. Return each one's (candidate, level, weight), and the voting model."""
    members, models, e = [], {}, levels.evaluator
    # Given a column of targets, some models predict a column, which a voting model cannot average.
    is_flat = np.ndim(e.y) == 1
    e = e if is_flat else replace(e, y=np.ravel(e.y))
    for id in sorted(weights, key=lambda id: -weights[id]):
        candidate = results.record.view.candidates[id]
        level = candidate.levels.values[candidate.best_level]
        place = results.snapshot.place_of(id, level)
        assert place is not None
        row = results.rows[place]
        params = row.params | levels.changes_for_refit(row)
        is_fitted = is_flat and place == results.best_index
        models[f"candidate_{place}"] = winner if is_fitted else refit(e, params)
        members.append((id, level, weights[id]))
    shares = [weight for *_, weight in members]
    return tuple(members), voting_model(models, shares, e.X, np.ravel(np.asarray(e.y)))


def _check_outputs(voting: Any, classes: np.ndarray | None, X: Any) -> None:
    """Raise unless the voting model mixes its members' outputs as the blend's scores did."""
    rows = take(X, np.arange(n := min(n_rows(X) or 0, _CHECKED_ROWS)))

    def as_scored() -> np.ndarray:
        members = voting.named_estimators_.values()
        outputs = [to_average(all_predictions(member, rows), classes, n) for member in members]
        if any(columns is None for columns in outputs):
            raise ValueError("a refitted member has other outputs than it had on the folds.")
        return np.average(np.array(outputs), axis=0, weights=voting.weights)

    expected = as_scored()
    if classes is None:
        got, labels_agree = voting.predict(rows)[:, None], True
    else:
        got = voting.predict_proba(rows)
        is_clear = np.ptp(np.sort(expected)[:, -2:], axis=1) > 1e-6
        labels_agree = (voting.predict(rows) == classes[expected.argmax(axis=1)])[is_clear].all()
    agrees = labels_agree and got.shape == expected.shape and np.allclose(got, expected)
    # A member that draws random numbers as it predicts does not even agree with itself.
    if not agrees and np.allclose(as_scored(), expected):
        raise ValueError("the voting model's outputs are not the weighted mean of its members'.")


def _with_threshold(wrapper: Any, mix: Any) -> Any:
    """Return the mix with the threshold of the winner's wrapper, if there is one."""
    if wrapper is None:
        return mix
    # The positive class defaults to a model's last class, and the mix may order them differently.
    positive = wrapper.classes_[-1] if wrapper.pos_label is None else wrapper.pos_label
    blank = clone(wrapper).set_params(pos_label=native(positive))
    return wrappers.around(mix, blank, blank, None)


def _scores_on_unseen_rows(
    blender: Blender, e: FoldEvaluator, results: Results, splits: Splits, wrapper: Any
) -> tuple[float, ...]:
    """Return the mix's score on each fold, with weights that were chosen without its rows."""
    view, scores = results.record.view, []
    everything = np.concatenate([test for _, test in splits])
    for fold, (_, test) in enumerate(splits):
        # If there are no other rows, each half of the fold is mixed by weights from the other half.
        n_parts = 2 if np.isin(everything, test).all() else 1
        parts = np.array_split(np.arange(len(test)), n_parts)
        weights = (blender.weights(view, splits, without=test[part]) for part in parts)
        pairs = zip(weights, parts, strict=True)
        outputs = np.vstack([blender.mixed(view, splits, own, fold)[part] for own, part in pairs])
        params = take_params(e.params.score, test, n_rows(e.X))
        model = _with_threshold(wrapper, _stand_in_with(outputs, blender.classes))
        metrics = e.scoring(model, take(e.X, test), take(e.y, test), params)
        scores.append(metrics[results.metric or ""])
    return tuple(scores)


def _single_scores(results: Results) -> tuple[float, ...]:
    """Return, for each fold, the score of the complete candidate that is best on the others."""
    view = results.record.view
    complete = [c for c in view.candidates if c.status == "complete"]
    scores = view.scores[[c.id for c in complete if c.levels.can_win or not view.winner]]
    elsewhere = scores.sum(axis=1, keepdims=True) - scores if view.n_folds > 1 else scores
    return tuple(scores[elsewhere.argmax(axis=0), np.arange(view.n_folds)].tolist())


def _score_as_given(results: Results) -> float:
    """Return the score for a blend to beat: the baseline's mean if that can win, else -inf."""
    baseline, score = results.snapshot.baseline, results.baseline_score
    return score if baseline and baseline.setup.can_win and score is not None else -np.inf


def _stand_in_with(outputs: np.ndarray, classes: np.ndarray | None) -> Any:
    """Return a stand-in that gives a scorer these outputs, as a voting model would."""
    answers: dict[str, Callable[[], np.ndarray]] = {
        "predict": lambda: outputs[:, 0] if classes is None else classes[outputs.argmax(axis=1)],
        "predict_proba": lambda: outputs / outputs.sum(axis=1, keepdims=True),
    }
    like = DummyRegressor() if classes is None else DummyClassifier()
    return stand_in(like, lambda method, X: answers[method](), classes)


def _predict_time(model: Any, X: Any) -> float:
    """Return the seconds to predict a thousand rows, by the faster of two calls."""
    rows, times = take(X, np.arange(_TIMED_ROWS) % (n_rows(X) or 1)), []
    for _ in range(2):
        start = time.perf_counter()
        model.predict(rows)
        times.append(time.perf_counter() - start)
    return min(times)


def voting_model(models: dict[str, Any], weights: list[float], X: Any, y: Any) -> Any:
    """Return the weighted mean of these models, which have been fitted on X and y."""
    # A voting model's own fit would encode the labels, and could not give each member its keywords.
    frozen = [(name, FrozenEstimator(model)) for name, model in models.items()]
    members = list(models.values())
    if is_classifier(members[0]):
        voting = VotingClassifier(frozen, voting="soft", weights=weights).fit(X, y)
        members = [_in_order_of(voting.classes_, member) for member in members]
    else:
        voting = VotingRegressor(frozen, weights=weights).fit(X, y)
    # With frozen members, a clone would not learn from the rows that it is fitted on.
    voting.estimators = [(name, clone(model)) for name, model in models.items()]
    voting.estimators_, voting.named_estimators_ = members, Bunch(**models)
    return voting


def _in_order_of(classes: np.ndarray, model: Any) -> Any:
    """Return the model with its columns in this order, as a voting model ignores `classes_`."""
    if np.array_equal(model.classes_, classes):
        return model
    # One of foldwise's stand-ins would make the pickled blend depend on foldwise.
    reorder = make_pipeline(
        FunctionTransformer(model.predict_proba),
        FunctionTransformer(np.take, kw_args={"indices": np.argsort(model.classes_), "axis": 1}),
    ).set_output(transform="default")
    return SimpleNamespace(
        classes_=classes,
        n_features_in_=getattr(model, "n_features_in_", None),
        predict=model.predict,
        predict_proba=reorder.transform,
    )
