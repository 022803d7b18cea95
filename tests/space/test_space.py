import io
import math
import random
import threading

import numpy as np
import pytest
from helpers import Calls
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

import foldwise as fw
from foldwise.space import values
from foldwise.space.lattice import Lattice, grid_levels


def draws(space, n=2000, seed=0):
    space = space if isinstance(space, fw.Space) else fw.Space(space)
    unit = np.random.default_rng(seed).random((n, len(space)))
    return [space.params(point) for point in space.points(unit)]


def random_parameter(rng):
    low = float(10 ** rng.uniform(-8, 3))
    whole = int(rng.integers(1, 50))
    return [
        fw.Real(-low, low * rng.uniform(0.1, 9)),
        fw.Real(low, low * rng.uniform(1.1, 1e6), log=True),
        fw.Real(0.1, 0.1 * whole + 0.2, step=0.1, log=bool(rng.integers(2))),
        fw.Int(-whole, whole * 3, step=int(rng.integers(1, 4))),
        fw.Int(whole, whole * 1000, log=True),
        fw.Int(whole, whole),
        fw.Ordinal(rng.permutation(whole)),
        [None, "a", (1, 2), 1, 1.0, True],
        stats.gamma(2),
        stats.poisson(whole),
    ][rng.integers(10)]


@pytest.mark.parametrize("seed", range(40))
def test_points_survive_encoding_params_and_saving(seed):
    rng = np.random.default_rng(seed)
    families = [
        {f"p{i}": random_parameter(rng) for i in range(4)}
        | {f"on{k}": [True, False], "extra": fw.Real(0, 1, when={f"on{k}": True})}
        for k in range(rng.integers(1, 4))
    ]
    space = fw.Space(families)
    saved = fw.Space.restore(space.dump())
    assert saved.identity() == space.identity()
    unit = np.vstack([rng.random((20, len(space))), np.zeros(len(space)), np.ones(len(space))])
    for point in space.points(unit):
        params = space.params(point)
        assert space.locate(params) == point
        assert values.token(saved.params(point)) == values.token(params)
        again = next(space.points(np.nan_to_num(space.encode([point]))))
        np.testing.assert_allclose(np.array(again, float), np.array(point, float), 1e-9, 1e-12)


def test_the_ends_of_a_log_range_are_exact():
    space = fw.Space({"x": fw.Real(1e-4, 0.2, log=True)})
    ends = [p[0] for p in space.points(np.array([[0], [1e-17], [1 - 1e-16], [1]]))]
    assert ends[0] == 1e-4 and ends[-1] == 0.2
    assert all(1e-4 <= end <= 0.2 for end in ends)


def test_steps_give_round_numbers():
    seen = {p["x"] for p in draws({"x": fw.Real(-0.2, 0.55, step=0.1)})}
    assert sorted(map(repr, seen)) == sorted(
        ["-0.2", "-0.1", "0.0", "0.1", "0.2", "0.3", "0.4", "0.5"]
    )


def test_integers_are_equally_likely_ends_included():
    counts = np.bincount([p["n"] for p in draws({"n": fw.Int(0, 3)})])
    assert len(counts) == 4 and stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(
    "distribution",
    [
        stats.loguniform(1e-5, 1),
        stats.loguniform(1e-5, 1, loc=3),
        stats.uniform(2, 3),
        stats.expon(scale=10),
        stats.lognorm(2),
        stats.randint(1, 9),
        stats.geom(0.2),
    ],
)
def test_scipy_distributions_keep_their_shape(distribution):
    sample = [p["x"] for p in draws({"x": distribution})]
    assert stats.ks_2samp(sample, distribution.rvs(2000, random_state=1)).pvalue > 0.001
    assert {type(x) for x in sample} == {int if hasattr(distribution, "pmf") else float}


def test_a_uniform_distribution_never_gives_its_bounds():
    space = fw.Space({"C": stats.uniform(0, 4)})
    assert all(0 < point[0] < 4 for point in space.points(np.array([[0.0], [1.0]])))


def test_anything_with_rvs_is_a_distribution():
    class Layers:
        def rvs(self, random_state):
            return (8,) * np.random.default_rng(random_state).integers(1, 4)

    assert {p["layers"] for p in draws({"layers": Layers()})} == {(8,), (8, 8), (8, 8, 8)}


def test_a_list_always_means_choices():
    assert {p["x"] for p in draws({"x": [1, 10]})} == {1, 10}
    assert {p["x"] for p in draws({"x": (1, 5, 10)})} == {1, 5, 10}


def test_numpy_values_become_native():
    params = draws({"a": np.array([50, 10]), "b": np.array(["u", "v"]), "c": fw.Int(np.int8(1), 3)})
    assert [type(value) for value in params[0].values()] == [int, str, int]


