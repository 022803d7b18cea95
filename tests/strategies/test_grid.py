import pytest
from helpers import Calls

import foldwise as fw


def column(parameter, levels):
    results = fw.minimize(lambda p: 0, {"p": parameter}, strategy=fw.Grid(levels))
    return results.table()["param_p"].tolist()


def test_levels_are_even_on_the_parameters_scale():
    assert column(fw.Real(0, 1), 3) == [0, 0.5, 1]
    assert column(fw.Real(1e-3, 10, log=True), 5) == [0.001, 0.01, 0.1, 1, 10]
    assert column(fw.Int(1, 10), 3) == [1, 5, 10]
    assert column(fw.Int(1, 1000, log=True), 4) == [1, 10, 100, 1000]
    assert column(fw.Int(1, 2), 5) == [1, 2]
    assert column(fw.Real(0, 1), {"p": 2}) == [0, 1]
    assert column(list("abcde"), 2) == list("abcde")


def test_a_value_that_switches_a_parameter_on_is_in_the_grid():
    space = {"n": fw.Int(0, 10), "extra": fw.Int(1, 1, when={"n": [7]})}
    assert fw.maximize(len, space, strategy="grid").best_params == {"n": 7, "extra": 1}


def test_a_huge_grid_is_lazy_and_needs_a_budget():
    space = {f"p{i}": range(100) for i in range(30)}
    assert fw.minimize(len, space, strategy="grid", n_iter=5).n_fits == 5
    with pytest.raises(ValueError, match="without a budget"):
        fw.minimize(len, space, strategy="grid")


def test_each_stage_freezes_its_winner():
    objective = Calls(lambda p: abs(p["a"] - p["b"] - 2) + abs(p["c"] - p["a"]))
    space = {name: fw.Int(0, 2) for name in "abc"}
    results = fw.minimize(objective, space, strategy=fw.SequentialGrid([["a", "b"], "c"]))
    table = results.table()
    assert table.stage.tolist() == [1] * 9 + [2] * 2
    assert set(table.param_c[:9]) == {1}
    assert table[9:].filter(like="param_").to_numpy().tolist() == [[1, 0, 0], [1, 0, 2]]


def test_a_long_stage_is_run_whole():
    space = {"a": range(200), "b": [0, 1]}
    results = fw.maximize(lambda p: p["a"] + p["b"], space, strategy="sequential_grid")
    assert (results.n_fits, results.best_score) == (201, 200)
