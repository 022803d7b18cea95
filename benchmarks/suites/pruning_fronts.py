"""Whether pruning helps with two objectives: the last loss of a network, and its weights.

It replays searches on the recorded curves. A run's score is the hypervolume of its whole runs.
"""

import moocore
import numpy as np

import foldwise as fw
from benchmarks import output
from benchmarks.measures import mean_with_interval
from benchmarks.tasks import training
from benchmarks.tasks.training import GRID

EPOCHS = (200, 400, 800)


def log_weights(params):
    """As if each network had 50 inputs."""
    return np.log(50 * params["width"] + (params["depth"] - 1) * params["width"] ** 2)


def shares_of_best(name, seed, pruning):
    """Return the hypervolume after each of EPOCHS, as a share of that of the whole grid."""
    found, spent = [], [0]

    def objective(params, trial):
        for loss in training.curve_of(name, params):
            spent[0] += 1
            trial.report((loss, log_weights(params)))
        found.append((spent[0], loss, log_weights(params)))
        return {"loss": loss, "size": log_weights(params)}

    fw.minimize(
        objective,
        {param: fw.Ordinal(values) for param, values in GRID.items()},
        metric=["loss", "size"],
        pruning=pruning,
        n_iter=10**4,
        on_result=lambda results: spent[0] >= EPOCHS[-1],
        random_state=seed,
    )
    last = training.curves(name)[..., -1]
    every = [
        (np.nanmin(last[i, j]), log_weights({"width": width, "depth": depth}))
        for i, width in enumerate(GRID["width"])
        for j, depth in enumerate(GRID["depth"])
    ]
    reference = np.nanmedian(last), max(size for _, size in every) + 0.5
    rows = np.nan_to_num(found, nan=reference[0])
    volumes = [moocore.hypervolume(rows[rows[:, 0] <= n, 1:], ref=reference) for n in EPOCHS]
    return np.array(volumes) / moocore.hypervolume(every, ref=reference)


def main(seeds=10):
    keys = [(name, seed) for name in training.TASKS for seed in range(seeds)]
    plain, pruned = (
        100 * np.array([shares_of_best(*key, pruning) for key in keys])
        for pruning in (None, "asha")
    )
    gains = (output.signed_interval(mean_with_interval(g, keys), 1) for g in (pruned - plain).T)
    output.print_table(
        "Hypervolume, in percent of the whole grid's",
        ["Epochs", "Without pruning", "Gain from ASHA"],
        zip(EPOCHS, plain.mean(axis=0).round(1), gains, strict=True),
    )
