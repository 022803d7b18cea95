"""The start that all adaptive strategies share, and the short cuts that they take for ensembles."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score

import foldwise as fw
from foldwise.strategies.priors import Priors

ADAPTIVE = "bayes", "anneal", "discrete_anneal", "swarm", "adaptive_swarm"
CUBE = {name: fw.Real(0, 1) for name in "abcd"}
NESTED = {
    "model": list("pqrstuvw"),
    "kernel": fw.Choice(["linear", "rbf", "poly"], when={"model": "w"}),
    "degree": fw.Int(2, 6, when={"kernel": "poly"}),
    "x": fw.Real(0, 1),
}
X, y = make_classification(200, 6, n_informative=4, flip_y=0.1, random_state=0)
BOOSTER = LGBMClassifier(verbose=-1, n_jobs=1)


def total(params):
    return sum(value for value in params.values() if not isinstance(value, str))


def points(space=CUBE, **options):
    table = fw.minimize(total, space, **{"random_state": 0} | options).table()
    return table.filter(like="param_").rename(columns=lambda name: name.removeprefix("param_"))


@pytest.mark.parametrize("strategy", ADAPTIVE[1:])
def test_every_adaptive_strategy_has_the_start_of_bayes(strategy):
    own, theirs = (points(strategy=s, n_iter=6) for s in (strategy, "bayes"))
    # A lattice of 17 values is never further than 1/32 from a point.
    assert np.abs(own - theirs).to_numpy().max() <= (strategy == "discrete_anneal") / 32


def test_the_start_of_a_plain_objective_reaches_the_bounds():
    starts = pd.concat(points(n_iter=6, random_state=seed)[1:] for seed in range(10))
    assert 0.15 < starts.isin([0, 1]).to_numpy().mean() < 0.35


@pytest.mark.parametrize("strategy", ADAPTIVE)
def test_the_start_stays_around_a_partial_point(strategy):
    start = points(strategy=strategy, n_iter=5, initial=[{"a": 0.2}])
    assert start.iloc[0].tolist() == [0.2, 0.5, 0.5, 0.5]
    assert (start.a - 0.2).abs().max() <= 0.15 + 1 / 32 and start.a.nunique() > 2
    assert not start.round(6).duplicated().any()
    assert np.ptp(start.b) > 0.6


def test_the_users_points_take_turns_and_keep_their_choices():
    space = CUBE | {"kind": ["x", "y", "z"]}
    start = points(space, n_iter=5, initial=[{"kind": "x", "a": 0.1}, {"kind": "z", "a": 0.9}])
    assert set(start.kind) == {"x", "z"} and ((start.a < 0.5) == (start.kind == "x")).all()


def test_a_partial_point_meets_its_conditions_and_the_constraint():
    space = fw.Space(NESTED, constraint=lambda params: params["x"] > 0.8)
    start = points(space, n_iter=4, initial=[{"degree": 5}])
    assert start.degree[0] == 5 and start.x[0] > 0.8
    assert start.degree[:2].notna().all()


def test_a_partial_point_takes_the_first_family_that_has_it():
    space = [{"a": fw.Real(0, 1), "b": [1, 2, 3]}, {"a": fw.Real(2, 3), "c": fw.Int(1, 9)}]
    first = points(space, n_iter=1, strategy="random", initial=[{"a": 2.5}]).iloc[0]
    assert first.dropna().to_dict() == {"a": 2.5, "c": 5}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"x": 2}, "x must lie in Real"),
        ({"kernel": "rbf", "degree": 3}, "ranges, conditions and the constraint"),
        ({"degre": 3}, "degree"),
    ],
)
def test_a_partial_point_outside_the_space_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        points(NESTED, initial=[params])


def test_a_stored_search_remembers_the_users_point(tmp_path):
    options = {"strategy": "swarm", "store": tmp_path / "s.db"}
    points(n_iter=1, initial=[{"a": 0.2}], **options)
    resumed = points(n_iter=12, **options)
    assert resumed.equals(points(strategy="swarm", n_iter=12, initial=[{"a": 0.2}]))


def test_the_models_own_params_complete_a_partial_point():
    model = LGBMClassifier(verbose=-1, n_jobs=1, num_leaves=9)
    search = fw.SearchCV(model, cv=3, n_iter=3, initial=[{"learning_rate": 0.2}], random_state=0)
    rows = search.fit(X, y).results_.table().drop_duplicates("param_learning_rate")
    assert rows.iloc[0][["param_learning_rate", "param_num_leaves"]].tolist() == [0.2, 9]
    assert (rows.source[1:4] == "prior").all() and (rows.param_learning_rate[:4] > 0.09).all()


def test_the_start_tries_a_rare_branch():
    # One random draw in 24 has a degree.
    starts = (points(NESTED, n_iter=6, random_state=seed) for seed in range(10))
    assert all("degree" in start and start.degree.notna().any() for start in starts)


@pytest.mark.parametrize("strategy", ADAPTIVE[1:])
def test_boosters_get_the_portfolio_and_curves_and_their_size_is_not_searched(strategy):
    options = {"strategy": strategy, "cv": 3, "n_iter": 20, "random_state": 0, "baseline": False}
    search = fw.SearchCV(BOOSTER, scoring="neg_log_loss", **options).fit(X, y)
    candidates = search.results_.record.view.candidates
    assert [c.notes.get("source") for c in candidates[:4]] == ["prior"] * 3 + ["space_filling"]
    most = fw.default_space(BOOSTER)["n_estimators"].high
    assert all(c.levels.spans_range and c.levels.values[-1] == most for c in candidates)
    plain = cross_val_score(search.best_estimator_, X, y, cv=search.splits_, scoring="neg_log_loss")
    assert search.best_score_ == pytest.approx(plain.mean())


@pytest.mark.parametrize("strategy", ADAPTIVE[1:])
def test_forests_race_as_previews_and_a_grown_one_wins(strategy):
    space = {"n_estimators": fw.Int(10, 100), "min_samples_leaf": fw.Int(1, 30)}
    space["max_features"] = fw.Real(0.1, 1)
    options = {"strategy": strategy, "cv": 2, "n_iter": 16, "random_state": 0, "baseline": False}
    search = fw.SearchCV(ExtraTreesClassifier(random_state=0), space, **options).fit(X, y)
    table = search.results_.table()
    grown = table[table.param_n_estimators == 100]
    assert search.best_params_["n_estimators"] == 100
    assert (grown.source == "growth").all() and len(grown) <= 3


@pytest.mark.parametrize("strategy", ADAPTIVE[1:])
def test_a_search_of_the_size_alone_ends_after_one_curve(strategy):
    space = {"n_estimators": fw.Int(10, 200)}
    search = fw.SearchCV(BOOSTER, space, strategy=strategy, cv=3, baseline=False).fit(X, y)
    assert (search.results_.stop_reason, search.results_.n_fits) == ("exhausted", 3)


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("strategy", ADAPTIVE)
@pytest.mark.parametrize(
    ("most", "options"), [(0.7, {"initial": [{"a": 0.9}]}), (0.14, {"folds": 2})]
)
def test_a_search_leaves_a_start_in_which_all_fits_fail(strategy, most, options):
    def objective(params, fold=None):
        return 1 / (params["a"] < most)

    for seed in range(3):
        more = {"strategy": strategy, "n_iter": 20, "random_state": seed}
        assert fw.minimize(objective, CUBE, **options, **more).has_winner


@pytest.mark.parametrize("strategy", ["anneal", "discrete_anneal", "swarm"])
def test_steps_follow_the_weights_of_a_prior(strategy, monkeypatch):
    def mean_of_steps(sign):
        def log_weights(self, unit, step):
            return sign * 1000 * np.nansum(unit, axis=1)

        monkeypatch.setattr(Priors, "log_weights", log_weights)
        space = {"learning_rate": fw.Real(0.01, 0.3), "colsample_bytree": fw.Real(0.3, 1)}
        options = {"cv": 2, "n_iter": 20, "random_state": 0, "baseline": False, "refit": False}
        model = LGBMClassifier(verbose=-1, n_jobs=1, n_estimators=3)
        search = fw.SearchCV(model, space, strategy=strategy, scoring=lambda *_: 1.0, **options)
        return search.fit(X, y).results_.record.view.unit[8:].mean()

    assert mean_of_steps(1) > mean_of_steps(-1) + 0.1
