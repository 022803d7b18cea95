"""What another `max_bin` changes in loss and in time, by the size of the table.

Each of the priors' tables is fitted at its best recorded setting. A large table has no recorded
fits, and takes the best setting of the largest one that has.
"""

import functools
import time

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks import output, runs
from benchmarks.measures import mean_with_interval
from benchmarks.priors import families
from benchmarks.priors.tables import LARGE_SOURCES, SOURCES, load

STORED = runs.RESULTS / "bins"
USUAL, OTHERS = 255, (63, 1023)
WIDTHS = (10, 30, 100)
ALL_SOURCES = SOURCES | LARGE_SOURCES
#: The least and most rows of each group of tables.
GROUPS = ((0, 2999), (3000, 9999), (10_000, 49_999), (50_000, 150_000))


def make_run(library, table, seed):
    family, source = families.FAMILIES[library], ALL_SOURCES[table]
    recorded = table if table in SOURCES else list(SOURCES)[-1]
    fits = (fit for fit in runs.lines(families.STORED, library) if fit["table"] == recorded)
    values = min(fits, key=lambda fit: min(fit["losses"]))["values"]
    params = family.fixed | dict(zip(family.all_ranges, values, strict=True))
    if table in LARGE_SOURCES:
        params |= {"learning_rate": 0.1, "colsample_bytree": 1}
    kind, data, run = family.classifier if source.has_classes else family.regressor, load(table), {}
    for n_bins in (USUAL, *OTHERS):
        model, before = (
            kind(**params | {"random_state": seed + 1}, max_bin=n_bins),
            time.process_time(),
        )
        losses = family.record(model, data, source.has_classes)["losses"]
        seconds = (time.process_time() - before) / families.SIZES[len(losses) - 1]
        run[str(n_bins)] = [min(losses), round(seconds, 6)]
    return run


def time_ratio(library, n_columns):
    """Return how much longer a fit with the most bins takes, if every column is continuous."""
    X, y = make_friedman1(50_000, n_columns, noise=1, random_state=0)
    family, seconds = families.FAMILIES[library], []
    for n_bins in (USUAL, OTHERS[-1]):
        before = time.process_time()
        family.regressor(**family.fixed, max_bin=n_bins).fit(X, y)
        seconds.append(time.process_time() - before)
    return seconds[1] / seconds[0]


def main(libraries=("lightgbm", "xgboost")):
    rows = []
    for library in libraries:
        keys = [(table, 0) for table in ALL_SOURCES]
        made = runs.stored(STORED, library, keys, functools.partial(make_run, library))
        for least, most in GROUPS:
            own = [key for key in keys if least <= ALL_SOURCES[key[0]].rows <= most]
            rows.append([library, f"{least:,} to {most:,}", len(own)])
            for n_bins in OTHERS:
                ratios = (np.divide(made[key][str(n_bins)], made[key][str(USUAL)]) for key in own)
                losses, seconds = np.array(list(ratios)).T
                change = output.signed_interval(mean_with_interval(100 * (losses - 1), own))
                rows[-1] += [change, f"{np.median(seconds):.2f}"]
    cells = (cell for n in OTHERS for cell in (f"{n} bins: loss, %", "Time a round"))
    output.print_table(f"Beside {USUAL} bins", ["Library", "Rows", "Tables", *cells], rows)
    rows = ([name, *(f"{time_ratio(name, n):.2f}" for n in WIDTHS)] for name in libraries)
    output.print_table("The time of a fit, by continuous columns", ["Library", *WIDTHS], rows)
