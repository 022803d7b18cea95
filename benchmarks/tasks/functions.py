"""Test functions over mixed spaces. Each is lowest, at 0, in a place that the seed chooses."""

import math

import numpy as np

import foldwise as fw


def bowl(seed):
    """Reals, a log range, an integer, an ordinal and a choice, with no interactions."""
    a, b, c, d, e, f = np.random.default_rng(seed).uniform(0.1, 0.9, 6)
    sizes, kinds = [1, 2, 4, 8, 16, 32], ["w", "x", "y", "z"]
    space = {
        "a": fw.Real(0, 1),
        "b": fw.Real(-5, 5),
        "c": fw.Real(1e-4, 1, log=True),
        "d": fw.Int(0, 10),
        "e": fw.Ordinal(sizes),
        "f": kinds,
    }

    def loss(p):
        return (
            (p["a"] - a) ** 2
            + (p["b"] / 10 + 0.5 - b) ** 2
            + (math.log10(p["c"]) / 4 + 1 - c) ** 2
            + ((p["d"] - round(10 * d)) / 10) ** 2
            + ((sizes.index(p["e"]) - int(6 * e)) / 6) ** 2
            + 0.1 * (p["f"] != kinds[int(4 * f)])
        )

    return loss, space


def ridge(seed):
    """Like boosting: the rate and the rounds trade off, and two parameters hardly matter."""
    a, b, c, d = np.random.default_rng(seed).uniform(0.2, 0.8, 4)
    space = {
        "rate": fw.Real(0.003, 0.3, log=True),
        "rounds": fw.Int(10, 1000, log=True),
        "depth": fw.Int(1, 10),
        "share": fw.Real(0.3, 1),
        "penalty": fw.Real(1e-3, 10, log=True),
        "policy": ["depth", "loss"],
        "bins": fw.Ordinal([32, 64, 128, 256]),
    }

    def loss(p):
        rate = math.log(p["rate"] / 0.003, 100)
        work = rate + math.log(p["rounds"] / 10, 100) - (0.5 + a)
        return (
            1
            - math.exp(-4 * work**2)
            + 0.3 * (rate - a) ** 2
            + 0.5 * ((p["depth"] - round(10 * b)) / 10) ** 2
            + 0.3 * ((p["share"] - 0.3) / 0.7 - c) ** 2
            + 0.02 * (p["policy"] != ["depth", "loss"][int(d > 0.5)])
        )

    return loss, space


def branches(seed):
    """Conditional parameters and a constraint."""
    a, b, c, d = np.random.default_rng(seed).uniform(0.1, 0.7, 4)
    parameters = {
        "kernel": ["linear", "rbf", "poly"],
        "cost": fw.Real(0, 1),
        "mix": fw.Real(0, 1),
        "width": fw.Real(0, 1, when={"kernel": ["rbf", "poly"]}),
        "degree": fw.Int(2, 6, when={"kernel": ["poly"]}),
        "keep": fw.Int(1, 50),
    }

    def loss(p):
        return (
            {"linear": 0.25, "rbf": 0.0, "poly": 0.05}[p["kernel"]]
            + (p["cost"] - a) ** 2
            + (p["mix"] - b) ** 2
            + 2 * (p.get("width", c) - c) ** 2
            + 0.03 * abs(p.get("degree", 3) - 3)
            + ((p["keep"] - round(50 * d)) / 50) ** 2
        )

    return loss, fw.Space(parameters, constraint=lambda p: p["cost"] + p["mix"] < 1.5)


def ripples(seed):
    """A bowl with local minima."""
    best = np.random.default_rng(seed).uniform(0.15, 0.85, 5)
    space = {f"x{i}": fw.Real(0, 1) for i in range(4)} | {"n": fw.Int(0, 20), "k": ["a", "b", "c"]}

    def loss(p):
        gap = np.array(
            [p[f"x{i}"] - best[i] for i in range(4)] + [(p["n"] - round(20 * best[4])) / 20]
        )
        waves = 0.02 * (1 - np.cos(6 * np.pi * gap))
        return float(np.sum(gap**2 + waves)) + 0.08 * (p["k"] != "abc"[seed % 3])

    return loss, space


def lattice(seed):
    """Eight discrete parameters that interact."""
    rng = np.random.default_rng(seed)
    best, mixing = rng.integers(7, size=6), np.eye(6) + 0.25 * rng.normal(size=(6, 6))
    space = {f"n{i}": fw.Int(0, 6) for i in range(6)} | {"k": list("abc"), "on": [True, False]}

    def loss(p):
        gap = mixing @ (np.array([p[f"n{i}"] for i in range(6)]) - best) / 6
        return float(gap @ gap) + 0.1 * (p["k"] != "abc"[seed % 3]) + 0.05 * (p["on"] != seed % 2)

    return loss, space


def wide(seed):
    """Twelve parameters of falling importance."""
    best = np.random.default_rng(seed).uniform(0, 1, 10)
    space = {f"x{i}": fw.Real(0, 1) for i in range(8)} | {f"x{i}": fw.Int(0, 100) for i in (8, 9)}
    space |= {"k": list("abcde"), "on": [True, False]}

    def loss(p):
        gaps = [p[f"x{i}"] - best[i] for i in range(8)]
        gaps += [(p[f"x{i}"] - round(100 * best[i])) / 100 for i in (8, 9)]
        return sum(0.7**i * abs(gap) for i, gap in enumerate(gaps[::-1])) + 0.1 * (p["k"] != "c")

    return loss, space


#: Defaults were chosen on the first four. `wide` also shaped how `Anneal` moves integers.
FUNCTIONS = {f.__name__: f for f in (bowl, ridge, branches, ripples, lattice, wide)}


def branin(p):
    """Its least value is 0.397887, on x in [-5, 10] and y in [0, 15]."""
    x, y = p["x"], p["y"]
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def _shifted(formula, d, low, high):
    """A formula that is lowest at 0, with that point moved to where the seed chooses."""

    def problem(seed):
        best = np.random.default_rng(seed).uniform(low, high, d) * 0.9
        space = {f"x{i}": fw.Real(low, high) for i in range(d)}
        return lambda p: formula(np.array([p[name] for name in space]) - best), space

    return problem


def _ackley(x):
    waves = np.exp(np.mean(np.cos(2 * np.pi * x)))
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - waves


def _griewank(x):
    return 1 + x @ x / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def _levy(x):
    w = 1 + x / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle + last


def _rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def _rosenbrock(x):
    return np.sum(100 * (x[1:] + 1 - (x[:-1] + 1) ** 2) ** 2 + x[:-1] ** 2)


def _ellipsoid(x):
    return np.geomspace(1, 1000, len(x)) @ x**2


CONTINUOUS = {
    "branin 2": lambda seed: (branin, {"x": fw.Real(-5, 10), "y": fw.Real(0, 15)}),
    "rastrigin 3": _shifted(_rastrigin, 3, -5.12, 5.12),
    "rosenbrock 4": _shifted(_rosenbrock, 4, -2, 2),
    "ackley 5": _shifted(_ackley, 5, -20, 20),
    "levy 8": _shifted(_levy, 8, -10, 10),
    "griewank 10": _shifted(_griewank, 10, -600, 600),
    "ellipsoid 15": _shifted(_ellipsoid, 15, -5, 5),
    "ackley 20": _shifted(_ackley, 20, -20, 20),
}
