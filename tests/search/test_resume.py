"""The check on stored scores, and the other values of `resume`."""

import datetime
import json
import os
import random
import time
import warnings

import numpy as np
import pytest
from helpers import MIXED, Calls, assert_same, loss
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import foldwise as fw
from benchmarks.suites.resume_check import resumes
from foldwise.cli import main
from foldwise.store import Reader

X, y = load_iris(return_X_y=True)
LINE = {"x": fw.Real(-9, 9)}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s.db"


class Hidden:
    """An objective that changes behind its fingerprint's back."""

    fingerprint = "hidden"

    def __init__(self):
        self.target, self.calls = 1, []

    def __call__(self, params, fold=0):
        self.calls.append((params, fold))
        return (params["x"] - self.target) ** 2 + fold


def test_the_check_is_one_fit_that_is_not_the_winners_and_counts_nowhere(store):
    objective, options = Hidden(), {"folds": 3, "max_fits": 30, "store": store}
    first = fw.minimize(objective, LINE, **options)
    again = fw.minimize(objective, LINE, **options)
    (check,) = objective.calls[first.n_fits :]
    assert check in objective.calls[: first.n_fits] and check[0] != first.best_params
    assert again.n_fits == first.n_fits and again.folds().equals(first.folds())


def test_a_long_search_is_checked_on_other_choices_and_folds(store):
    objective, space = Hidden(), {"x": range(20), "kind": ["a", "b", "c"]}
    for _ in range(2):
        fw.minimize(objective, space, folds=2, strategy="grid", store=store)
    checks = objective.calls[120:]
    assert sorted(params["kind"] for params, _ in checks) == ["a", "b", "c"]
    assert {fold for _, fold in checks} == {0, 1}


class Network:
    """A training run that is not bit-exact, and that takes its seed from its trial."""

    fingerprint = "network"

    def __init__(self):
        self.shift, self.steps, self.rng = 0, [], np.random.default_rng(0)

    def __call__(self, params, trial):
        start = np.random.default_rng(trial.id).random() + self.shift
        for step in range(1, 31):
            self.steps.append(trial.id)
            trial.report(loss := params["x"] ** 2 + start / step + self.rng.normal(0, 1e-3))
        return loss


def test_a_training_run_is_checked_by_its_first_steps(store):
    network, options = Network(), {"n_iter": 9, "store": store, "random_state": 0}
    first = fw.minimize(network, LINE, **options)
    network.steps.clear()
    assert fw.minimize(network, LINE, **options).id == 1
    assert 1 <= len(network.steps) <= 24 and first.best_index not in network.steps
    network.shift = 1
    with pytest.warns(fw.FoldwiseWarning, match="at step [123] and now scores"):
        assert fw.minimize(network, LINE, **options).id == 2


def test_a_limit_that_is_added_is_checked_too(store, monkeypatch):
    def objective(params):
        return {"loss": -params["x"], "cost": float(os.environ["PRICE"]) * params["x"]}

    options = {"metric": "loss", "strategy": "grid", "store": store}
    monkeypatch.setenv("PRICE", "1")
    fw.minimize(objective, {"x": [1, 2, 3]}, **options)
    monkeypatch.setenv("PRICE", "2")
    with pytest.warns(fw.FoldwiseWarning, match="in cost and now scores"):
        results = fw.minimize(
            objective, {"x": [1, 2, 3]}, subject_to={"cost": (None, 3)}, **options
        )
    assert results.best_params == {"x": 1}


class ByEnvironment:
    """A splitter that changes behind its fingerprint's back; or that shuffles without a seed."""

    def get_n_splits(self, *_, **__):
        return 3

    def split(self, X, y=None, groups=None):
        seed = int(os.environ["SPLITS"]) if os.environ["SPLITS"] else None
        return KFold(3, shuffle=True, random_state=seed).split(X)


@pytest.mark.filterwarnings("ignore:Search 1 .* the splits changed")
@pytest.mark.parametrize(("seeds", "id"), [(["0", "1"], 2), (["", ""], 1)])
def test_only_a_random_splitter_takes_the_stored_splits(seeds, id, store, monkeypatch):
    for seed in seeds:
        monkeypatch.setenv("SPLITS", seed)
        search = fw.SearchCV(SVC(), {"C": [1]}, cv=ByEnvironment(), store=store).fit(X, y)
    assert search.results_.id == id


def test_a_score_that_most_candidates_share_is_not_taken_as_evidence(store):
    objective = Calls(lambda params, fold: time.sleep(0.002 * fold) or fold * params["x"])
    for _ in range(2):
        fw.maximize(objective, {"x": range(5)}, folds=2, strategy="grid", store=store)
    assert [fold for _, fold in objective.calls[10:]] == [1]


