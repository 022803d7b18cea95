"""What GridSearchCV runs, SearchCV runs too, without a warning and with the same scores."""

import warnings

import numpy as np
import pytest
from helpers import Calls, compare
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, StackingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC
from xgboost import XGBRegressor

import foldwise as fw

X, y = load_iris(return_X_y=True)
ROWS = np.arange(150)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (LGBMClassifier(lambda_l1=0.1, n_estimators=3, verbose=-1), {"lambda_l2": [0, 9]}),
        (LGBMClassifier(n_estimators=3, verbose=-1), {"max_bin": [3, 99]}),
        (XGBRegressor(n_estimators=3), {"eta": [0.1, 0.5], "lambda": [0, 9]}),
        (XGBRegressor(n_estimators=3, booster="dart"), {"rate_drop": [0, 0.5]}),
        (XGBRegressor(n_estimators=3, objective="reg:pseudohubererror"), {"huber_slope": [1, 2]}),
    ],
)
def test_a_boosters_own_names(model, grid):
    compare(model, grid, X, y, cv=2)


def test_an_alias_that_is_overridden_is_reported():
    with pytest.warns(fw.FoldwiseWarning, match="'eta' has no effect.*'learning_rate'"):
        ours, _ = compare(LGBMClassifier(n_estimators=3, verbose=-1), {"eta": [0.01, 1]}, X, y)
    assert np.ptp(ours.cv_results_["mean_test_score"]) == 0


class Net(RegressorMixin, BaseEstimator):
    """Takes names that it does not list, as skorch's networks do."""

    def __init__(self, module=Ridge, module_scale=1):
        self.module, self.module_scale = module, module_scale

    def set_params(self, **params):
        self.passed = {n.removeprefix("module__"): v for n, v in params.items() if "__" in n}
        return self

    def fit(self, X, y):
        self.fitted_ = self.module(**self.passed).fit(X, y)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)


def test_names_that_a_model_takes_without_listing_them():
    compare(Net(), {"module__alpha": [0.1, 50]}, X, y, cv=KFold(3, shuffle=True, random_state=0))


NEW_MEMBERS = [[("new", Lasso()), ("other", Ridge())]]


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (VotingRegressor([("old", Ridge())]), {"estimators": NEW_MEMBERS, "new__alpha": [0.1, 1]}),
        (StackingRegressor([("old", Ridge())]), {"estimators": NEW_MEMBERS, "new__alpha": [0.1]}),
        (
            Pipeline([("u", FeatureUnion([("a", StandardScaler())])), ("m", Ridge())]),
            {"u__transformer_list": [[("b", PCA())]], "u__b__n_components": [1, 2]},
        ),
    ],
)
def test_members_that_the_grid_itself_puts_in(model, grid):
    compare(model, grid, X, y, cv=KFold(2, shuffle=True, random_state=0))


class IgnoresUnknown(ClassifierMixin, BaseEstimator):
    def __init__(self, C=1):
        self.C = C

    def fit(self, X, y):
        self.model_ = LogisticRegression(C=self.C).fit(X[y != -1], y[y != -1])
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (LabelSpreading(), {"gamma": [1, 5]}),
        (make_pipeline(SelfTrainingClassifier(LogisticRegression())), {"verbose": [False]}),
        (IgnoresUnknown(), {"C": [1, 5]}),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_unlabelled_training_rows(model, grid):
    labels = np.where(ROWS % 3, y == 1, -1)
    cv = [(ROWS[fold != ROWS % 3], ROWS[fold == ROWS % 3]) for fold in (1, 2)]
    ours = fw.SearchCV(model, grid, strategy="grid", cv=cv, scoring="neg_log_loss").fit(X, labels)
    assert ours.best_score_ < 0


class Sequences:
    def __len__(self):
        return 150

    def __getitem__(self, row):
        return [X[row, 2]] * (1 + row % 3)


def test_rows_of_unequal_length_behind_len_and_getitem():
    first = FunctionTransformer(lambda rows: [[rows[i][0]] for i in range(len(rows))])
    compare(make_pipeline(first, SVC()), {"svc__C": [0.01, 1]}, Sequences(), y)


def test_targets_of_unequal_length():
    class Tagger(BaseEstimator):
        def __init__(self, tag=0):
            self.tag = tag

        def fit(self, X, y):
            return self

        def score(self, X, y):
            return np.mean([tags[0] == self.tag for tags in y])

    tags = [[label] * (1 + row % 3) for row, label in enumerate(y)]
    compare(Tagger(), {"tag": [0, 1]}, X, tags, cv=KFold(2))


def test_an_out_of_bag_score():
    cv = [(ROWS, ROWS[:0])]
    model = RandomForestClassifier(30, oob_score=True, random_state=0)
    compare(model, {"max_depth": [1, 3]}, X, y, cv=cv, scoring=lambda m, X, y: m.oob_score_)


def test_a_model_that_needs_no_training_rows():
    frozen = [FrozenEstimator(SVC(C=C).fit(X, y)) for C in (0.01, 1)]
    compare(Pipeline([("m", frozen[0])]), {"m": frozen}, X, y, cv=[(ROWS[:0], ROWS)])


