import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_html_repr
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.search.options import Options

X, y = load_iris(return_X_y=True)
C = {"C": fw.Real(0.01, 100, log=True)}


class Watched(SVC):
    """Counts its fits, and is interrupted in one of them if asked."""

    fits = 0
    interrupt_at = None

    def fit(self, X, y):
        Watched.fits += 1
        if Watched.fits == Watched.interrupt_at:
            raise KeyboardInterrupt
        return super().fit(X, y)


@pytest.fixture(autouse=True)
def reset():
    Watched.fits, Watched.interrupt_at = 0, None


def test_the_winner_of_a_raced_search_has_its_true_score():
    X, y = load_breast_cancer(return_X_y=True)
    pipeline, metrics = make_pipeline(StandardScaler(), SVC()), ["roc_auc", "accuracy"]
    search = fw.SearchCV(pipeline, n_iter=20, scoring=metrics, refit="roc_auc", random_state=0).fit(
        X, y
    )
    truth = cross_val_score(pipeline.set_params(**search.best_params_), X, y, scoring="roc_auc")
    assert search.best_score_ == search.results_.best_score == truth.mean()
    table = pd.DataFrame(search.cv_results_)
    dropped = search.results_.table().status == "dropped"
    assert dropped.sum() > 5
    for metric in metrics:
        assert table[f"mean_test_{metric}"].isna().equals(dropped)
        assert set(table[f"rank_test_{metric}"][dropped]) == {(~dropped).sum() + 1}


def test_one_metric_steers_and_another_chooses():
    scoring = {"small": lambda model, X, y: -model.C, "large": lambda model, X, y: model.C}
    options = {"scoring": scoring, "metric": "small", "refit": "large", "racing": None}
    search = fw.SearchCV(SVC(), {"C": [1, 2, 3]}, **options).fit(X, y)
    assert search.best_params_ == {"C": 3} and search.results_.top(1).param_C.item() == 1


def test_a_refit_function_sees_only_the_candidates_that_can_win():
    def run(refit):
        return fw.SearchCV(SVC(), C, n_iter=12, refit=refit, random_state=0).fit(X, y)

    search = run(lambda results: np.argmax(results["mean_test_score"]))
    assert np.isnan(search.cv_results_["mean_test_score"]).any()
    assert search.best_index_ == run(True).best_index_ > 0
    with pytest.raises(IndexError, match="rows of cv_results_ that can win") as raised:
        run(lambda results: 11)
    assert raised.value.results.has_winner


def test_a_refit_that_fails_keeps_the_results():
    class SmallOnly(SVC):
        def fit(self, X, y):
            return super().fit(X, y) if len(X) < 150 else 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        fw.SearchCV(SmallOnly(), {"C": [1]}).fit(X, y)
    assert raised.value.results.best_params == {"C": 1}


def test_its_options_have_the_defaults_that_they_are_declared_with():
    declared, search = Options(), fw.SearchCV(SVC())
    names = set(Options.names()) - {"pruning", "max_steps"}
    differing = [n for n in names if repr(getattr(search, n)) != repr(getattr(declared, n))]
    assert differing == ["on_interrupt"]


def test_an_unseeded_shuffle_is_drawn_once_and_follows_the_searchs_seed():
    def run(seed):
        options = {"cv": KFold(3, shuffle=True), "strategy": "grid", "random_state": seed}
        return fw.SearchCV(SVC(C=0.1), {"cache_size": [50, 100, 200]}, **options).fit(X, y)

    assert run(None).results_.folds().groupby("fold")["score"].nunique().tolist() == [1, 1, 1]
    assert_same(run(0).results_, run(0).results_)


def test_a_single_split_has_no_racing_and_no_standard_error():
    search = fw.SearchCV(SVC(), C, cv=ShuffleSplit(1), n_iter=5, racing="anova").fit(X, y)
    table = search.results_.table()
    assert set(table.status) == {"complete"} and table.std_err.isna().all()


def test_steps_as_choices_stay_unfitted_and_unchanged():
    choices = [SVC(), LogisticRegression(max_iter=999)]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    before = pickle.dumps((pipeline, choices))
    search = fw.SearchCV(pipeline, {"model": choices, "model__C": [0.01, 9]}).fit(X, y)
    assert pickle.dumps((pipeline, choices)) == before
    assert any(search.best_params_["model"] is choice for choice in choices)
    assert search.best_estimator_[-1].C == 9


