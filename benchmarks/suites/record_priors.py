"""Make the fits that teach the priors and are not stored. It can be stopped and continued.

Each table gets settings of its own, from a Sobol sequence, so together they cover the ranges well.
"""

import time
import zlib

from scipy.stats import qmc

import foldwise as fw
from benchmarks import runs
from benchmarks.priors.families import FAMILIES, STORED
from benchmarks.priors.tables import MOST_VALIDATION_ROWS, SOURCES, load


def setting(family, table, number):
    space = fw.Space(family.ranges)
    unit = qmc.Sobol(len(space), rng=zlib.crc32(table.encode())).random(64)[number]
    params = space.params(next(space.points(unit)))
    return {name: type(value)(float(f"{value:.3g}")) for name, value in params.items()}


def make(family, table, number):
    source, params = SOURCES[table], setting(family, table, number)
    data = load(table, family.most_rows, family.one_hot)
    kind = family.classifier if source.has_classes else family.regressor
    before = time.process_time()
    scores = family.record(kind(**family.fixed, **params), data, source.has_classes)
    seconds = round(time.process_time() - before, 4)
    values = [params[name] for name in family.ranges]
    return {"table": table, "number": number, "values": values, "seconds": seconds} | scores


def plan(name):
    """Every table has its turn before any has another, so an unfinished record is still even."""
    family = FAMILIES[name]
    for number in range(family.n_settings):
        for table, source in SOURCES.items():
            is_dear = min(source.rows, family.most_rows or source.rows) > 2 * MOST_VALIDATION_ROWS
            if not (is_dear and number >= family.n_settings * 2 / 3):
                yield table, number


def main(families=tuple(FAMILIES), folder=str(STORED)):
    for name in families:
        done = {(fit["table"], fit["number"]) for fit in runs.lines(folder, name)}
        for table, number in plan(name):
            if (table, number) not in done:
                runs.keep(folder, name, make(FAMILIES[name], table, number))