def test_trust_skips_every_check_even_after_an_edit(store):
    first = fw.minimize(lambda p: p["x"], {"x": [1, 2, 3]}, strategy="grid", n_iter=2, store=store)
    edited = Calls(lambda p: p["x"] + 0)
    results = fw.minimize(edited, {"x": [1, 2, 3]}, strategy="grid", store=store, resume="trust")
    assert (results.id, edited.calls) == (first.id, [({"x": 3},)])
    assert fw.minimize(edited, {"x": [1, 2, 3]}, strategy="grid", store=store).id == first.id


def test_trust_works_after_the_warning_has_been_answered_with_ctrl_c(store):
    def edited(params):
        if interrupted:
            raise KeyboardInterrupt
        return params["x"]

    edited.fingerprint, interrupted = "edited", True
    fw.minimize(lambda p: p["x"], LINE, n_iter=3, store=store)
    with pytest.warns(fw.FoldwiseWarning, match='resume="trust"|Interrupted'):
        fw.minimize(edited, LINE, n_iter=3, store=store)
    interrupted = False
    assert fw.minimize(edited, LINE, n_iter=3, store=store, resume="trust").id == 1


def test_trust_cannot_put_old_splits_on_other_rows(store):
    search = fw.SearchCV(SVC(), {"C": [1]}, store=store, resume="trust").fit(X, y)
    with pytest.warns(fw.FoldwiseWarning, match="the data X and the data y changed"):
        assert search.fit(X[::2], y[::2]).results_.id == 2


def test_new_starts_again_and_is_what_the_next_run_resumes(store):
    objective, options = Hidden(), {"n_iter": 6, "store": store, "random_state": 0}
    first = fw.minimize(objective, LINE, **options)
    assert_same(second := fw.minimize(objective, LINE, resume="new", **options), first)
    assert len(objective.calls) == 12
    assert second.id == fw.minimize(objective, LINE, **options).id == 2


def test_a_change_that_is_undone_finds_its_search_again(store):
    objective, options = Hidden(), {"n_iter": 6, "store": store}
    first = fw.minimize(objective, LINE, **options)
    objective.target = 5
    with pytest.warns(fw.FoldwiseWarning, match="and now scores"):
        second = fw.minimize(objective, LINE, **options)
    assert fw.minimize(objective, LINE, **options).id == second.id
    objective.target = 1
    assert_same(fw.minimize(objective, LINE, **options), first)


def test_a_new_space_takes_no_score_from_before_a_hidden_change(store):
    objective = Hidden()
    fw.minimize(objective, {"x": [1, 2]}, strategy="grid", store=store)
    objective.target = 5
    fw.minimize(objective, {"x": [4, 5]}, strategy="grid", store=store)
    results = fw.minimize(objective, {"x": [1, 2, 4, 5]}, strategy="grid", store=store)
    assert results.table()["mean"].tolist() == [16, 9, 1, 0] and results.n_fits == 2


@pytest.mark.parametrize("form", ["results", "path", "loaded"])
def test_initial_is_checked_too(form, store):
    objective = Hidden()
    first = fw.minimize(objective, LINE, n_iter=8, store=store)
    initial = {"results": first, "path": store, "loaded": fw.load(store, id=1)}[form]
    objective.target = 5
    with pytest.warns(fw.FoldwiseWarning, match="scores in initial suggest points.*now scores"):
        results = fw.minimize(objective, LINE, n_iter=2, initial=initial)
    assert results.best_score == objective(results.best_params) and len(results) == 3
    assert len(fw.minimize(objective, LINE, n_iter=2, initial=initial, resume="trust")) == 10


def test_a_check_that_fails_twice_is_a_change_and_once_is_not(store):
    def objective(params):
        if failures and failures.pop():
            raise ValueError("no such column")
        return params["x"]

    objective.fingerprint, failures = "same", []
    fw.minimize(objective, {"x": [1]}, store=store)
    failures = [True]
    assert fw.minimize(objective, {"x": [1]}, store=store).id == 1
    failures = [True, True]
    with pytest.warns(fw.FoldwiseWarning, match="now fails.*no such column"):
        assert fw.minimize(objective, {"x": [1]}, store=store).id == 2


