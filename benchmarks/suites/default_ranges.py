"""What each end of a default range costs, by a smooth fit to each table's recorded losses.

A figure is the mean loss, in percent, of keeping that one param within that end. An end that
costs 0.05 or more is moved to that of the recorded range.
"""

import numpy as np

import foldwise as fw
from benchmarks.priors import learn, model
from benchmarks.priors.families import FAMILIES
from foldwise.models.priors import position
from foldwise.surrogate.prior import polynomials

N_DRAWS = 40_000
#: A search ends among the best few of the draws, and the very best is the fit's own luck.
N_BEST = 100


def main():
    for name, family in FAMILIES.items():
        tables, degrees = list(learn.tables(name, learn.ceilings(name)[-1])), learn.degrees(name)
        observed = [
            model.Observed(t.traits, polynomials(t.unit, degrees), -np.log(t.gaps + learn.FLOOR))
            for t in tables
        ]
        fitted = model.fit(observed, degrees)
        weights = np.array([table.traits for table in tables]) @ fitted.mean + fitted.deviations
        unit = np.random.default_rng(0).random((N_DRAWS, len(family.all_ranges)))
        if family.switch:
            unit[:, -1] = 0
        percent = 100 * np.exp(-polynomials(unit, degrees) @ weights.T)

        def loss(allowed, percent=percent):
            return np.sort(percent[allowed], axis=0)[:N_BEST].mean()

        print(name)
        defaults, whole = fw.default_space(family.regressor()), loss(slice(None))
        for i, axis in enumerate(learn.axes(name)[: len(family.ranges)]):
            own = defaults[axis["name"]]
            # Gamma is recorded as a multiple of one over the columns, of which 15 are typical.
            scale = 15 if axis["scale"] == "times_columns" else 1
            low, high = position(axis, scale * np.array([own.low, own.high]))
            below, above = (loss(mask) - whole for mask in (unit[:, i] >= low, unit[:, i] <= high))
            ends = f"from {own.low:<6g} {below:5.2f}   to {own.high:<5g} {above:5.2f}"
            print(f"  {axis['name']:18} {ends}   recorded from {axis['low']:g} to {axis['high']:g}")
