"""Regret after 25 and 50 calls of an objective with one score, against Optuna and Ax.

`--lcbench` is the folder of LCBench's surrogate; without it, those problems are left out. The
peers' runs are stored, and Ax takes about a minute for each. `--development` has the problems that
guided the defaults.
"""

import functools
import logging
import time

import numpy as np
import optuna

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import mean_with_interval, regret
from benchmarks.tasks import objectives
from benchmarks.tasks.functions import CONTINUOUS
from benchmarks.tuners import spaces

STORED = runs.RESULTS / "single_score"
CALLS = (25, 50)
STRATEGIES = "bayes", "anneal", "discrete_anneal", "swarm", "adaptive_swarm", "random"
#: The random draws whose best and median scale the regret. Real fits get fewer.
N_DRAWS, N_FITTED_DRAWS = 20_000, 1000


def by_optuna(loss, space, seed):
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda trial: loss(spaces.suggest(trial, space)), n_trials=CALLS[-1])


def by_ax(loss, space, seed):
    import torch
    from ax.api.client import Client

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    client = Client(random_seed=seed)
    client.configure_experiment(spaces.for_ax(space))
    client.configure_optimization("-loss")
    for _ in range(CALLS[-1]):
        ((index, given),) = client.get_next_trials(1).items()
        params = spaces.params_from(space, lambda key, parameter, given=given: given[key])
        client.complete_trial(index, {"loss": loss(params)})


def by_foldwise(strategy, loss, space, seed):
    options = {"n_iter": CALLS[-1], "random_state": seed}
    with fw.Tuner(space, direction="minimize", strategy=strategy, **options) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, loss(task.params))


def make_run(method, problems, name, seed):
    """Return the lowest loss after each call, and the tuner's own milliseconds a call."""
    loss, space = problems[name](seed)
    losses, own_seconds, last = [], [], time.process_time()

    def noted(params):
        nonlocal last
        own_seconds.append(time.process_time() - last)
        losses.append(float(loss(params)))
        last = time.process_time()
        return losses[-1]

    method(noted, fw.Space(space), seed)
    lowest = np.minimum.accumulate(losses)
    return {"lowest": [float(f"{x:.6g}") for x in lowest], "ms": 1000 * np.mean(own_seconds[1:])}


def make_scale(problems, name, seed):
    loss, space = problems[name](seed)
    space, count = fw.Space(space), N_FITTED_DRAWS if name.startswith("branched") else N_DRAWS
    points = space.points(np.random.default_rng(0).random((count, len(space))))
    losses = [loss(space.params(point)) for point in points]
    return {"best": 0 if name in CONTINUOUS else min(losses), "median": np.median(losses)}


def regrets(problems, made):
    """Return each run's regret after each of CALLS."""
    keys = [(name, 0) for name in problems]
    scales = runs.stored(STORED, "scale", keys, functools.partial(make_scale, problems))
    return {
        (name, seed): regret(
            [run["lowest"][n - 1] for n in CALLS],
            scales[name, 0]["best"],
            scales[name, 0]["median"],
        )
        for (name, seed), run in made.items()
    }


def _rows(problems, n_seeds, n_ax_seeds, strategies):
    def stored(peer, method, count):
        keys = [(name, seed) for seed in range(count) for name in problems]
        return runs.stored(STORED, peer, keys, functools.partial(make_run, method, problems))

    made = {"Optuna": stored("optuna", by_optuna, n_seeds), "Ax": stored("ax", by_ax, n_ax_seeds)}
    for strategy in strategies:
        method = functools.partial(by_foldwise, strategy)
        made[f"`{strategy}`"] = {key: make_run(method, problems, *key) for key in made["Optuna"]}
    of_optuna = regrets(problems, made["Optuna"])
    # A peer's mean over its seeds is the fairest reference for a method with fewer seeds.
    by_problem = {n: np.mean([of_optuna[n, s] for s in range(n_seeds)], axis=0) for n in problems}
    for label, own in made.items():
        if keys := list(own):
            values = np.array(list(regrets(problems, own).values()))
            leads = np.array([by_problem[name] for name, _ in keys]) - values
            cells = (output.signed_interval(mean_with_interval(x, keys), 3) for x in leads.T)
            means = (output.signed(mean, 3) for mean in values.mean(axis=0))
            milliseconds = np.mean([run["ms"] for run in own.values()])
            yield label, len(keys), *means, *cells, f"{milliseconds:.1f}"


def main(lcbench="", development=False, seeds=8, ax_seeds=1, strategies=STRATEGIES):
    part = objectives.development if development else objectives.set_aside
    public = part(objectives.tabulated()) | (part(objectives.lcbench(lcbench)) if lcbench else {})
    groups = {
        "Public benchmarks": (public, 0 if development else ax_seeds),
        "Nested conditions": (part(objectives.branched()), 0),
    }
    groups |= {"Test functions": (CONTINUOUS, 0)} if development else {}
    header = ["Method", "Runs", *(f"Regret at {n}" for n in CALLS)]
    header += [*(f"Lead over Optuna at {n}" for n in CALLS), "ms a proposal"]
    for title, (problems, n_ax_seeds) in groups.items():
        output.print_table(title, header, _rows(problems, seeds, n_ax_seeds, strategies))
