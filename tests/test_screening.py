"""Candidates are screened on shares of the rows, where a table is large."""

import contextlib

import numpy as np
import pytest
import without
from helpers import assert_same
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.estimator.row_samples import sample_rows, shares_to_screen

rng = np.random.default_rng(0)
X = rng.normal(size=(61_000, 3))
y = X @ [1, 2, 3] + rng.normal(size=len(X))
ROWS = np.arange(100, 4100)


@pytest.fixture(autouse=True)
def smaller_tables_are_screened(request):
    with contextlib.nullcontext() if "by_default" in request.node.name else without.LARGE_SAMPLES:
        yield


def test_by_default_no_sample_has_under_40_000_rows():
    shares = [shares_to_screen(n) for n in (159_999, 160_000, 640_000, 2_560_000)]
    assert shares == [(), (1 / 4,), (1 / 16, 1 / 4), (1 / 64, 1 / 16, 1 / 4)]


def search(model=None, n_rows=None, **options):
    model = make_pipeline(StandardScaler(), model or Ridge())
    space = {f"{model.steps[-1][0]}__alpha": fw.Real(1, 1e6, log=True)}
    options = {"cv": 3, "n_iter": 10, "random_state": 0} | options
    return fw.SearchCV(model, space, **options).fit(X[:n_rows], y[:n_rows])


def samples(labels=None, groups=None, ordered=False):
    small, large = (sample_rows(ROWS, s, labels, groups, ordered) for s in (1 / 16, 1 / 4))
    assert set(small) < set(large) < set(ROWS) and list(large) == sorted(large)
    return small - ROWS[0], large - ROWS[0]


def test_samples_are_nested_and_keep_the_share_of_each_class():
    labels = np.repeat(["a", "b", "rare"], [3199, 800, 1])
    for sample, counts in zip(samples(labels), ([200, 50, 1], [800, 200, 1]), strict=True):
        assert np.unique(labels[sample], return_counts=True)[1] == pytest.approx(counts, abs=1)


def test_samples_take_whole_groups_unless_there_are_few():
    groups = rng.permutation(np.arange(len(ROWS)) // 10)
    labels = np.where(groups == 7, 2, groups % 2)
    small, _ = samples(labels, groups)
    assert set(np.bincount(groups[small])) == {0, 10} and set(labels[small]) == {0, 1, 2}
    assert len(small) == pytest.approx(250, abs=10)
    assert list(np.bincount((groups % 5)[samples(None, groups % 5)[1]])) == [200] * 5


def test_samples_in_time_order_are_the_latest_rows():
    assert list(samples(ordered=True)[0]) == list(range(3750, 4000))


@pytest.mark.parametrize("strategy", ["bayes", "random"])
def test_poor_candidates_are_dropped_on_a_sample_and_only_full_fits_are_reported(strategy):
    events = []
    found = search(strategy=strategy, callbacks=[events.append], baseline=False)
    table, folds = found.results_.table(), found.results_.folds()
    screened_out = table[table.share_of_rows == 0.25]
    assert len(screened_out) >= 3 and set(screened_out.status) == {"dropped"}
    assert screened_out["mean"].isna().all() and not screened_out.n_folds.any()
    scored = [event for event in events if isinstance(event, fw.events.Scored)]
    assert sum(event.share == 0.25 for event in scored) == 10
    assert len(folds) == len(scored) - 10 == found.results_.n_fits - 10
    assert found.best_score_ == cross_val_score(found.best_estimator_, X, y, cv=3).mean()
    assert found.best_params_["ridge__alpha"] < 300
    assert f"Screening on samples of the rows took 10 fits, and dropped {len(screened_out)}" in str(
        found.results_
    )


@pytest.mark.parametrize(
    "options",
    [{"n_rows": 59_000}, {"racing": None}, {"strategy": "grid", "racing": "paired"}],
)
def test_nothing_is_screened_on_a_smaller_table_without_racing_or_in_a_grid(options):
    assert {fit.share for fit in search(n_iter=3, **options).results_.record.view.fits} == {1}


class NeedsManyRows(Ridge):
    def fit(self, X, y):
        if len(X) < 20_000:
            raise ValueError("too few rows")
        return super().fit(X, y)


def test_a_failure_on_a_sample_is_not_held_against_a_candidate():
    table = search(NeedsManyRows(), n_iter=4, error_score="raise").results_.table()
    assert table.n_folds.all() and "failed" not in set(table.status)


def test_a_screened_search_resumes_and_loads(tmp_path):
    store = tmp_path / "s.db"

    def interrupt(event):
        if isinstance(event, fw.events.Issued) and event.share < 1 and event.candidate == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(store=store, callbacks=[interrupt])
    assert_same(search(store=store).results_, search().results_)
    assert_same(fw.load(store), search().results_)


def test_a_screened_search_has_every_plot_and_a_report(tmp_path, capsys):
    found = search(n_iter=25, verbose=2, refit=fw.select_one_std_err("-ridge__alpha"))
    assert "(on 25.0% of the rows)" in capsys.readouterr().out
    found.results_.report(tmp_path / "report.html")
    assert "ridge__alpha" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("max_fits", [3, 4, 5, 9])
def test_screening_leaves_the_fits_for_a_winner(max_fits):
    results = search(max_fits=max_fits).results_
    assert results.has_winner and results.n_fits <= max_fits


def test_candidates_that_were_screened_out_count_towards_importance():
    space = {"alpha": fw.Real(1e-2, 1e6, log=True), "fit_intercept": [True, False]}
    found = fw.SearchCV(Ridge(), space, cv=3, n_iter=20, random_state=0).fit(X, y)
    assert found.results_.importance()["alpha"] > 0.9
