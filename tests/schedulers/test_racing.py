import numpy as np
import pytest
from helpers import MIXED, loss, race
from scipy import optimize, special

import foldwise as fw
from foldwise.schedulers.rules import abilities

RULES = ["paired", "anova", "win_loss"]


def field(seed, n=30, k=10):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 1)) + 5 * rng.normal(size=k) + 0.3 * rng.normal(size=(n, k))


def test_quantile_check_values():
    assert fw.Anova().quantile == pytest.approx(1.959964, abs=1e-6)
    assert fw.WinLoss().quantile == pytest.approx(6.313752, abs=1e-6)


def test_anova_agrees_with_a_linear_model():
    n, k = 12, 4
    scores = field(0, n, k) + np.random.default_rng(1).normal(size=(n, k))
    best = scores.mean(axis=1).argmax()
    rows, folds = np.repeat(np.eye(n), k, axis=0), np.tile(np.eye(k), (n, 1))
    design = np.hstack([np.delete(rows, best, axis=1), folds])
    effects, (residual,), *_ = np.linalg.lstsq(design, scores.ravel())
    variance = residual / (n * k - design.shape[1]) * np.diag(np.linalg.inv(design.T @ design))
    expected = np.insert((effects + 1.959964 * np.sqrt(variance))[: n - 1] < 0, best, False)
    assert 1 < expected.sum() < n - 1
    assert (fw.Anova().losers(scores, None, scores) == expected).all()


def test_abilities_maximise_the_penalised_likelihood():
    wins = np.array([[0, 5, 4, 5], [0, 0, 3, 4.5], [1, 2, 0, 3], [0, 0.5, 2, 0]])
    i, j = np.triu_indices(4, 1)
    design = (np.eye(4)[i] - np.eye(4)[j])[:, 1:]

    def information(p):
        return design.T @ (design * (5 * p * (1 - p))[:, None])

    def loss(free):
        p = special.expit(design @ free)
        likelihood = wins[i, j] @ np.log(p) + wins[j, i] @ np.log(1 - p)
        return -likelihood - 0.5 * np.linalg.slogdet(information(p))[1]

    free = optimize.minimize(loss, np.zeros(3)).x
    errors = np.sqrt(np.diag(np.linalg.inv(information(special.expit(design @ free)))))
    np.testing.assert_allclose(abilities(wins), [[0, *free], [0, *errors]], atol=1e-4)


def test_paired_drops_at_its_threshold():
    leader = np.zeros(4)
    past = np.array([[1.0, -1, 1, -1]])
    edge = 0.524401 * np.sqrt(4 / 3 * (1 - 1 / 4))
    scores = np.array([[-edge * share, np.nan, np.nan, np.nan] for share in (0.99, 1.01)])
    assert fw.Paired(alpha=0.3).losers(scores, leader, past).tolist() == [False, True]


@pytest.mark.parametrize(
    ("racing", "share"), [("paired", 0.25), ("anova", 0.45), ("win_loss", 0.65)]
)
def test_racing_saves_fits_and_keeps_the_best(racing, share):
    tables = [field(seed) for seed in range(15)]
    runs = [race(table, racing) for table in tables]
    assert np.mean([run.n_fits for run in runs]) < share * 300
    regrets = [t.mean(axis=1).max() - run.best_score for t, run in zip(tables, runs, strict=True)]
    assert np.mean(regrets) < 0.03


def test_paired_is_the_default_and_can_drop_after_one_fold():
    table = fw.minimize(loss, MIXED, folds=5, n_iter=20, random_state=0).table()
    assert table[table.status == "dropped"].n_folds.min() == 1


@pytest.mark.parametrize("rule", [fw.Paired, fw.Anova, fw.WinLoss])
def test_burn_in_is_the_fewest_folds_that_anyone_gets(rule):
    assert race(field(0), rule(burn_in=4)).table().n_folds.min() == 4


@pytest.mark.parametrize("racing", RULES)
def test_ties_eliminate_nobody(racing):
    assert race(np.tile([0.1, 0.7, 0.3, 0.9, 0.2], (6, 1)), racing).n_fits == 30
    assert race(np.tile(np.arange(20), (2, 1)), racing).n_fits == 40


@pytest.mark.parametrize("racing", RULES)
def test_of_two_the_one_that_always_loses_is_dropped(racing):
    folds = np.arange(8.0)
    assert race([folds, folds + 1], racing).table().status.tolist() == ["dropped", "complete"]


def test_a_constant_perfect_score_wins_on_wins_and_losses():
    scores = np.vstack([np.random.default_rng(0).random((5, 6)), np.ones(6)])
    assert race(scores, "win_loss").best_params == {"row": 5}


@pytest.mark.parametrize("rule", [fw.Anova, fw.WinLoss])
def test_a_long_tie_of_two_is_settled_by_the_mean(rule):
    wobble = np.resize([1.0, -1.0], 40)
    results = race([wobble, -wobble], rule(alpha=0.0001, burn_in=10, num_ties=5))
    assert sorted(results.table().n_folds) == [15, 40]


@pytest.mark.parametrize("racing", RULES)
def test_a_lucky_partial_mean_cannot_win(racing):
    for seed in range(8):
        results = race(field(seed), racing, random_state=seed)
        table = results.table()
        assert table.n_folds[results.best_index] == 10
        if table["mean"].idxmax() != results.best_index:
            return
    pytest.fail("no dropped candidate had a lucky mean")


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("racing", RULES)
def test_if_the_survivor_fails_a_dropped_candidate_is_finished(racing):
    for broken in range(6):
        scores = np.array([[1.0] * 6, [5.0] * 6, [0.0] * 6])
        scores[1, broken] = np.nan
        assert race(scores, racing).best_params == {"row": 0}


class Scripted(fw.Strategy):
    """Proposes each name in turn. The last one's rival is the second."""

    def __init__(self, slack=None):
        self.slack = slack

    def propose(self, state, run):
        number = len(run.history.candidates)
        return [fw.Proposal((float(number),))] if number < 3 else None

    def rival(self, state, run, candidate):
        return (1, self.slack) if candidate.id == 2 and self.slack is not None else None


@pytest.mark.parametrize(("slack", "n_folds"), [(None, 1), (0, 2), (5, 1), (-5, 1)])
def test_a_candidate_gets_folds_while_it_is_level_with_its_rival(slack, n_folds):
    scores = {"leader": [9, 9, 9, 9], "rival": [1, 2, 1, 2], "new": [1.01, 2, 1, 2]}
    options = {"direction": "maximize", "folds": 4, "strategy": Scripted(slack), "random_state": 0}
    with fw.Tuner({"name": list(scores)}, **options) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, scores[task.params["name"]][task.fold])
    assert tuner.results.table().n_folds.tolist() == [4, 2, n_folds]