def test_huge_whole_numbers_keep_their_values_in_cv_results():
    space = [{"max_depth": [2**60, 2**70]}, {"max_depth": [1]}, {"max_features": [2]}]
    search = fw.SearchCV(DecisionTreeClassifier(), space, strategy="grid")
    with pytest.warns(fw.FoldwiseWarning, match="candidates failed"):
        search.fit(X, y)
    assert search.cv_results_["param_max_depth"].tolist() == [2**60, 2**70, 1, None]


def test_choices_reach_the_model_as_they_are():
    space = {"class_weight": [None, {0: 9, 1: 1, 2: 1}], "max_features": [1, 1.0]}
    seen = []
    scorer = lambda model, X, y: seen.append((model.class_weight, model.max_features)) or 0  # noqa: E731
    fw.SearchCV(DecisionTreeClassifier(), space, strategy="grid", scoring=scorer, cv=2).fit(X, y)
    assert repr(seen[::2]) == repr([(w, f) for w in space["class_weight"] for f in (1, 1.0)])


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm", "grid"])
def test_a_share_of_the_features_resolves_alike_for_every_strategy(strategy):
    space = {"max_features": fw.Real(0.01, 1)}
    search = fw.SearchCV(DecisionTreeClassifier(), space, strategy=strategy, n_iter=4).fit(X, y)
    expected = max(1, int(search.best_params_["max_features"] * 4))
    assert search.best_estimator_.max_features_ == expected


def test_it_clones_pickles_and_shows_itself():
    earlier = fw.SearchCV(SVC(), C, n_iter=2).fit(X, y)
    strategy = fw.Bayes(fw.ExpectedImprovement(0.01))
    search = fw.SearchCV(SVC(), fw.Space(C), strategy=strategy, n_iter=2, initial=earlier)
    twin = clone(search).set_params(strategy__acquisition__trade_off=0.1, estimator__tol=1e-3)
    assert twin.initial is earlier and strategy.acquisition.trade_off == 0.01
    assert "SVC" in estimator_html_repr(twin)
    loaded = pickle.loads(pickle.dumps(twin.fit(X, y)))
    assert len(loaded.results_.table()) == 4 and "SearchCV" in estimator_html_repr(loaded)
    np.testing.assert_array_equal(loaded.decision_function(X), twin.decision_function(X))


def test_only_the_estimators_own_methods_are_offered():
    search = fw.SearchCV(LogisticRegression(max_iter=999), C, n_iter=2)
    with pytest.raises(NotFittedError):
        search.predict(X)
    search.fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert hasattr(search, "predict_proba") and not hasattr(search, "transform")
    assert list(search.classes_) == [0, 1, 2] and list(search.feature_names_in_) == list("abcd")
    search.set_params(refit=False).fit(X, y)
    assert not hasattr(search, "predict") and not hasattr(search, "best_estimator_")
    assert "C" in search.best_params_