@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_a_noisy_objective_resumes_unless_it_has_changed_by_far_more(noise):
    runs = [resumes(noise, (0, 20 * noise), seed, "random") for seed in range(100)]
    unchanged, changed = np.mean(runs, axis=0)[:, 0]
    assert unchanged >= 0.97 and changed <= 0.02


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (RandomForestClassifier(2), {"max_depth": [2, 3, 4]}),
        (make_pipeline(GaussianRandomProjection(2), SVC()), {"svc__C": [1, 2, 3]}),
    ],
)
def test_an_estimator_without_a_seed_resumes(model, space, tmp_path):
    resumed = []
    for seed in range(20):
        # Such an estimator draws from numpy's global generator.
        np.random.seed(seed)  # noqa: NPY002
        search = fw.SearchCV(model, space, cv=3, store=tmp_path / f"{seed}.db").fit(X, y)
        with warnings.catch_warnings(action="ignore"):
            resumed.append(search.fit(X, y).results_.id == 1)
    # About 94% resume, and measured times choose the fold that is checked, so the count varies.
    assert sum(resumed) >= 16


@pytest.mark.filterwarnings("ignore:Search .* is not resumed")
@pytest.mark.parametrize("how", ["cross_validate", "scaled", "by hand", "scaled by hand"])
def test_the_outer_folds_of_nested_cross_validation_do_not_guide_each_other(how, store):
    search, outer = fw.SearchCV(SVC(), n_iter=3, cv=2, store=store), KFold(3, shuffle=True)
    if "by hand" in how:
        for train, _ in outer.split(X):
            search.fit(
                StandardScaler().fit_transform(X[train]) if "scaled" in how else X[train], y[train]
            )
    else:
        cross_validate(
            make_pipeline(StandardScaler(), search) if how == "scaled" else search, X, y, cv=outer
        )
    assert [len(fw.load(store, id=id)) for id in (1, 2, 3)] == [3, 3, 3]


@pytest.mark.parametrize("grown", [(np.tile(X, 2), y), (np.vstack([X, X + 1]), np.tile(y, 2))])
def test_a_table_that_has_grown_is_guided(grown, store):
    search = fw.SearchCV(SVC(), n_iter=3, cv=2, store=store)
    before = search.fit(X, y).best_params_
    with pytest.warns(fw.FoldwiseWarning, match="the data X.* changed.*cannot win"):
        assert search.fit(*grown).cv_results_["params"][0] == before


def test_every_search_has_an_id_its_dates_and_its_provenance(store, capsys, tmp_path):
    class Keyed(SVC):
        def __init__(self, api_key="sk-secret", C=1):
            super().__init__(C=C)
            self.api_key = api_key

    start = datetime.datetime.now().astimezone()
    model = make_pipeline(StandardScaler(), Keyed(api_key="sk-other"))
    fw.SearchCV(model, {"keyed__C": [1]}, cv=3, store=store, name="a").fit(X, y)
    fw.minimize(loss, MIXED, n_iter=2, store=store, name="b")
    facts = fw.load(store, id=1).provenance
    assert (
        start
        <= facts.pop("started")
        <= facts.pop("updated")
        <= datetime.datetime.now().astimezone()
    )
    assert facts.pop("versions")["numpy"] == np.__version__
    assert facts == {
        "metric": "accuracy",
        "estimator": "Pipeline(StandardScaler, Keyed)",
        "n_rows": 150,
        "n_columns": 4,
        "splitter": "StratifiedKFold(n_splits=3, random_state=None, shuffle=False)",
    }
    assert b"sk-" not in store.read_bytes()

    main(["show", str(store)])
    shown = capsys.readouterr().out
    assert f"Search 2\nObjective: loss\nWhen: started {start:%Y-%m-}" in shown
    assert "Data: 150 rows and 4 columns" in shown and f"numpy {np.__version__}" in shown
    main(["show", str(store), "--json", "--id", "1"])
    assert [(s["id"], s["name"]) for s in json.loads(capsys.readouterr().out)] == [(1, "a")]
    main(["report", str(store), "--id", "1", "-o", str(tmp_path / "r.html")])
    assert "150 rows" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(fw.StoreError, match=r"no search with the id 3. Use one of \[1, 2\]"):
        fw.load(store, id=3)


@pytest.mark.parametrize("widens", [False, True])
def test_reruns_with_new_seeds_make_the_file_grow_in_proportion(widens, store):
    sizes = []
    for seed in range(16):
        space = {"x": fw.Real(0, 1 + seed * widens)}
        results = fw.minimize(
            lambda p: p["x"], space, strategy="random", n_iter=20, random_state=seed, store=store
        )
        sizes.append(store.stat().st_size)
    assert len(results) == 320
    assert_same(fw.load(store), results)
    assert sizes[15] - sizes[11] < 1.3 * (sizes[5] - sizes[1])