def test_families_are_equally_likely_whatever_their_size():
    sample = draws([{"a": range(30)}, {"b": range(120)}])
    assert stats.binomtest(sum("a" in p for p in sample), len(sample)).pvalue > 0.001


def test_inactive_parameters_are_absent_and_names_are_scoped_by_family():
    space = [
        {"kernel": ["rbf", "poly"], "degree": fw.Int(2, 3, when={"kernel": "poly"}), "C": [1]},
        {"kernel": ["linear"], "C": [5, 6]},
    ]
    assert {tuple(p.values()) for p in draws(space)} == {
        ("rbf", 1),
        ("poly", 2, 1),
        ("poly", 3, 1),
        ("linear", 5),
        ("linear", 6),
    }


def test_conditions_chain_in_any_order_of_writing():
    space = {"a": fw.Int(1, 2, when={"b": [1]}), "b": fw.Int(0, 1, when={"c": [1]}), "c": [0, 1]}
    assert {tuple(p) for p in draws(space)} == {("c",), ("b", "c"), ("a", "b", "c")}


def test_a_lattice_runs_in_scikit_learns_order():
    grid = [{"b": [3, 1], "a": ["x", "y"], "c": [None]}, {}, {"z": [1, 2]}]
    space = fw.Space(grid)
    lattice = Lattice(space, grid_levels(space, [3] * len(space)))
    assert [space.params(point) for point in lattice] == list(ParameterGrid(grid))


def test_tokens_tell_types_and_fitted_models_apart():
    assert len(set(map(values.token, [1, 1.0, True, "1", (1,), [1], None, "None"]))) == 8
    assert values.token(SVC().fit([[0], [1]], [0, 1])) != values.token(SVC()) == values.token(SVC())
    assert values.token(SVC(C=2)) != values.token(SVC())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"C": fw.Real(0, 1, log=True)}, "'C'.*low above 0"),
        (lambda: {"C": fw.Real(2, 1)}, "'C'.*swap"),
        (lambda: {"C": fw.Real(0, math.inf)}, "'C'.*finite"),
        (lambda: {"C": fw.Real(0, 1, step=2)}, "'C'.*wider"),
        (lambda: {"n": fw.Int(5, 2)}, "'n'.*swap"),
        (lambda: {"n": fw.Int(1, 2.5)}, "'n'.*use Real"),
        (lambda: {"max_features": fw.Int(1, None)}, "'max_features'.*whole number"),
        (lambda: {"k": []}, "'k'.*empty"),
        (lambda: {"k": fw.Ordinal([])}, "'k'.*empty"),
        (lambda: {"k": "rbf"}, r"'k'.*\['rbf'\]"),
        (lambda: {"k": range(10**12)}, "'k'.*use Int"),
        (lambda: {"k": stats.uniform(0, -1)}, "'k'.*invalid"),
        (list, "space is an empty list"),
        (lambda: [1, 2], "space must be a dict"),
        (lambda: {"kernel": [1], "d": fw.Int(1, 2, when={"kernal": [1]})}, "Did you mean 'kernel'"),
        (lambda: {"k": ["a"], "d": fw.Int(1, 2, when={"k": ["b"]})}, "'d'.*values that it can"),
        (lambda: {"k": fw.Real(0, 1), "d": fw.Int(1, 2, when={"k": [1]})}, "constraint"),
        (lambda: {"a": fw.Int(1, 2, when={"b": 1}), "b": fw.Int(1, 2, when={"a": 1})}, "cycle"),
        (lambda: {f"p{i}": [1] for i in range(1001)}, "over 1,000"),
    ],
)
def test_bad_spaces_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        fw.Space(make())


def test_fitted_models_of_equal_params_are_different_choices():
    models = [Ridge().fit([[0], [1]], [0, target]) for target in (1, 2)]

    def prediction(params):
        return params["model"].predict([[1]])[0]

    for space in ({"model": models}, [{"model": [model]} for model in models]):
        results = fw.maximize(prediction, space, strategy="grid")
        assert len(results) == 2 and results.best_params["model"] is models[1]
    assert fw.Choice([Ridge(), Ridge(), models[0], models[0]]).size == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda n: object(),
        lambda n: threading.Lock(),
        lambda n: io.StringIO(str(n)),
        lambda n: random.Random(n),
        lambda n: np.random.default_rng(),
        lambda n: [{"generator": random.Random(n)}],
    ],
)
def test_objects_that_look_alike_from_outside_are_different_choices(make):
    objective = Calls(lambda params: 0)
    fw.maximize(objective, {"x": [make(0), make(1)]}, strategy="grid")
    assert len(objective.calls) == 2
