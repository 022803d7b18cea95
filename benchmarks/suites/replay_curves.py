"""Replay the recorded curves under each rule for ending a fit, and print what it costs and saves.

A fit that is ended too soon loses score; the work is its rounds as a share of the last size.
"""

import itertools
from unittest import mock

import numpy as np

from benchmarks import runs
from benchmarks.priors.families import FAMILIES, SIZES, STORED
from foldwise.core import stop_rules

BOOSTERS = ("xgboost", "lightgbm", "hist_gradient_boosting")
#: The default spaces start at this size.
FIRST = next(i for i, size in enumerate(SIZES) if size >= 30)


def curves(measure):
    """By library and table, each fit's learning rate and scores, with higher being better."""
    groups = {}
    for name in BOOSTERS:
        rate = list(FAMILIES[name].ranges).index("learning_rate")
        for fit in runs.lines(STORED, name):
            if measure in fit:
                scores = [-loss for loss in fit[measure][FIRST:]]
                groups.setdefault((name, fit["table"]), []).append((fit["values"][rate], scores))
    return list(groups.values())


def replay(rate, scores, target=None):
    """The best score seen, and the size at which the fit ended."""
    rule, sizes = stop_rules.BoostingStop(target), SIZES[FIRST:]
    for n in range(1, len(scores) + 1):
        is_warm = sizes[n - 1] >= rule.earliest_end(rate)
        if is_warm and rule.should_stop(sizes[:n], scores[:n], SIZES[-1]):
            break
    return max(scores[:n]), sizes[n - 1]


def measure(groups):
    """Against a leader that a tenth of the fits would beat, without and with it as the target."""
    loss, work, work_with_target, missed = [], [], [], []
    for fits in groups:
        leader = np.quantile([max(scores) for _, scores in fits], 0.9)
        for rate, scores in fits:
            seen, size = replay(rate, scores)
            loss.append(100 * (seen / max(scores) - 1) if max(scores) else 0)
            work.append(size / SIZES[-1])
            seen, size = replay(rate, scores, leader)
            work_with_target.append(size / SIZES[-1])
            if max(scores) > leader:
                missed.append(seen <= leader)
    return np.mean(loss), np.mean(work), np.mean(work_with_target), np.mean(missed)


def main():
    for name in ("losses", "errors"):
        groups = curves(name)
        print(f"\n{sum(map(len, groups))} curves of {name}")
        print("patience warm-up roughness  loss %   work  with a target  better fits missed")
        for constants in itertools.product((1.2, 1.5, 1.9), (2, 3, 5), (0, 1, 2)):
            changes = dict(zip(("PATIENCE", "WARM_UP", "ROUGHNESS"), constants, strict=True))
            with mock.patch.multiple(stop_rules, **changes):
                figures = measure(groups)
            print("{:8} {:7} {:9} {:7.3f} {:6.2f} {:14.2f} {:19.1%}".format(*constants, *figures))
