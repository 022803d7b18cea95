"""Make the fits that teach the priors and are not stored. It can be stopped and continued.

Each table gets settings of its own, from a Sobol sequence, so together they cover the ranges well.
"""

import statistics
import time
import zlib

from scipy.stats import qmc

import foldwise as fw
from benchmarks import runs
from benchmarks.priors.families import FAMILIES, STORED
from benchmarks.priors.tables import MOST_VALIDATION_ROWS, SOURCES, load

N_TIMED_AGAIN = 25


def setting(family, table, number):
    space = fw.Space(family.ranges)
    unit = qmc.Sobol(len(space), rng=zlib.crc32(table.encode())).random(64)[number]
    params = space.params(next(space.points(unit)))
    switch = {family.switch: number >= family.n_settings} if family.switch else {}
    return {name: type(value)(float(f"{value:.3g}")) for name, value in params.items()} | switch


def make(family, table, number):
    source, params = SOURCES[table], setting(family, table, number)
    data = load(table, family.most_rows, family.one_hot)
    kind = family.classifier if source.has_classes else family.regressor
    before = time.process_time()
    scores = family.record(kind(**family.fixed, **params), data, source.has_classes)
    seconds = round(time.process_time() - before, 4)
    values = [params[name] for name in family.all_ranges]
    return {"table": table, "number": number, "values": values, "seconds": seconds} | scores


def plan(name):
    """Every table has its turn before any has another, so an unfinished record is still even."""
    family = FAMILIES[name]
    for number in range(family.n_settings * (4 if family.switch else 3) // 3):
        for table, source in SOURCES.items():
            is_dear = min(source.rows, family.most_rows or source.rows) > 2 * MOST_VALIDATION_ROWS
            if not (is_dear and family.n_settings * 2 / 3 <= number < family.n_settings):
                yield table, number


def slowness(family, stored):
    """Return how much longer fits take now than the first stored ones did."""
    again = [(make(family, fit["table"], fit["number"]), fit) for fit in stored[:N_TIMED_AGAIN]]
    return statistics.median([now["seconds"] / then["seconds"] for now, then in again] or [1])


def main(families=tuple(FAMILIES), folder=str(STORED)):
    for name in families:
        family, stored = FAMILIES[name], runs.lines(folder, name)
        done = {(fit["table"], fit["number"]) for fit in stored}
        lacking = [key for key in plan(name) if key not in done]
        # The priors compare the seconds of fits, so all must be on one machine's scale.
        factor = slowness(family, stored) if lacking else 1
        for table, number in lacking:
            fit = make(family, table, number)
            runs.keep(folder, name, fit | {"seconds": round(fit["seconds"] / factor, 4)})
