"""From runs to the held-out loss at each cost, and from that to speed-ups."""

import numpy as np
from headline.regret import with_interval

#: Shares of the seconds of default Optuna's 100 trials.
COSTS = np.unique(np.concatenate([np.geomspace(0.002, 1, 400), [0.02, 0.05, 0.1, 0.2, 0.5]]))
YARDSTICK = "optuna_default"
CROSS_VALIDATION, HELD_OUT = 1, 2


def as_loss(scores):
    """Only an AUC is positive. The other metrics are losses with their sign turned."""
    return np.where(scores > 0, 1 - scores, -scores)


class Losses:
    """`runs` holds, for each method, its runs by task and seed."""

    def __init__(self, runs):
        self.runs = runs

    def keys(self, tasks, *methods):
        """The tasks and seeds on which all these methods have run."""
        runs = (self.runs.get(method, {}) for method in methods)
        return sorted(k for k in set(self.runs[YARDSTICK]).intersection(*runs) if k[0] in tasks)

    def _costs(self, method, key, seconds):
        slowness = self.runs[method][key].get("slowness", 1)
        return seconds / (slowness * self.runs[YARDSTICK][key]["seconds"])

    def first_answer(self, method, key):
        return self._costs(method, key, min(row[0] for row in self.runs[method][key]["curve"]))

    def last_cost(self, method, keys):
        """Where the shortest of these runs ended."""
        usual = 1 if method == YARDSTICK else 0.5
        return min(self.runs[method][key].get("share", usual) for key in keys)

    def curves(self, method, keys, rows=HELD_OUT):
        """In percent above the loss of Optuna's last pick: a row a key, a column for each of COSTS.

        It is infinite before the first pick. After a run's end it stays that of its last pick.
        """
        table = []
        for key in keys:
            curve = np.array(sorted(self.runs[method][key]["curve"]))
            final = np.array(self.runs[YARDSTICK][key]["curve"][-1][rows])
            percent = 100 * (as_loss(curve[:, rows]) / as_loss(final) - 1)
            picks = np.searchsorted(self._costs(method, key, curve[:, 0]), COSTS * (1 + 1e-9))
            table.append(np.append(np.inf, percent)[picks])
        return np.array(table)

    def speed_up(self, method, keys):
        """With its 90% interval. It is 0 if the mean loss is above 0 at the last cost."""
        curves = self.curves(method, keys)[:, self.last_cost(method, keys) >= COSTS]
        return with_interval(lambda rows: _speed_up(curves[rows].mean(axis=0), 0), keys)

    def speed_up_over(self, method, peer, keys):
        """The peer's cost to reach its own last loss and stay there, over the method's."""
        own, theirs = (
            self.curves(m, keys)[:, self.last_cost(m, keys) >= COSTS] for m in (method, peer)
        )

        def of(rows):
            mean = theirs[rows].mean(axis=0)
            return _speed_up(own[rows].mean(axis=0), mean[-1]) / _speed_up(mean, mean[-1])

        return with_interval(of, keys)

    def lead(self, method, other, keys, cost, rows=HELD_OUT):
        """How many points lower the method's loss is than the other's, with its interval."""
        column = COSTS.searchsorted(cost)
        own, theirs = (self.curves(m, keys, rows)[:, column] for m in (method, other))
        if not np.isfinite([own, theirs]).all():
            return None
        return with_interval(lambda drawn: (theirs - own)[drawn].mean(), keys)


def _speed_up(mean, level):
    above = np.flatnonzero(mean > level + 1e-9)
    start = above[-1] + 1 if len(above) else 0
    return 1 / COSTS[start] if start < len(mean) else 0.0
