import math

import pytest
from helpers import NAMES

import foldwise as fw

SPACE = {name: fw.Real(0, 1) for name in ("inert", "weak", "strong", "idle", "middling")}


def bowl(p):
    return 4 * (p["strong"] - 0.3) ** 2 + 2 * (p["middling"] - 0.3) ** 2 + (p["weak"] - 0.3) ** 2


@pytest.mark.parametrize("strategy", sorted(set(NAMES) - {"sequential_grid"}))
def test_it_ranks_a_known_function(strategy):
    n_iter = 243 if strategy == "grid" else 80
    shares = fw.minimize(bowl, SPACE, strategy=strategy, n_iter=n_iter, random_state=0).importance()
    assert list(shares.index[:3]) == ["strong", "middling", "weak"]
    assert shares[["inert", "idle"]].max() < 0.02
    assert shares.sum() == pytest.approx(1)


def test_it_gives_the_published_total_effects_of_the_ishigami_function():
    def ishigami(p):
        return math.sin(p["a"]) * (1 + 0.1 * p["c"] ** 4) + 7 * math.sin(p["b"]) ** 2

    space = {name: fw.Real(-math.pi, math.pi) for name in "abcd"}
    results = fw.maximize(ishigami, space, strategy="space_filling", n_iter=250, random_state=0)
    totals = {"a": 0.5576, "b": 0.4424, "c": 0.2437, "d": 0}
    expected = {name: total / sum(totals.values()) for name, total in totals.items()}
    assert results.importance().to_dict() == pytest.approx(expected, abs=0.05)


def test_categories_conditions_and_families_count():
    def objective(p):
        return 3 * (p.get("kind") == "b") + p.get("degree", 0) / 10

    mixed = {"kind": ["a", "b"], "degree": fw.Int(0, 9, when={"kind": ["b"]}), "idle": list("xyz")}
    shares = fw.maximize(objective, [mixed, {"other": range(9)}], strategy=fw.Grid(10)).importance()
    assert set(shares.index[:3]) == {"kind", "(family)", "degree"}
    assert shares[["idle", "other"]].max() < 0.01


def test_too_little_evidence_is_said():
    with pytest.raises(ValueError, match="needs 3 candidates"):
        fw.minimize(bowl, SPACE, n_iter=2).importance()
    with pytest.warns(fw.FoldwiseWarning, match="6 candidates are too few to rank 5"):
        fw.minimize(bowl, SPACE, n_iter=6).importance()
    assert not fw.minimize(lambda p: 1, SPACE, strategy="random", n_iter=20).importance().any()


@pytest.mark.parametrize("seed", range(4))
def test_a_loss_that_diverges_is_minimised_and_blamed_on_the_right_parameters(seed):
    def descent(p):
        return sum((1 - p["rate"] * p["scale"] * k) ** 100 for k in (0.01, 0.1, 1)) / 3

    space = {"rate": fw.Real(1e-3, 10, log=True), "scale": fw.Real(0.1, 10, log=True)}
    results = fw.minimize(descent, space | {"idle": fw.Real(0, 1)}, n_iter=50, random_state=seed)
    # The least is 0.048, just short of diverging; a rate that is half as large gives 0.125.
    assert results.best_score < 0.1
    assert results.importance()["idle"] < 0.05
