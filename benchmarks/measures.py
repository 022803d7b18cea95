"""The definitions that all benchmarks share: cost, loss, regret, speed-up, lead and interval."""

from collections import defaultdict

import numpy as np

#: Cost is a share of what the yardstick spends, which is default Optuna on 100 trials.
COSTS = np.unique(np.concatenate([np.geomspace(0.002, 1, 400), [0.02, 0.05, 0.1, 0.2, 0.3, 0.5]]))
YARDSTICK = "optuna"
#: The columns of a run's curve, which has a row for each pick.
FITS, SECONDS, SCORE, HELD_OUT = range(4)
_SPENT = {FITS: "fits", SECONDS: "seconds"}


def as_loss(scores):
    """Return 1 - AUC for an AUC, which alone is positive, and the loss itself for the others."""
    return np.where(np.greater(scores, 0), np.subtract(1, scores), np.negative(scores))


def percent_above(scores, reference):
    """Return how far the losses of these scores lie above that of the reference, in percent."""
    return 100 * (as_loss(scores) / as_loss(reference) - 1)


def regret(scores, best, typical):
    """Return the gap to the best score, as a share of the gap from that to a typical score."""
    return (best - np.asarray(scores)) / (best - typical)


class Comparison:
    """The losses of several methods against cost.

    `runs` has each method's runs, by task and seed. `loss(key, curve)` returns the loss of each
    pick, and `without_pick` is the loss before the first. A speed-up counts from where a loss stays
    within `margin` of the yardstick's last.
    """

    def __init__(self, runs, loss, unit, without_pick=np.inf, margin=0.0):
        self.runs, self._loss, self._unit = runs, loss, unit
        self._without_pick, self.margin = without_pick, margin

    def keys(self, tasks, *methods):
        """Return the tasks and seeds on which the yardstick and all these methods have run."""
        runs = (self.runs.get(method, {}) for method in methods)
        keys = set(self.runs.get(YARDSTICK, {})).intersection(*runs)
        return sorted(key for key in keys if key[0] in tasks)

    def cost(self, method, key, spent):
        """A run's `slowness` is how much longer a fit took than on the yardstick's machine."""
        slowness = self.runs[method][key].get("slowness", 1) if self._unit == SECONDS else 1
        return spent / (slowness * self.runs[YARDSTICK][key][_SPENT[self._unit]])

    def first_pick(self, method, key):
        return self.cost(method, key, self.runs[method][key]["curve"][0][self._unit])

    def last_cost(self, method, keys):
        """Return the cost at which the shortest of these runs was stopped."""
        return min(self.runs[method][key].get("share", 1) for key in keys)

    def curves(self, method, keys):
        """Return a row for each key, with the loss of the pick at each of COSTS."""
        table = []
        for key in keys:
            if not (rows := self.runs[method][key]["curve"]):
                table.append(np.full(len(COSTS), self._without_pick))
                continue
            curve = np.array(rows, dtype=float)
            curve = curve[np.argsort(curve[:, self._unit], kind="stable")]
            costs = self.cost(method, key, curve[:, self._unit])
            picks = np.searchsorted(costs, COSTS * (1 + 1e-9))
            table.append(np.append(self._without_pick, self._loss(key, curve))[picks])
        return np.array(table)

    def speed_up(self, method, peer, keys, margin=None, of=YARDSTICK):
        """Return the peer's cost to reach the yardstick's last loss for good, over the method's.

        It is 0 if the method never does. If the peer never does, its whole run is counted.
        `of` names another method whose last loss is to be reached.
        """
        margin = self.margin if margin is None else margin
        reference = self.curves(of, keys)[:, -1] + margin
        own, theirs = (
            self.curves(m, keys)[:, self.last_cost(m, keys) >= COSTS] for m in (method, peer)
        )

        def ratio(rows):
            level = reference[rows].mean()
            peers_cost = _cost_to_stay_below(theirs[rows].mean(axis=0), level)
            own_cost = _cost_to_stay_below(own[rows].mean(axis=0), level)
            return min(peers_cost, self.last_cost(peer, keys)) / own_cost

        return with_interval(ratio, keys)

    def lead(self, method, peer, keys, cost):
        """Return how much lower the method's loss is. None if either lacks a pick in some run."""
        own, theirs = (self.curves(m, keys)[:, COSTS.searchsorted(cost)] for m in (method, peer))
        return mean_with_interval(theirs - own, keys) if np.isfinite([own, theirs]).all() else None


def _cost_to_stay_below(losses, level):
    above = np.flatnonzero(losses > level + 1e-9)
    start = above[-1] + 1 if len(above) else 0
    return COSTS[start] if start < len(losses) else np.inf


def mean_with_interval(values, keys):
    return with_interval(lambda rows: np.asarray(values)[rows].mean(), keys)


def with_interval(statistic, keys, resamples=1000):
    """Return a statistic of row numbers, and its 90% interval. Tasks, then seeds, are resampled."""
    rng, by_task = np.random.default_rng(0), defaultdict(list)
    for row, (task, _) in enumerate(keys):
        by_task[task].append(row)
    tasks = list(by_task.values())

    def resample():
        drawn = (tasks[i] for i in rng.integers(len(tasks), size=len(tasks)))
        return np.concatenate([rng.choice(rows, len(rows)) for rows in drawn])

    values = [statistic(resample()) for _ in range(resamples)]
    return statistic(np.arange(len(keys))), *np.quantile(values, [0.05, 0.95])