def test_nested_in_cross_validation_the_outer_folds_stratify():
    search = make_pipeline(StandardScaler(), fw.SearchCV(SVC(), {"C": [1, 10]}))
    assert is_classifier(search)
    assert cross_val_score(search, X, y, cv=3).min() > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_both_levels(routing):
    groups = np.arange(150) % 10
    search = fw.SearchCV(SVC(), {"C": [1]}, cv=GroupKFold(2))
    options = {"cv": GroupKFold(2), "params": {"groups": groups}} | (
        {} if routing else {"groups": groups}
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        outer = cross_validate(search, X, y, return_estimator=True, return_indices=True, **options)
    for inner, rows in zip(outer["estimator"], outer["indices"]["train"], strict=True):
        assert all(set(groups[rows][a]).isdisjoint(groups[rows][b]) for a, b in inner.splits_)


def test_unused_groups_are_an_error_unless_the_splits_respect_them():
    groups = np.arange(150) % 10
    with pytest.raises(ValueError, match="groups were given.*GroupKFold"):
        fw.SearchCV(SVC(), C).fit(X, y, groups=groups)
    splits = GroupKFold(2).split(X, y, groups)
    assert fw.SearchCV(SVC(), {"C": [1]}, cv=splits).fit(X, y, groups=groups).n_splits_ == 2


def test_a_fold_without_a_score_is_diagnosed_before_any_fit():
    with pytest.raises(ValueError, match="'roc_auc' is undefined on fold 0.*1 of the 2 classes"):
        fw.SearchCV(Watched(), C, scoring="roc_auc", cv=KFold(3)).fit(X, y == 2)
    with pytest.raises(ValueError, match="sample_weight of 0"):
        fw.SearchCV(Watched(), C, cv=KFold(3)).fit(X, y, sample_weight=y)
    assert Watched.fits == 0
    with pytest.raises(ValueError, match="undefined on fold 0.*one row"):
        fw.SearchCV(Ridge(), {"alpha": [1]}, cv=LeaveOneOut()).fit(X, y)
    assert (
        fw.SearchCV(SVC(), {"C": [1]}, cv=KFold(3), scoring="accuracy").fit(X, y).best_score_ == 0
    )


@pytest.mark.parametrize(
    ("estimator", "space", "options", "message"),
    [
        (Watched(), {"gama": [1]}, {}, "'gama'.*Did you mean 'gamma'"),
        (make_pipeline(Watched()), {"C": [1]}, {}, "Did you mean 'watched__C'"),
        (make_pipeline(Watched()), {"wached__C": [1]}, {}, "Did you mean 'watched__C'"),
        (Pipeline([("m", SVC())]), {"m": [Watched(), Ridge()], "m__C": [1]}, {}, "when="),
        (XGBClassifier(), {"max_dept": [1]}, {}, "Did you mean 'max_depth'"),
        (LGBMClassifier(), {"n_estimator": [1]}, {}, "Did you mean 'n_estimators'"),
        (Watched, C, {}, "estimator must be an object"),
        (Watched(), C, {"max_fits": 4}, "max_fits=4.*5 folds"),
        (Watched(), C, {"strategy": "tpe"}, "strategy"),
        (Watched(), C, {"scoring": ["accuracy", "f1_macro"]}, "refit= or metric="),
        (Watched(), C, {"scoring": ["accuracy"], "refit": "acuracy"}, "Did you mean 'accuracy'"),
        (Watched(), C, {"scoring": "accuracy", "metric": "f1"}, "metric='f1'"),
        (Watched(), C, {"cv": []}, "cv must give"),
        (Watched(), C, {"cv": [([0, 50], [999])]}, "cv has rows"),
        (Watched(), C, {"early_stopping_rounds": 5}, "early_stopping_rounds needs"),
        (Watched(), C, {"validation_fraction": 1}, "validation_fraction"),
        (Watched(), C, {"on_interrupt": "ignore"}, "on_interrupt"),
        (Watched(), C, {"backend": "dask://no", "n_jobs": 0}, "n_jobs"),
    ],
)
def test_mistakes_are_refused_before_any_fit(estimator, space, options, message):
    with pytest.raises(ValueError, match=message):
        fw.SearchCV(estimator, space, **options).fit(X, y)
    assert Watched.fits == 0


def test_a_name_that_a_booster_would_ignore_is_passed_on_with_a_warning():
    search = fw.SearchCV(LGBMClassifier(n_estimators=2, verbose=-1), {"colour": [0.5]})
    with pytest.warns(fw.FoldwiseWarning, match="has no parameter 'colour'"):
        assert search.fit(X, y).best_estimator_.colour == 0.5


def test_failures_rank_last_or_are_raised():
    search = fw.SearchCV(SVC(), {"C": [-1, 1]}, strategy="grid")
    with pytest.warns(fw.FoldwiseWarning, match="1 of 2.*'C' parameter"):
        assert search.fit(X, y).cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="'C' parameter of SVC"):
        search.set_params(error_score="raise").fit(X, y)
    with pytest.raises(fw.NoWinnerError, match="'C' parameter"):
        fw.SearchCV(SVC(), {"C": fw.Real(-2, -1)}).fit(X, y)


@pytest.mark.parametrize("fit", [13, 16])
def test_ctrl_c_sets_the_results_and_is_raised_again(fit):
    Watched.interrupt_at = fit
    search = fw.SearchCV(Watched(), {"C": [0.01, 1, 10]}, strategy="grid")
    with pytest.raises(KeyboardInterrupt) as raised:
        search.fit(X, y)
    assert raised.value.results is search.results_ and search.results_.n_fits == fit - 1
    assert search.best_params_["C"] >= 1 and len(search.cv_results_["params"]) == 3
    assert not hasattr(search, "best_estimator_")


def test_ctrl_c_can_return_a_usable_search():
    Watched.interrupt_at = 13
    search = fw.SearchCV(Watched(), {"C": [0.01, 1, 10]}, strategy="grid", on_interrupt="return")
    with pytest.warns(fw.FoldwiseWarning, match="Interrupted"):
        assert search.fit(X, y).score(X, y) > 0.9
    assert search.results_.table().status.tolist() == ["complete", "complete", "pending"]


def test_neither_models_nor_data_are_kept():
    models, data = weakref.WeakSet(), X.copy()
    scorer = lambda model, X, y: models.add(model) or model.score(X, y)  # noqa: E731
    search = fw.SearchCV(RandomForestClassifier(3), {"max_depth": [1, 2]}, scoring=scorer)
    search.fit(data, y)
    data = weakref.ref(data)
    gc.collect()
    assert not models and data() is None
