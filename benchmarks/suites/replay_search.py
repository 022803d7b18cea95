"""Run searches on emulated copies of the recorded tables, to choose how a strategy uses a prior.

Each table gets a prior that was learnt without it. An emulator is a smooth fit to that table's own
recorded losses, best sizes and seconds, with noise for each fold. Each of `--changes`, such
as `strategies.priors.WEIGHT=1`, gives one more row with that constant changed. A name from
`tuners/without.py`, such as `TARGET`, takes that mechanism away.
"""

import functools
from unittest import mock

import numpy as np

import foldwise as fw
from benchmarks.priors import learn, model
from benchmarks.priors.families import FAMILIES
from benchmarks.priors.tables import SOURCES
from benchmarks.tasks import spaces
from benchmarks.tuners import without
from foldwise.backends.threads import Cores
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.record import Problem
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.setup import priors as placing
from foldwise.levels import Rounds
from foldwise.models.priors import position
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.search import Search
from foldwise.surrogate.gp import GP, Data, fit_theta
from foldwise.surrogate.prior import polynomials

SPACES = {"xgboost": spaces.XGBOOST, "lightgbm": spaces.LIGHTGBM}
#: In units of a table's mean recorded fit. Optuna's 100 trials cost about 500.
BUDGETS = np.array([10, 17, 25, 35, 50])
N_FOLDS, FOLD_NOISE, N_PARTS, LEAST_ROWS = 5, 0.005, 4, 2000


def smooth_fits(tables, responses, degrees):
    """For each table: the hierarchical regression, plus a Gaussian process on what that leaves."""
    bases = [polynomials(table.unit, degrees) for table in tables]
    observed = zip((table.traits for table in tables), bases, responses, strict=True)
    fitted = model.fit([model.Observed(*each) for each in observed], degrees)
    for i, table in enumerate(tables):
        weights = table.traits @ fitted.mean + fitted.deviations[i]
        rest = responses[i] - bases[i] @ weights
        nominal = np.zeros(table.unit.shape[1], dtype=bool)
        data = Data(table.unit, rest / rest.std(), nominal, np.zeros(len(rest)))
        gp = GP(data, fit_theta(data))
        yield functools.partial(_smooth, degrees, weights, gp, rest.std())


def _smooth(degrees, weights, gp, scale, unit):
    return polynomials(unit, degrees) @ weights + scale * gp.predict(unit)[0]


class Emulator:
    def __init__(self, name, table, score, log_size, log_seconds):
        self.name, self._functions = name, (score, log_size, log_seconds)
        self._mean_seconds = table.seconds.mean()

    def truth(self, params):
        """The loss at the best size, that size, and the cost of one round."""
        axes = learn.axes(self.name)
        unit = np.array([[position(axis, params.get(axis["name"], 0)) for axis in axes]])
        score, log_size, log_seconds = (function(unit)[0] for function in self._functions)
        size = np.clip(np.exp(log_size), 30, 1000)
        per_round = np.exp(log_seconds) / self._mean_seconds / min(1.9 * size, 1000)
        return 1 + np.exp(-score), size, per_round

    def answer(self, task, rng):
        """The scores of a task, and its cost."""
        loss, best_size, per_round = self.truth(task.params)
        loss *= 1 + FOLD_NOISE * rng.normal()
        sizes, values = [], []
        for size in task.levels:
            sizes.append(size)
            values.append(-loss * (1 + 0.02 * np.log(size / best_size) ** 2))
            is_warm = task.stop_rule and size >= task.stop_rule.earliest_end(
                task.params["learning_rate"]
            )
            if is_warm and task.stop_rule.should_stop(sizes, values, task.levels[-1]):
                break
        scores = [LevelScore(s, {"score": v}) for s, v in zip(sizes, values, strict=True)]
        # Scoring and proposing are not free either.
        return scores, per_round * sizes[-1] + 0.1


