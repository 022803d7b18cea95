"""Learn a prior from the recorded fits."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

import foldwise.models
from benchmarks import runs
from benchmarks.priors import model
from benchmarks.priors.families import FAMILIES, SIZES, STORED, record_curve
from benchmarks.priors.tables import SOURCES, raw
from foldwise.core.stop_rules import PATIENCE
from foldwise.models.priors import Traits, position
from foldwise.surrogate.prior import polynomials

DATA = Path(foldwise.models.__file__).parent / "prior_data"
#: A booster has a prior for each of these limits on its size, since the best rate depends on it.
CEILINGS = (100, 300, 1000)
N_COMPONENTS = 4
#: A score is minus the log of this plus the relative loss above the table's best.
FLOOR = 0.01
#: What a param is multiplied by before it meets the prior.
SCALES = {"reg_alpha": "over_spread", "C": "over_spread", "gamma": "times_columns"}
_LEAST_SIZE, _FOREST_SIZE = 30, 500


class Table(NamedTuple):
    name: str
    traits: np.ndarray
    #: Settings by params, on the prior's unit scale.
    unit: np.ndarray
    #: For each setting: its relative loss above the best, its seconds, and a booster's best size.
    gaps: np.ndarray
    seconds: np.ndarray
    best_sizes: np.ndarray | None


def axes(name):
    return [
        {"name": param, "low": r.low, "high": r.high, "log": r.log, "scale": SCALES.get(param)}
        for param, r in FAMILIES[name].all_ranges.items()
    ]


def degrees(name):
    n_params = len(FAMILIES[name].all_ranges)
    every = model.degrees_for(n_params, *((4, 4) if n_params == 2 else (2, 3)))
    # A switch has two values, so a line fits it.
    return every[every[:, -1] <= 1] if FAMILIES[name].switch else every


def ceilings(name):
    return CEILINGS if FAMILIES[name].record is record_curve else (None,)


@functools.cache
def n_columns(table):
    return raw(SOURCES[table])[0].shape[1]


def _outcome(fit, ceiling, least_size):
    """The loss, the seconds that a search would spend on it, and the best size."""
    if "variance" in fit:
        return (fit["losses"][0] + fit["variance"] / _FOREST_SIZE) ** 0.5, fit["seconds"], None
    if ceiling is None:
        return fit["losses"][0], fit["seconds"], None
    curve = zip(fit["losses"], SIZES, strict=False)
    loss, size = min(pair for pair in curve if least_size <= pair[1] <= ceiling)
    share = min(PATIENCE * size, ceiling) / SIZES[len(fit["losses"]) - 1]
    return loss, share * fit["seconds"], size


def tables(name, ceiling):
    by_table, least = {}, _LEAST_SIZE
    if ceiling:
        booster = FAMILIES[name].regressor()
        adapter = foldwise.models.adapter_for(booster)
        booster.set_params(**{adapter.size_name(booster): ceiling})
        least = max(least, adapter.least_shared_size(booster))
    for fit in runs.lines(STORED, name):
        by_table.setdefault(fit["table"], []).append(fit)
    for table, fits in by_table.items():
        source, values = SOURCES[table], np.array([fit["values"] for fit in fits])
        rows = min(source.rows, FAMILIES[name].most_rows or source.rows)
        losses, seconds, sizes = map(
            np.array, zip(*(_outcome(f, ceiling, least) for f in fits), strict=True)
        )
        yield Table(
            table,
            Traits(rows, n_columns(table), source.has_classes).as_vector(),
            np.column_stack([position(axis, values[:, i]) for i, axis in enumerate(axes(name))]),
            losses / losses.min() - 1,
            seconds,
            sizes if ceiling else None,
        )


def learn(sources, degrees):
    """One prior. The last of its traits is the offset of the best number of rounds."""
    bases = [polynomials(table.unit, degrees) for table in sources]

    def regress(traits, responses):
        observed = [model.Observed(*each) for each in zip(traits, bases, responses, strict=True)]
        return model.fit(observed, degrees)

    log_size, offsets = np.zeros(len(degrees)), np.zeros(len(sources))
    if sources[0].best_sizes is not None:
        log_sizes = [np.log(table.best_sizes) for table in sources]
        log_size = regress(np.ones((len(sources), 1)), log_sizes).mean[0]
        pairs = zip(log_sizes, bases, strict=True)
        offsets = np.array([np.mean(y - basis @ log_size) for y, basis in pairs])
    traits = np.column_stack([[table.traits for table in sources], offsets])
    score = regress(traits, [-np.log(table.gaps + FLOOR) for table in sources])
    log_cost = regress(traits, [np.log(table.seconds) for table in sources]).mean
    # Only differences between settings matter, so the constant terms are left out.
    score.mean[:, 0] = log_cost[:, 0] = score.covariance[0] = score.covariance[:, 0] = 0
    variances, directions = np.linalg.eigh(score.covariance)
    components = (directions * np.sqrt(np.abs(variances))).T[::-1][:N_COMPONENTS]
    return {
        "score": score.mean,
        "components": components,
        "log_cost": log_cost,
        "log_size": log_size,
    }


def as_data(name, tables_by_ceiling):
    """What a file of `foldwise/models/prior_data` holds."""
    priors = []
    for ceiling, sources in tables_by_ceiling.items():
        parts = learn(sources, degrees(name))
        # Adding zero turns -0.0 into 0.0.
        rounded = {part: (values.round(3) + 0.0).tolist() for part, values in parts.items()}
        priors.append({"ceiling": ceiling} | rounded)
    return {"axes": axes(name), "degrees": degrees(name).tolist(), "priors": priors}
