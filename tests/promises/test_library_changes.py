"""Where foldwise relies on what a library does not promise, a change costs only a short cut."""

import ctypes
import sys
from pathlib import Path

import catboost
import lightgbm
import pytest
import xgboost
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score

import foldwise as fw
from foldwise.models import adapter_for, lightgbm_names
from foldwise.models import xgboost as xgboost_adapter

X, Y = make_regression(120, 4, noise=5, random_state=0)


def gone(*arguments, **keywords):
    raise AttributeError("This release has no such thing.")


def forget_names():
    lightgbm_names.listed_aliases.cache_clear()
    xgboost_adapter._booster_names.cache_clear()


@pytest.fixture(autouse=True)
def fresh_names():
    forget_names()
    yield
    forget_names()


def assert_right_scores(model, space):
    search = fw.SearchCV(model, space, scoring="r2", cv=2, n_iter=3, random_state=0, n_jobs=1)
    best = search.fit(X, Y).best_estimator_
    assert search.best_score_ == pytest.approx(cross_val_score(best, X, Y, cv=2).mean())
    return search.results_


def boosted(size="n_estimators"):
    return {size: fw.Int(5, 12), "learning_rate": fw.Real(0.1, 0.5)}


def test_the_table_of_lightgbms_aliases_is_that_of_the_library():
    listed = lightgbm_names.listed_aliases()
    for main, *aliases in lightgbm_names.ALIASES.values():
        assert listed[main] == aliases


def test_without_lightgbms_c_api_only_the_check_of_spelling_is_lost(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: object())
    model = lightgbm.LGBMRegressor(verbose=-1, num_trees=20)
    assert adapter_for(model).known_names(model) is None
    monkeypatch.undo()
    assert "num_trees" in fw.default_space(model)
    results = assert_right_scores(lightgbm.LGBMRegressor(verbose=-1), boosted())
    assert "fitted on its own" not in repr(results)


@pytest.mark.parametrize("name", ["lib_lightgbm", "_lightgbm"])
def test_lightgbms_library_is_found_where_conda_puts_it(name, monkeypatch, tmp_path):
    folder = Path(lightgbm.__file__).parent
    real = next(f for f in folder.glob("*/lib_lightgbm.*") if f.suffix != ".lib")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "lib_lightgbm.lib").touch()
    monkeypatch.setattr(lightgbm, "__file__", str(tmp_path / "__init__.py"))
    monkeypatch.setattr(ctypes.util, "find_library", {name: str(real)}.get)
    assert "eta" in lightgbm_names.listed_aliases()["learning_rate"]


def test_a_change_in_lightgbms_booster_costs_only_the_curves(monkeypatch):
    monkeypatch.setattr(lightgbm.Dataset, "create_valid", gone)
    results = assert_right_scores(lightgbm.LGBMRegressor(verbose=-1), boosted())
    assert "fitted on its own" in repr(results)


@pytest.mark.parametrize("config", ['{"v2": {}}', "no longer JSON"])
def test_a_change_in_xgboosts_configuration_refuses_no_param(config, monkeypatch):
    monkeypatch.setattr(xgboost.Booster, "save_config", lambda self: config)
    model = xgboost.XGBRegressor()
    assert adapter_for(model).known_names(model) is None


def test_a_change_in_how_xgboost_predicts_during_a_fit_costs_only_the_curves(monkeypatch):
    class Sealed:
        def __get__(self, model, kind):
            return real.__get__(model, kind)

        def __set__(self, model, value):
            gone()

    real = xgboost.XGBModel.get_booster
    monkeypatch.setattr(xgboost.XGBModel, "get_booster", Sealed())
    assert "fitted on its own" in repr(assert_right_scores(xgboost.XGBRegressor(), boosted()))


def test_a_change_in_catboosts_custom_metrics_costs_only_the_curves(monkeypatch):
    def fit(model, *arguments, **keywords):
        return gone() if "eval_set" in keywords else real(model, *arguments, **keywords)

    real = catboost.CatBoostRegressor.fit
    monkeypatch.setattr(catboost.CatBoostRegressor, "fit", fit)
    model = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False, depth=2)
    assert "fitted on its own" in repr(assert_right_scores(model, boosted("iterations")))
    monkeypatch.setattr(catboost, "Pool", gone)
    assert adapter_for(model).cap_threads(1) is None


def test_a_change_in_a_forests_members_costs_only_the_shared_fit(monkeypatch):
    def fit(model, X, y):
        model.trees_ = real(model, X, y).estimators_
        return model

    def predict(model, X):
        return sum(tree.predict(X) for tree in model.trees_) / len(model.trees_)

    real = RandomForestRegressor.fit
    monkeypatch.setattr(RandomForestRegressor, "fit", fit)
    monkeypatch.setattr(RandomForestRegressor, "predict", predict)
    model, space = RandomForestRegressor(random_state=0), {"n_estimators": [2, 5]}
    search = fw.SearchCV(model, space, strategy="grid", cv=2).fit(X, Y)
    expected = [
        cross_val_score(model.set_params(n_estimators=n), X, Y, cv=2).mean() for n in (2, 5)
    ]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)


def test_a_change_in_a_scorers_repr_changes_no_score(monkeypatch):
    monkeypatch.setattr(type(get_scorer("r2")), "__repr__", lambda self: "Scorer()")
    assert_right_scores(xgboost.XGBRegressor(), boosted())


def test_without_mlflows_switch_for_autologging_fits_still_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", object())
    monkeypatch.setitem(sys.modules, "mlflow.utils.autologging_utils", None)
    assert_right_scores(xgboost.XGBRegressor(), boosted())
