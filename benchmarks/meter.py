"""Count what a run spends, and note each pick: the tuner's best candidate so far."""

import functools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone

#: How often an encoder really runs on the same rows before its work is replayed.
REAL_RUNS = 3


class Pick(NamedTuple):
    fits: int
    seconds: float
    #: The tuner's own score for it. Higher is better.
    score: float
    params: Any
    #: Refits it, and returns its score on the held-out rows.
    held_out: Callable[[], float]


class Meter:
    """One method on one task and seed. A training run counts its epochs as fits."""

    def __init__(
        self, task, seed, most_fits=math.inf, most_seconds=math.inf, clock=time.process_time
    ):
        self.task, self.seed, self._clock = task, seed, clock
        self.most_fits, self.most_seconds = most_fits, most_seconds
        self.picks = []
        #: Some fits with their seconds. Timing them again relates another machine to this one.
        self.timed_fits = []
        #: What else the method has to say of the run.
        self.notes = {}
        self._calls = defaultdict(list)
        self.restart()

    def restart(self):
        self.fits, self._start = 0, self._clock()

    @property
    def seconds(self):
        return self._clock() - self._start

    @property
    def spent(self):
        return self.fits >= self.most_fits or self.seconds >= self.most_seconds

    @functools.cached_property
    def splits(self):
        return self.task.splits(self.seed)

    @functools.cached_property
    def pipeline(self):
        return clone(self.task.pipeline)

    def replay_encoder(self):
        """Charge the encoder's measured time, but skip its work. That halves a peer's run."""
        name, encoder = self.pipeline.steps[0]
        if name in ("encode", "power"):
            self.pipeline.steps[0] = name, Replayed(encoder, lambda *call: self._replay(*call))

    def _replay(self, key, work):
        calls, before = self._calls[key], self._clock()
        if len(calls) < REAL_RUNS:
            calls.append((work(), self._clock() - before))
        else:
            self._start -= statistics.median(seconds for _, seconds in calls)
        return calls[-1][0]

    def score(self, params, fold):
        self.fits += 1
        before = self.seconds
        score = self.task.score(params, *self.splits[fold], self.pipeline)
        if fold == 0:
            self.timed_fits.append([params, round(self.seconds - before, 4)])
        return score

    def cross_validate(self, params):
        mean = float(np.mean([self.score(params, fold) for fold in range(len(self.splits))]))
        self.offer(params, mean)
        return mean

    def offer(self, params, score):
        """Tell of a candidate that has every fold. It is the pick if it is the best so far."""
        if score > (self.picks[-1].score if self.picks else -math.inf):
            self.pick(params, score, self.seconds)

    def pick(self, params, score, seconds, held_out=None):
        held_out = held_out or (lambda: self.task.held_out(params))
        self.picks.append(Pick(self.fits, round(seconds, 3), float(score), params, held_out))

    def result(self, with_held_out=False):
        """Return the run as plain data. No method pays for the refits that are made here."""
        spent = {"fits": self.fits, "seconds": round(self.seconds, 3)}
        curve = [
            [pick.fits, pick.seconds, pick.score, *([pick.held_out()] if with_held_out else [])]
            for pick in self.picks
        ]
        return spent | self.notes | {"curve": curve}


class Replayed(TransformerMixin, BaseEstimator):
    """An encoder that soon answers from memory, while the meter charges its measured time."""

    def __init__(self, encoder, replay):
        self.encoder, self.replay = encoder, replay

    def fit_transform(self, X, y=None):
        self.rows_ = X.index.to_numpy().tobytes()
        self.fitted_, out = self.replay(
            self.rows_, lambda: (self.encoder, self.encoder.fit_transform(X, y))
        )
        return out.copy()

    def transform(self, X):
        key = self.rows_, X.index.to_numpy().tobytes()
        return self.replay(key, lambda: self.fitted_.transform(X)).copy()
