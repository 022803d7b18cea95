import numpy as np
import pytest
from helpers import MIXED, Calls, loss

import foldwise as fw
from foldwise.strategies.adaptive_swarm import evolutionary_factor, inertia_at, limited, next_phase
from foldwise.strategies.layout import shifted

CUBE = {name: fw.Real(0, 1) for name in "abcd"}


def test_the_probability_shift():
    result = shifted(np.array([0.1428, 0.4941, 0.3631]), 0, 0.25)
    assert result == pytest.approx([0.3571, 0.3706, 0.2723], abs=1e-4)


def test_adaptive_check_values():
    positions = np.array([[1.0], [2.0], [10.0]])
    assert [evolutionary_factor(positions, i) for i in range(3)] == pytest.approx([0.125, 0, 1])
    assert evolutionary_factor(np.zeros((3, 2)), 0) == 0
    assert list(map(inertia_at, (0, 0.5, 1))) == pytest.approx([0.4, 0.709825, 0.899758], abs=1e-6)
    assert [next_phase(f, None) + 1 for f in (0.55, 0.25, 0.225, 0.775)] == [1, 2, 3, 4]
    assert [next_phase(f, s - 1) + 1 for f, s in ((0.55, 1), (0.775, 1), (0.25, 4))] == [2, 1, 2]
    assert [limited(3, 1), limited(2.25, 2.25)] == [(2.5, 1.5), (2, 2)]


def test_the_surplus_is_kept_and_runs_first():
    options = {"strategy": fw.Swarm(n_particles=3), "random_state": 3}
    objective = Calls(loss)
    first = fw.minimize(objective, MIXED, n_iter=10, **options)
    assert first.table().generation.max() == 4
    assert len(first.record.checkpoint.queue) == 2
    more = fw.minimize(objective, MIXED, n_iter=3, initial=first, **options).table()[10:]
    assert more.generation.tolist() == [4, 4, 5]
    assert more.particle.tolist()[:2] == [1, 2]
    assert objective.repeats() == 1, "the check of initial"


def test_with_many_workers_particles_move_without_waiting_for_the_whole_generation():
    with fw.Tuner(CUBE, direction="maximize", strategy="swarm", n_jobs=8, n_iter=99) as tuner:
        tasks = [tuner.ask() for _ in range(16)]
        for task in tasks[:4]:
            tuner.tell(task, task.params["a"])
        tuner.ask()
        assert tuner.results.table().iloc[-1][["particle", "generation"]].tolist() == [0, 2]


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("strategy", ["swarm", "adaptive_swarm"])
def test_a_swarm_without_a_success_keeps_spreading(strategy):
    for seed in range(10):
        options = {"strategy": strategy, "n_iter": 20, "random_state": seed}
        assert fw.minimize(lambda p: 1 / (p["a"] > 0.88), CUBE, **options).has_winner


def test_the_first_move_is_a_random_share_of_the_way_to_the_best():
    strategy = fw.Swarm(n_particles=200, social=0.8)
    table = fw.minimize(lambda p: sum(p.values()), CUBE, strategy=strategy, n_iter=400).table()
    first, second = (
        table[table.generation == g].set_index("particle").filter(like="param_") for g in (1, 2)
    )
    best = first.loc[first.sum(axis=1).idxmin()]
    shares = ((second - first) / (best - first)).drop(best.name).to_numpy()
    assert shares.min() >= 0 and shares.max() <= 0.8
    assert shares.mean() == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("strategy", ["swarm", "adaptive_swarm", fw.Swarm(3, 1, 2, 2)])
def test_an_optimum_at_a_wall_does_not_freeze_the_particles(strategy):
    options = {"strategy": strategy, "n_iter": 600, "random_state": 0}
    results = fw.minimize(lambda p: sum(p.values()), CUBE, **options)
    positions = results.table().filter(like="param_")
    assert results.n_fits == 600 and results.best_score < 1e-3
    assert ((positions >= 0) & (positions <= 1)).all(axis=None)
    assert (positions[-100:].max() > 1e-3).all()


@pytest.mark.parametrize("strategy", ["swarm", "adaptive_swarm"])
def test_probabilities_move_to_the_better_category(strategy):
    space = {"k": list("abcdef"), "x": fw.Real(0, 1)}
    options = {"strategy": strategy, "n_iter": 100}
    runs = (
        fw.minimize(
            lambda p: (p["k"] != "e") + (p["x"] - 0.4) ** 2, space, random_state=s, **options
        )
        for s in range(5)
    )
    assert np.median([(run.table().param_k[50:] == "e").mean() for run in runs]) > 0.5


def test_the_adaptive_swarm_notes_its_state_and_tries_elites():
    table = fw.minimize(loss, MIXED, strategy="adaptive_swarm", n_iter=120, random_state=0).table()
    later = table[table.generation > 1]
    assert later.state.nunique() >= 2 and later.inertia.between(0.4, 0.9).all()
    assert later.cognitive.nunique() > 3 and (later.cognitive + later.social <= 4 + 1e-9).all()
    assert later.particle.isna().groupby(later.generation).sum().max() == 1


def test_the_best_of_the_start_become_the_particles():
    options = {"strategy": "swarm", "n_iter": 9, "random_state": 0}
    table = fw.minimize(lambda p: sum(p.values()), CUBE, **options).table()
    start = table[table.generation == 1]
    assert len(start) == 6 and table.particle[6:].tolist() == [0, 1, 2]
    assert set(start.nsmallest(3, "mean").particle) == {0, 1, 2}


def test_turbulence_keeps_a_swarm_from_collapsing():
    def late_spread(turbulence):
        strategy = fw.Swarm(inertia=0.2, social=1, turbulence=turbulence)
        options = {"strategy": strategy, "n_iter": 45, "random_state": 0}
        table = fw.minimize(
            lambda p: sum((x - 0.4) ** 2 for x in p.values()), CUBE, **options
        ).table()
        return table.filter(like="param_")[-15:].std().mean()

    assert late_spread(True) > 2 * late_spread(None)


def test_a_swarm_that_starts_from_guides_still_has_all_its_particles():
    guides = fw.minimize(lambda p: p["a"], CUBE, strategy="random", n_iter=20).table()
    options = {"strategy": fw.Swarm(4), "initial": guides, "n_iter": 12}
    table = fw.minimize(lambda p: p["a"] + p["b"], CUBE, **options).table()
    assert set(table.particle) == {0, 1, 2, 3}
