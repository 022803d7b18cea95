import numpy as np
import pytest
from helpers import MIXED, jitter, loss, run_shuffled
from scipy.spatial.distance import pdist
from scipy.stats import qmc

import foldwise as fw
from benchmarks.tasks.functions import branin
from foldwise.strategies.bayes import observations

BRANIN = {"x": fw.Real(-5, 10), "y": fw.Real(0, 15)}
SQUARE = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


def test_branin_in_35_calls():
    best = [fw.minimize(branin, BRANIN, n_iter=35, random_state=s).best_score for s in range(7)]
    assert np.median(best) - 0.397887 < 0.01


@pytest.mark.parametrize(
    "acquisition",
    [
        fw.ExpectedImprovement(fw.ExponentialDecay(0.1)),
        fw.ProbabilityOfImprovement(0.001),
        fw.ConfidenceBound(lambda i: 3 / i),
    ],
)
def test_each_acquisition_finds_a_minimum(acquisition):
    results = fw.minimize(bowl, SQUARE, strategy=fw.Bayes(acquisition), n_iter=25, random_state=0)
    assert results.best_score < 2e-3


@pytest.mark.parametrize(
    ("kind", "values"), [(fw.ExpectedImprovement, (0, 0.5)), (fw.ConfidenceBound, (0.1, 20))]
)
def test_the_knobs_encourage_exploring_when_minimizing(kind, values):
    def later_scores(value):
        strategy = fw.Bayes(kind(value))
        results = fw.minimize(bowl, SQUARE, strategy=strategy, n_iter=25, random_state=0)
        return results.table()["mean"][10:].quantile(0.25)

    assert later_scores(values[1]) > 5 * later_scores(values[0])


def test_uncertain_follows_a_run_without_gain():
    strategy = fw.Bayes(uncertain=2, n_initial=4)
    table = fw.minimize(bowl, SQUARE, strategy=strategy, n_iter=30, random_state=0).table()
    gained = table["mean"] == table["mean"].cummin()
    assert table.source[:5].tolist() == ["space_filling"] * 4 + ["acquisition"]
    samples = np.flatnonzero(table.source == "uncertainty")
    assert len(samples) >= 3
    assert not any(gained[i - 1] or gained[i - 2] for i in samples)


@pytest.mark.filterwarnings("ignore:.*candidates failed")
def test_failures_steer_the_search_away():
    def objective(params):
        if params["x"] > 0.7:
            raise ValueError("diverged")
        return bowl(params)

    tables = [fw.minimize(objective, SQUARE, n_iter=30, random_state=s).table() for s in range(4)]
    assert np.mean([(table.status[5:] == "failed").mean() for table in tables]) < 0.1


def test_a_constant_objective_falls_back_and_says_so():
    with pytest.warns(fw.FoldwiseWarning, match="space-filling.*the same"):
        table = fw.minimize(lambda p: 3.0, SQUARE, n_iter=17, random_state=0).table()
    at_random = ((5 / 4) ** 2 - (13 / 12) ** 2) / 17
    assert qmc.discrepancy(table[["param_x", "param_y"]].to_numpy()) < at_random / 3


def test_a_surrogate_failure_never_ends_the_search(monkeypatch):
    def broken(matrix):
        raise np.linalg.LinAlgError("singular")

    monkeypatch.setattr("foldwise.surrogate.gp._cholesky", broken)
    with pytest.warns(fw.FoldwiseWarning, match="surrogate failed"):
        assert fw.minimize(bowl, SQUARE, n_iter=12).n_fits == 12


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_scores_does_not_matter(scale):
    results = fw.minimize(lambda p: scale * bowl(p), SQUARE, n_iter=20, random_state=0)
    assert results.best_score / scale < 1e-3


def test_a_long_run_with_crowded_points(monkeypatch):
    monkeypatch.setattr(observations, "MOST_POINTS", 50)
    results = fw.minimize(bowl, SQUARE, n_iter=120, random_state=0)
    assert results.n_fits == 120 and results.best_score < 1e-6


def test_a_flat_noisy_line_does_not_bounce_between_the_bounds():
    def objective(params):
        return 0.001 * params["x"] + 0.01 * jitter(params["x"])

    options = {"strategy": fw.Bayes(n_initial=2), "n_iter": 25}
    runs = [
        fw.maximize(objective, {"x": fw.Real(0, 1)}, random_state=s, **options) for s in range(5)
    ]
    assert np.mean([run.table()["param_x"].between(0.02, 0.98).mean() for run in runs]) > 0.8


def test_pending_candidates_are_kept_apart():
    tuner = fw.Tuner(SQUARE, direction="minimize", n_jobs=2, n_iter=10, random_state=0)
    table = run_shuffled(tuner, lambda params, fold: bowl(params), 0).table()
    assert (table.source == "acquisition").sum() >= 4
    assert pdist(table[["param_x", "param_y"]]).min() > 0.01


def test_a_dropped_candidate_is_seen_through_its_paired_difference():
    results = fw.minimize(loss, MIXED, folds=5, n_iter=15, random_state=0)
    scores = results.folds().pivot(index="candidate", columns="fold", values="score")
    leader = scores.loc[results.best_index]
    expected = leader.mean() + (scores - leader).mean(axis=1)
    assert scores.isna().any(axis=None)
    seen = observations.Observations.of(results.record.view)
    np.testing.assert_allclose(-seen.scores, np.sort(expected))


def test_space_filling_covers_better_than_random():
    def discrepancy(strategy):
        table = fw.minimize(bowl, SQUARE, strategy=strategy, n_iter=300, random_state=0).table()
        return qmc.discrepancy(table[["param_x", "param_y"]].to_numpy())

    assert discrepancy("space_filling") < discrepancy("random") / 10