def test_a_flipped_bit_never_gives_other_values(store):
    search = fw.SearchCV(SVC(), n_iter=8, save_predictions=True, store=store, name="a").fit(X, y)

    def everything(results):
        tables = results.table(), results.folds(), results.predictions(0)
        return repr(results), results.provenance, [table.to_csv() for table in tables]

    sound, expected, rng = store.read_bytes(), everything(search.results_), random.Random(0)
    n_refused = 0
    for _ in range(150):
        damaged = bytearray(sound)
        damaged[rng.randrange(len(sound))] ^= 1 << rng.randrange(8)
        store.write_bytes(damaged)
        try:
            assert everything(fw.load(store)) == expected
        except fw.StoreError:
            n_refused += 1
    assert n_refused > 10


def test_the_warning_points_at_the_users_own_line(store):
    objective = Hidden()
    fw.minimize(objective, LINE, n_iter=2, store=store)
    objective.target = 2
    with pytest.warns(fw.FoldwiseWarning, match="not resumed") as caught:
        fw.minimize(objective, LINE, n_iter=2, store=store)
    assert [warning.filename for warning in caught] == [__file__]


def scaled_by_environment(X):
    return X * float(os.environ["SCALE"])


def test_a_change_that_accuracy_hides_is_seen_in_the_models_outputs(store, monkeypatch):
    model = make_pipeline(FunctionTransformer(scaled_by_environment), SVC(gamma=0.2))
    search = fw.SearchCV(model, {"svc__C": [1]}, strategy="grid", store=store)
    monkeypatch.setenv("SCALE", "1")
    before = search.fit(X, y).best_score_
    assert search.fit(X, y).results_.id == 1
    monkeypatch.setenv("SCALE", "1.01")
    with pytest.warns(fw.FoldwiseWarning, match="but with other outputs"):
        assert (search.fit(X, y).best_score_, search.results_.id) == (before, 2)


@pytest.mark.filterwarnings("ignore:Search .* is not resumed")
def test_an_unseeded_model_with_few_possible_scores_resumes(tmp_path):
    np.random.seed(0)  # noqa: NPY002
    space, ids = {"min_samples_leaf": range(1, 9)}, []
    for run in range(20):
        search = fw.SearchCV(ExtraTreeClassifier(), space, cv=3, store=tmp_path / f"{run}.db")
        ids.append(search.set_params(strategy="grid").fit(X, y).fit(X, y).results_.id)
    assert ids.count(1) >= 19


def test_trust_gives_no_outer_fold_the_scores_of_another(store, recwarn):
    search = fw.SearchCV(SVC(), {"C": [1]}, cv=2, store=store, resume="trust")
    outer = KFold(3, shuffle=True, random_state=0)
    fitted = cross_validate(search, X, y, cv=outer, return_estimator=True)["estimator"]
    assert [each.results_.id for each in fitted] == [1, 2, 3]
    assert not any("pass resume" in str(warning.message) for warning in recwarn)


@pytest.mark.filterwarnings("ignore:Search .* is not resumed", "ignore:Interrupted")
@pytest.mark.parametrize(("target", "expected"), [(1, 1), (2, 2)])
def test_trust_comes_late_but_not_after_the_new_scores_have_differed(store, target, expected):
    def interrupt(results):
        raise KeyboardInterrupt

    objective = Hidden()
    fw.minimize(objective, LINE, n_iter=6, store=store)
    objective.fingerprint, objective.target = "edited", target
    assert fw.minimize(objective, LINE, n_iter=6, store=store, on_result=interrupt).n_fits == 1
    assert fw.minimize(objective, LINE, n_iter=6, store=store, resume="trust").id == expected


@pytest.mark.filterwarnings("ignore:Search .* is not resumed")
@pytest.mark.parametrize(
    ("error", "message"), [(ConnectionError, "could not be checked"), (KeyError, "No candidate")]
)
def test_a_run_in_which_every_fit_fails_does_not_hide_the_search(store, error, message):
    def broken(params):
        raise error

    objective, broken.fingerprint = Hidden(), Hidden.fingerprint
    first = fw.minimize(objective, LINE, n_iter=6, store=store)
    with pytest.raises(fw.SearchError, match=message):
        fw.minimize(broken, LINE, n_iter=6, store=store)
    assert fw.minimize(objective, LINE, n_iter=6, store=store).id == first.id
    assert len(objective.calls) == 7


def test_a_search_that_another_has_taken_over_is_not_read_again(store, monkeypatch):
    def search(high):
        return fw.minimize(abs_x, {"x": fw.Real(0, high)}, n_iter=3, strategy="random", store=store)

    def abs_x(params):
        return abs(params["x"])

    for high in (1, 2, 3):
        search(high)
    read = Calls(Reader.read)
    monkeypatch.setattr(Reader, "read", lambda *arguments: read(*arguments))
    assert len(search(4)) == 12
    assert [header.id for _, header in read.calls] == [3]
