"""What each default of the start and the steps gives, on `single_score`'s development problems.

Each of `--changes` gives a row: a constant such as `strategies.steps.FIRST_WIDTH=0.3`, a name from
`tuners/without.py`, or an option of the strategy such as `cooling_coef=5`. With `--folds`, each
call adds the noise of a fold, and candidates race. With `--hint`, `initial` has a point of that
quantile among random ones, with two params if `--partial`.
"""

import contextlib
import json

import numpy as np

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import mean_with_interval, regret
from benchmarks.suites import single_score
from benchmarks.tasks import objectives
from benchmarks.tasks.functions import CONTINUOUS
from benchmarks.tuners import without
from foldwise.strategies import STRATEGIES

#: A fold's noise, as a share of the gap from the best loss to the median.
FOLD_NOISE = 0.15


def _hint(loss, space, quantile, is_partial, rng):
    drawn = list(map(space.params, space.points(rng.random((50, len(space))))))
    params = sorted(drawn, key=loss)[int(50 * quantile)]
    return [
        {name: params[name] for name in rng.permutation(list(params))[: 2 if is_partial else None]}
    ]


def regrets(problem, scale, seed, strategy, folds, hint, is_partial):
    """Return the pick's regret, without the folds' noise, after the fits of each budget."""
    (loss, space), rng, losses, found = problem(seed), np.random.default_rng(seed), {}, []
    space, budgets = fw.Space(space), (15 * folds, 30 * folds) if folds > 1 else single_score.CALLS
    initial = _hint(loss, space, hint, is_partial, rng) if hint else None
    noise = (folds > 1) * FOLD_NOISE * (scale["median"] - scale["best"])
    options = {"folds": folds, "initial": initial, "random_state": seed, "max_fits": 10**6}
    with fw.Tuner(space, direction="minimize", strategy=strategy, **options) as tuner:
        for n_fits in range(1, budgets[-1] + 1):
            task = tuner.ask()
            if (key := str(task.params)) not in losses:
                losses[key] = loss(task.params)
            tuner.tell(task, losses[key] + noise * rng.normal())
            if n_fits in budgets:
                found.append(losses[str(tuner.results.best_params)])
    return regret(found, scale["best"], scale["median"])


def main(
    strategy="anneal",
    changes=(),
    lcbench="",
    group="public",
    seeds=8,
    folds=1,
    hint=0.0,
    partial=False,
):
    problems = objectives.development(objectives.branched()) if group == "branched" else CONTINUOUS
    if group == "public":
        problems = objectives.development(objectives.tabulated())
        problems |= objectives.development(objectives.lcbench(lcbench)) if lcbench else {}
    scales = runs.read(single_score.STORED, "scale")
    keys, usual = [(name, seed) for name in problems for seed in range(seeds)], None
    for change in ("", *changes):
        name, _, value = change.partition("=")
        is_option = bool(value) and "." not in name
        made = STRATEGIES[strategy](**{name: json.loads(value)} if is_option else {})
        patch = getattr(without, change, None) or without.other_constants(change.split())
        with contextlib.nullcontext() if is_option else patch:
            own = [
                regrets(problems[n], scales[n, 0], s, made, folds, hint, partial) for n, s in keys
            ]
        usual = np.array(own) if usual is None else usual
        added = mean_with_interval((own - usual).mean(axis=1), keys)
        means = np.mean(own, axis=0).round(3)
        print(
            f"{change or strategy:45} {means} added {output.signed_interval(added, 3)}", flush=True
        )