@functools.cache
def cases(name):
    """Each table's emulator, and its prior in the coordinates of the default space."""
    tables, degrees = list(learn.tables(name, 1000)), learn.degrees(name)
    responses = (
        [-np.log(table.gaps + learn.FLOOR) for table in tables],
        [np.log(table.best_sizes) for table in tables],
        [np.log(table.seconds) for table in tables],
    )
    functions = list(zip(*(smooth_fits(tables, each, degrees) for each in responses), strict=True))
    space, found = fw.Space(SPACES[name]), []
    for part in range(N_PARTS):
        data = learn.as_data(name, {1000: [t for i, t in enumerate(tables) if i % N_PARTS != part]})
        for i, table in list(enumerate(tables))[part::N_PARTS]:
            source = SOURCES[table.name]
            kind = FAMILIES[name].classifier if source.has_classes else FAMILIES[name].regressor
            X, y = np.empty((1, learn.n_columns(table.name))), np.array([-1.0, 1.0])
            with mock.patch.object(placing, "learnt", lambda name, data=data: data):
                prior = placing.priors_for(space, SampleModels(kind(), space), X, y, source.rows)
            if source.rows >= LEAST_ROWS:
                found.append((Emulator(name, table, *functions[i]), prior))
    return found


def run(emulator, prior, seed, strategy, n_jobs=1, in_threads=False):
    """The true loss of the pick at each budget, and the cost of the first answer."""
    plan = Plan(
        lambda params: Rounds((params["n_estimators"],), "n_estimators"),
        priors=lambda: prior,
        cores=Cores(n_jobs, 1) if in_threads else None,
    )
    problem = Problem(("emulated",), Goal("maximize", "score"), N_FOLDS)
    options = Options(strategy=strategy, max_fits=10**6, random_state=seed, n_jobs=n_jobs)
    search = Search(problem, fw.Space(SPACES[emulator.name]), options, plan)
    rng, spent, first = np.random.default_rng(seed), 0, None
    losses = np.full(len(BUDGETS), np.nan)
    while spent < BUDGETS[-1]:
        task = search.ask()
        scores, cost = emulator.answer(task, rng)
        search.tell(task.id, scores, cost)
        spent += cost
        if leader := search.view.leader:
            loss = emulator.truth(search.view.space.params(leader.point))[0]
            # The first answer stands in for the budgets that it came too late for.
            losses[(spent <= BUDGETS) | (first is None)] = loss
            first = first or spent
    return losses, first


def main(changes=(), seeds=1, workers=(), strategy="bayes"):
    """Each of `--workers` gives rows with the choices of so many, at the same sum of costs."""
    everything = [case for name in SPACES for case in cases(name)] * seeds
    print(
        f"{len(everything)} runs: the loss above the defaults', as a log ratio, at costs {BUDGETS}"
    )
    usual = None
    pools = [("", int(n), in_threads) for n in workers for in_threads in (True, False)]
    for change, *pool in [("", 1, False), *((c, 1, False) for c in changes), *pools]:
        with getattr(without, change, None) or without.other_constants(change.split()):
            made = (run(*case, seed, strategy, *pool) for seed, case in enumerate(everything))
            losses, first = zip(*made, strict=True)
        # On this scale the few tables where the params matter most do not swamp the others.
        log_gaps = np.log(np.array(losses) - 1)
        if usual is None:
            usual = log_gaps
            print(f"The defaults' own log loss: {usual.mean(axis=0).round(2)}")
        extra = log_gaps - usual
        error = extra.mean(axis=1).std() / len(extra) ** 0.5
        label = change or "{} at once, in threads: {}".format(*pool)
        print(
            f"{label:40} {extra.mean(axis=0).round(2)} mean {extra.mean():+.3f} "
            f"± {error:.3f}; first answer at {np.median(first):.1f}, at most {max(first):.1f}",
            flush=True,
        )
