import itertools
import math

import numpy as np
import pytest
from helpers import MIXED, jitter, loss, run_shuffled

import foldwise as fw

PUBLISHED = {"t0": 0.4, "alpha": 0.85, "update_every": 5, "momentum": False, "n_initial": 1}
MOVES = ("new best", "better", "accepted", "restart")


def steps(table):
    """Each row after the first, with the row that the walk stood on."""
    current, *rows = table.to_dict("records")
    for row in rows:
        yield current, row
        if row["outcome"] in MOVES:
            current = row


def assert_rate(taken, chances):
    chances = np.array(chances)
    error = math.sqrt((chances * (1 - chances)).sum())
    assert error > 4, "the test needs many draws that could go either way"
    assert abs(sum(taken) - chances.sum()) < 3.5 * error


def test_discrete_check_values():
    anneal = fw.DiscreteAnneal(**PUBLISHED)
    assert [anneal.temperature(step) for step in (1, 5, 6)] == pytest.approx([0.4, 0.4, 0.34])
    assert anneal.acceptance(0.15, 0.4) == pytest.approx(0.614160, abs=1e-6)
    assert anneal.acceptance(0.15, 0.34) == pytest.approx(0.563533, abs=1e-6)
    assert anneal.acceptance(0, 0) == 1
    assert fw.DiscreteAnneal(t0="auto").first_temperature(0.01) == pytest.approx(0.643478, abs=1e-6)


def test_generalized_check_values():
    chance = fw.Anneal(cooling_coef=0.02).acceptance
    assert [chance(2, 1, 1), chance(2, 1, 10)] == pytest.approx([math.exp(-1), math.exp(-10)])
    assert chance(-1, -3, 1) == pytest.approx(math.exp(-4))
    assert chance(0.8659439, 0.8635104, 1) == pytest.approx(0.99440, abs=1e-5)
    assert chance(0.8985371, 0.8860529, 28) == pytest.approx(0.45930, abs=1e-5)
    assert chance(2, 2, 9) == 1
    assert chance(0, -1, 1, scale=2) == pytest.approx(math.exp(-1))


