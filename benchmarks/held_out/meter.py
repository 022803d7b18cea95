"""Time one run, and keep each pick that it makes on the way."""

import time

import numpy as np
from headline.meter import fit_and_score, held_out


class Meter:
    """One method on one task and seed. Seconds are this process's CPU time."""

    def __init__(self, task, seed, most_seconds=None):
        self.task, self.seed, self.splits = task, seed, task.splits(seed)
        self.most_seconds = most_seconds
        #: Each pick's seconds and CV score, and a function that gives its held-out score.
        self.picks = []
        #: Some fits with their seconds. Timing them again relates another machine to this one.
        self.timed_fits = []
        self._start = time.process_time()

    @property
    def seconds(self):
        return time.process_time() - self._start

    def score(self, params, fold):
        return fit_and_score(self.task, self.task.pipeline, params, *self.splits[fold])

    def cross_validate(self, params):
        scores = []
        for fold in range(self.task.n_folds):
            before = self.seconds
            scores.append(self.score(params, fold))
            if fold == 0:
                self.timed_fits.append([params, round(self.seconds - before, 4), scores[0]])
        self.offer(params, float(np.mean(scores)))
        return float(np.mean(scores))

    def offer(self, params, score):
        """Tell of a candidate that has every fold."""
        if not self.picks or score > self.picks[-1][1]:
            self.picks.append((self.seconds, score, lambda: held_out(self.task, params)))

    def result(self):
        """The run as plain data. No method pays for the refits that are made here."""
        seconds = round(self.seconds, 3)
        curve = [[round(at, 3), score, refit()] for at, score, refit in self.picks]
        return {"seconds": seconds, "curve": curve, "timed_fits": self.timed_fits[::10]}
