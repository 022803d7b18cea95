"""Replay searches on the stored curves, and print the epochs that foldwise needs to match Optuna.

Regret is the gap from a pick's last loss to the best of the grid, as a share of the gap from that
best to the grid's median. Optuna runs 100 trials with each pruner.
"""

import argparse
import warnings

import numpy as np
import optuna
import without
from headline import run
from headline.regret import with_interval
from headline.tables import as_times, print_table
from threadpoolctl import threadpool_limits

import foldwise as fw
from pruning.tasks import (
    DEVELOPMENT,
    GRID,
    N_EPOCHS,
    SET_ASIDE,
    SLOW_START,
    STORED,
    curve_of,
    curves,
)

GROUPS = {"Set aside": SET_ASIDE, "Development": DEVELOPMENT, "Slow start": SLOW_START}
PEERS = {
    "median": optuna.pruners.MedianPruner,
    "asha": optuna.pruners.SuccessiveHalvingPruner,
    "hyperband": lambda: optuna.pruners.HyperbandPruner(max_resource=N_EPOCHS),
}
#: foldwise stops after this many epochs.
MOST_EPOCHS = 700
EPOCHS, SHOWN = np.arange(1, MOST_EPOCHS + 1), [100, 200, 400, 700]


class Meter:
    """Counts epochs, and notes each new best among the runs that reached their end."""

    def __init__(self, name):
        self.name, self.epochs, self.picks = name, 0, []

    def train(self, params, report):
        for loss in curve_of(self.name, params):
            self.epochs += 1
            report(loss)
        if loss < (self.picks[-1][1] if self.picks else np.inf):
            self.picks.append((self.epochs, loss))
        return loss


def with_optuna(name, seed, pruner):
    meter = Meter(name)

    def objective(trial):
        # As places in the grid, the values keep their order for the sampler.
        params = {p: values[trial.suggest_int(p, 0, len(values) - 1)] for p, values in GRID.items()}
        steps = iter(range(1, N_EPOCHS + 1))

        def report(loss):
            trial.report(loss, step := next(steps))
            if step < N_EPOCHS and trial.should_prune():
                raise optuna.TrialPruned

        return meter.train(params, report)

    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(
        study_name=f"{name} {seed}", sampler=sampler, pruner=PEERS[pruner]()
    )
    study.optimize(objective, n_trials=100)
    return {"task": name, "seed": seed, "epochs": meter.epochs, "picks": meter.picks}


def with_foldwise(name, seed, pruning):
    meter = Meter(name)
    fw.minimize(
        lambda params, trial: meter.train(params, trial.report),
        {p: fw.Ordinal(values) for p, values in GRID.items()},
        pruning=pruning,
        n_iter=MOST_EPOCHS,
        on_result=lambda results: meter.epochs >= MOST_EPOCHS,
        random_state=seed,
    )
    return {"task": name, "seed": seed, "epochs": meter.epochs, "picks": meter.picks}


def regret(result, epochs):
    """It is 1 before the first pick, and never above that."""
    last = curves(result["task"])[..., -1]
    best, typical = np.nanmin(last), np.nanmedian(last)
    at, losses = np.array(result["picks"]).T
    regrets = np.minimum((losses - best) / (typical - best), 1)
    return np.append(1, regrets)[np.searchsorted(at, epochs, side="right")]


def peer_runs(pruner, keys):
    label = f"optuna_{pruner}"
    for key in set(keys) - set(run.read(STORED, label)):
        run.keep(STORED, label, with_optuna(*key, pruner))
    return [run.read(STORED, label)[key] for key in keys]


def speed_up(ours, theirs, keys):
    """The peer's mean epochs, over those after which our mean regret is as low as its last."""
    own = np.array([regret(result, EPOCHS) for result in ours])
    final, epochs = np.array([(regret(r, np.inf), r["epochs"]) for r in theirs]).T

    def of(rows):
        reached = own[rows].mean(axis=0) <= final[rows].mean() + 1e-12
        return epochs[rows].mean() / EPOCHS[reached.argmax()] if reached.any() else 0.0

    return with_interval(of, keys)


def compare(title, n_seeds, prunings):
    keys = [(name, seed) for name in GROUPS[title] for seed in range(n_seeds)]
    ours = {p: [with_foldwise(*key, None if p == "none" else p) for key in keys] for p in prunings}
    rows = []
    for pruning, results in ours.items():
        means = np.mean([regret(result, SHOWN) for result in results], axis=0)
        rows.append([f"foldwise, {pruning}", *(f"{mean:.3f}" for mean in means), "", "", ""])
    for pruner in PEERS:
        results = peer_runs(pruner, keys)
        means = np.mean([regret(result, [*SHOWN, np.inf]) for result in results], axis=0)
        epochs = f"{np.mean([result['epochs'] for result in results]):.0f}"
        ratio = as_times(speed_up(ours[prunings[0]], results, keys))
        rows.append([f"Optuna, {pruner}", *(f"{mean:.3f}" for mean in means), epochs, ratio])
    header = ["Method", *(f"At {n}" for n in SHOWN), "At its end", "Its epochs", "Our speed-up"]
    print_table(f"{title}: mean regret by epochs", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m pruning", description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--pruning", nargs="+", default=["asha", "median", "none"])
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument(
        "--set", nargs="*", default=[], metavar="NAME=VALUE", help="constants of foldwise"
    )
    given = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with (
        warnings.catch_warnings(action="ignore"),
        threadpool_limits(1),
        without.other_constants(given.set),
    ):
        for title in given.groups:
            compare(title, given.seeds, given.pruning)