def test_discrete_steps_are_adjacent_and_accepted_at_their_rate():
    space = {f"p{i}": fw.Int(0, 14) for i in range(7)} | {"k": list("abcd")}
    strategy = fw.DiscreteAnneal(**PUBLISHED | {"alpha": 0.99})
    options = {"strategy": strategy, "n_iter": 600, "random_state": 0}
    table = fw.minimize(lambda params: jitter(params) - 5, space, **options).table()
    taken, chances = [], []
    for current, row in steps(table):
        if row["outcome"] == "restart":
            continue
        (changed,) = (name for name in space if row[f"param_{name}"] != current[f"param_{name}"])
        assert changed == "k" or abs(row[f"param_{changed}"] - current[f"param_{changed}"]) == 1
        temperature = 0.4 * 0.99 ** ((row["iteration"] - 2) // 5)
        assert row["temperature"] == pytest.approx(temperature)
        if (drop := row["mean"] - current["mean"]) > 0:
            taken.append(row["outcome"] == "accepted")
            chances.append(math.exp(-1.3 * drop / temperature))
            assert row["acceptance"] == pytest.approx(chances[-1])
    assert_rate(taken, chances)


@pytest.mark.parametrize("offset", [-20, 20])
def test_generalized_steps_keep_the_radius_and_are_accepted_at_their_rate(offset):
    space = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
    strategy = fw.Anneal(radius=(0.05, 0.15), cooling_coef=0.002, restart=None, n_initial=1)
    options = {"strategy": strategy, "n_iter": 600, "random_state": 0}
    table = fw.maximize(lambda params: offset + jitter(params), space, **options).table()
    taken, chances = [], []
    for current, row in steps(table):
        here, there = ((r["param_x"], r["param_y"]) for r in (current, row))
        assert math.dist(here, there) <= 0.15 + 1e-9
        assert math.dist(here, there) >= 0.05 or {0, 1} & set(there)
        if (change := 100 * (row["mean"] - current["mean"]) / abs(current["mean"])) < 0:
            taken.append(row["outcome"] == "accepted")
            chances.append(math.exp(0.002 * change * (row["iteration"] - 1)))
            assert row["acceptance"] == pytest.approx(chances[-1])
    assert_rate(taken, chances)


def test_the_automatic_temperature_accepts_the_first_drop_98_times_in_100():
    strategy = fw.DiscreteAnneal(t0="auto", alpha=1)
    table = fw.minimize(loss, MIXED, strategy=strategy, n_iter=30, random_state=0).table()
    assert table.acceptance[table.acceptance < 1].iloc[0] == pytest.approx(0.98)


def test_a_trapped_walk_relocates_until_the_lattice_is_spent():
    space = {name: fw.Ordinal(range(12)) for name in "ab"} | {"c": ["x", 1]}
    strategy = fw.DiscreteAnneal(beta=15, **PUBLISHED)
    options = {"strategy": strategy, "n_iter": 999, "random_state": 0}
    results = fw.minimize(lambda p: (p["a"] - 4) ** 2 + (p["b"] - 6) ** 2, space, **options)
    assert (results.n_fits, results.stop_reason) == (288, "exhausted")
    assert "restart" in set(results.table().outcome)


@pytest.mark.parametrize("strategy", ["anneal", "discrete_anneal"])
def test_starting_points_are_not_steps_with_several_workers(strategy):
    tuner = fw.Tuner(
        MIXED, direction="maximize", strategy=strategy, n_jobs=2, n_iter=12, random_state=0
    )
    assert run_shuffled(tuner, loss, 0).table().outcome[:5].tolist() == ["initial"] * 5


def test_ranges_are_cut_into_levels():
    strategy, space = fw.DiscreteAnneal(levels=4), {"x": fw.Real(1e-3, 1, log=True)}
    table = fw.minimize(lambda p: p["x"], space, strategy=strategy).table()
    assert sorted(table.param_x) == [0.001, 0.01, 0.1, 1]


def test_the_walk_restarts_from_the_best():
    space = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
    strategy = fw.Anneal(radius=(0.02, 0.05), cooling_coef=0, restart=8, n_initial=1)
    options = {"strategy": strategy, "n_iter": 26, "random_state": 0}
    table = fw.minimize(lambda p: math.dist(p.values(), (0.5, 0.5)), space, **options).table()
    assert np.flatnonzero(table.outcome == "restart").tolist() == [8, 16, 24]
    assert (table["mean"][[9, 17, 25]] <= 0.05).all()


def test_flip_is_the_chance_that_a_category_changes():
    space = {"x": fw.Real(0, 1), "y": fw.Real(0, 1), "on": [True, False]}
    strategy = fw.Anneal(flip=0.3, restart=None, n_initial=1)
    table = fw.minimize(lambda p: 1, space, strategy=strategy, n_iter=400, random_state=0).table()
    flips = [a != b for a, b in itertools.pairwise(table.param_on)]
    assert_rate(flips, [0.3] * len(flips))


def test_steps_lean_away_from_earlier_points():
    strategy = fw.Anneal(radius=(0.1, 0.1), restart=None, n_initial=1)
    options = {"strategy": strategy, "n_iter": 3}
    space = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
    runs = (fw.minimize(lambda p: 1, space, random_state=s, **options) for s in range(120))
    ends = [run.table()[["param_x", "param_y"]].iloc[2] for run in runs]
    # A blind second step would end within 0.05 of the start one time in six.
    assert np.mean([math.dist(end, (0.5, 0.5)) < 0.05 for end in ends]) < 0.06


def test_a_corner_in_many_dimensions_still_has_steps():
    space = {f"x{i}": fw.Real(0, 1) for i in range(30)}
    strategy = fw.Anneal(radius=(0.01, 0.2), n_initial=1)
    options = {"strategy": strategy, "initial": [dict.fromkeys(space, 0.0)], "n_iter": 5}
    table = fw.minimize(lambda p: sum(p.values()), space, **options).table()
    assert table["mean"][1:].between(1e-9, 1.5).all()


@pytest.mark.parametrize(
    ("strategy", "note"), [("anneal", "acceptance="), ("discrete_anneal", "temperature=")]
)
def test_each_step_is_printed(strategy, note, capsys):
    table = fw.minimize(loss, MIXED, strategy=strategy, n_iter=15, verbose=2).table()
    lines = capsys.readouterr().out.splitlines()
    assert all(f"outcome={o}" in line for o, line in zip(table.outcome, lines, strict=True))
    assert note in lines[-1]


def test_default_steps_shrink_and_move_only_some_parameters():
    space = {name: fw.Real(0, 1) for name in "abcde"}
    options = {"strategy": fw.Anneal(restart=None, n_initial=1), "n_iter": 120, "random_state": 0}
    table = fw.minimize(lambda p: math.dist(p.values(), [0.4] * 5), space, **options).table()
    names = [f"param_{name}" for name in space]
    moves = np.array([[row[n] - current[n] for n in names] for current, row in steps(table)])
    lengths = np.linalg.norm(moves, axis=1)
    assert np.median(lengths[:20]) > 0.3 and np.median(lengths[-20:]) < 0.06
    assert 0.3 < (np.abs(moves) > 1e-12).mean() < 0.55


def test_discrete_strides_are_long_at_first_and_adjacent_later():
    space = {name: fw.Int(0, 16) for name in "abcd"}
    options = {"strategy": fw.DiscreteAnneal(n_initial=1), "n_iter": 60, "random_state": 0}
    table = fw.minimize(lambda p: math.dist(p.values(), (3, 13, 6, 11)), space, **options).table()
    pairs = [(current, row) for current, row in steps(table) if row["outcome"] != "restart"]
    moves = np.array([[row[f"param_{n}"] - at[f"param_{n}"] for n in space] for at, row in pairs])
    assert ((moves != 0).sum(axis=1) == 1).all()
    assert np.abs(moves[0]).max() == 8 and np.abs(moves[-5:]).max() <= 2
    assert (moves[:9] != 0).any(axis=0).all(), "the parameters take turns"


@pytest.mark.parametrize("strategy", ["anneal", fw.DiscreteAnneal(t0="auto", alpha=0.9)])
def test_a_worse_step_is_accepted_if_its_draw_is_below_the_probability(strategy):
    table = fw.minimize(loss, MIXED, strategy=strategy, n_iter=60, random_state=0).table()
    worse = table[table.outcome.isin(["accepted", "discarded"])]
    assert len(worse) > 10
    assert ((worse.outcome == "accepted") == (worse.draw < worse.acceptance)).all()


def test_a_walk_goes_on_from_a_better_result_that_was_added():
    space = {name: fw.Real(0, 1) for name in "ab"}
    strategy = fw.Anneal(radius=(0.01, 0.02), n_initial=1)
    with fw.Tuner(space, direction="maximize", strategy=strategy) as tuner:
        for _ in range(3):
            tuner.tell(tuner.ask(), 1.0)
        tuner.add({"a": 0.9, "b": 0.9}, 2.0)
        assert math.dist(tuner.ask().params.values(), (0.9, 0.9)) <= 0.02


def test_default_steps_leave_a_corner_in_many_dimensions():
    space = {f"x{i}": fw.Real(0, 1) for i in range(30)}
    options = {"strategy": fw.Anneal(n_initial=1), "initial": [dict.fromkeys(space, 0.0)]}
    table = fw.minimize(
        lambda p: sum(p.values()), space, n_iter=5, random_state=0, **options
    ).table()
    assert (table["mean"][1:] > 0).all() and (table.outcome[1:] == "discarded").all()


def test_the_default_temperature_accepts_the_first_drop_5_times_in_100():
    strategy = fw.DiscreteAnneal(alpha=1)
    table = fw.minimize(loss, MIXED, strategy=strategy, n_iter=30, random_state=0).table()
    assert table.acceptance[table.acceptance < 1].iloc[0] == pytest.approx(0.05)