@pytest.mark.parametrize("grid", [{}, [{}], [{}, {"C": [0.01]}]])
def test_an_empty_grid(grid, tmp_path):
    compare(SVC(), grid, X, y)
    search = fw.SearchCV(SVC(), grid, store=tmp_path / "s.db").fit(X, y)
    assert search.best_params_ == fw.load(tmp_path / "s.db").best_params == {}
    assert search.results_.report(tmp_path / "report.html").exists()


def test_a_kernel_that_only_the_estimator_as_given_would_precompute():
    compare(SVC(kernel="precomputed"), {"kernel": ["rbf"]}, X, y)


def test_groups_may_span_splits_that_the_user_chose():
    for cv in (TimeSeriesSplit(2), [(ROWS[::2], ROWS[1::2])]):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            compare(Ridge(), {"alpha": [1]}, X, X[:, 0], {"groups": ROWS % 5}, cv=cv)


def test_weights_of_zero_matter_only_to_a_scorer_that_takes_weights():
    options = {"cv": KFold(3), "scoring": lambda model, X, y: model.score(X, y)}
    with pytest.warns(UserWarning, match="unweighted"):
        compare(Ridge(), {"alpha": [1]}, X, X[:, 0], {"sample_weight": 1.0 * y}, **options)


def test_the_metric_of_a_step_that_the_grid_replaces_is_not_examined():
    pipeline = Pipeline([("m", Ridge())])
    compare(pipeline, {"m": [SVC()]}, X[::10], y[::10], cv=LeaveOneOut())


@pytest.mark.filterwarnings("ignore")
def test_among_several_metrics_one_may_be_undefined():
    scoring = ["r2", "neg_mean_absolute_error"]
    search = fw.SearchCV(Ridge(), {"alpha": [1]}, strategy="grid", scoring=scoring, refit=False)
    table = search.set_params(cv=LeaveOneOut()).fit(X[::10], y[::10]).cv_results_
    assert np.isnan(table["mean_test_r2"][0]) and table["mean_test_neg_mean_absolute_error"][0] < 0


def test_predictions_can_be_saved_if_some_candidates_predict():
    search = fw.SearchCV(
        LocalOutlierFactor(), {"novelty": [False, True]}, scoring=lambda m, X: 0, cv=2
    )
    saved = search.set_params(strategy="grid", save_predictions=True).fit(X).results_.predictions()
    assert set(saved["candidate"]) == {1}


def test_a_number_as_error_score_fills_the_table_and_cannot_win():
    search = fw.SearchCV(Ridge(), {"alpha": [-1, 1]}, strategy="grid", error_score=9)
    with pytest.warns(fw.FoldwiseWarning, match="1 of 2 candidates failed"):
        table = search.fit(X, y).cv_results_
    assert table["mean_test_score"][0] == table["split4_test_score"][0] == 9
    assert search.best_index_ == 1 and table["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("given", "low", "high"),
    [
        (fw.Real(2.5, 2.5), 2.5, 2.5),
        (fw.Real(1e-7 / 3, 1e-7 / 3, log=True), 1e-7 / 3, 1e-7 / 3),
        (fw.Real(1e20, 1e20), 1e20, 1e20),
        (stats.uniform(2.5, 0), 2.5, 2.5),
        (stats.Uniform(a=0, b=1), 0, 1),
        (stats.exp(stats.Uniform(a=0, b=1)), 1, np.e),
        (stats.Normal(mu=5, sigma=0.1), 4.6, 5.4),
        (stats.make_distribution(stats.gamma)(a=2), 0, 12),
    ],
)
@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm", "grid"])
def test_ranges_of_one_value_and_scipys_newer_distributions(given, low, high, strategy):
    objective = Calls(lambda params: params["y"])
    fw.minimize(objective, {"x": given, "y": fw.Real(0, 1)}, strategy=strategy, n_iter=8)
    values = {params["x"] for (params,) in objective.calls}
    assert low <= min(values) <= max(values) <= high and (len(values) > 1) == (low < high)


@pytest.mark.parametrize(("model", "target"), [(SVC(), y == 1), (Ridge(), y)])
def test_no_check_fits_a_model(model, target, monkeypatch):
    fitted = []
    for kind in (type(model), DummyClassifier, DummyRegressor):
        monkeypatch.setattr(kind, "fit", lambda self, *data: fitted.append(self))
    search = fw.SearchCV(model, {"tol": [0.1]}, cv=LeaveOneOut())
    with pytest.raises(ValueError, match="undefined on fold 0"):
        search.set_params(scoring="roc_auc" if isinstance(model, SVC) else None).fit(X, target)
    assert not fitted


def test_a_class_that_an_ordinary_model_would_miss_is_still_found_before_any_fit():
    cv = [(ROWS[::2], ROWS[1:100:2])]
    with pytest.raises(ValueError, match="undefined on fold 0.*2 of the 3 classes"):
        fw.SearchCV(LogisticRegression(), cv=cv, scoring="neg_log_loss").fit(X, y)
