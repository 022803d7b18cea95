"""Random histories of a job queue, each checked against plain dicts of what should hold.

A history asks, tells, corrects, releases, adds, closes, crashes and edits the space. The test suite
runs a few. `python tests/support/queue_histories.py 0 2000` runs that range of seeds.
"""

import contextlib
import random
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import pytest
from helpers import assert_same

import foldwise as fw
from foldwise.store import lazy_view

RANGES = [(0, 1), (0, 2), (0.5, 3), (0.2, 0.8)]
N_STEPS = 60
FAILED = "failed"


class History:
    def __init__(self, seed, folder):
        self.rng = rng = random.Random(seed)
        self.store, self.range = folder / "0.db", RANGES[0]
        self.options = {
            "direction": "minimize",
            "name": "queue",
            "folds": rng.choice([1, 1, 3]),
            "strategy": rng.choice(["random", "anneal", "swarm", fw.Bayes(n_initial=99)]),
            "racing": rng.choice([None, "paired"]),
            "n_iter": rng.choice([3, 8, 99]),
            "n_jobs": rng.choice([2, 8]),
            "random_state": seed,
            "repeatable": rng.choice([True, False]),
        }
        #: By id, each task with the range of the search that gave it.
        self.tasks = {}
        #: The ids that are out, those to be handed out again, and those that this tuner gave.
        self.out, self.again, self.given_now = set(), set(), set()
        #: By point and fold, and then by task or addition, the result that stands.
        self.results = defaultdict(dict)
        self.search_ids, self.counts = {}, Counter()
        self.open()

    def open(self):
        self.tuner = fw.Tuner({"x": fw.Real(*self.range)}, store=self.store, **self.options)
        id = self.tuner.results.id
        assert self.search_ids.setdefault(self.range, id) == id

    def own(self, ids):
        return sorted(id for id in ids if self.tasks[id][1] == self.range)

    def key(self, id):
        task = self.tasks[id][0]
        return task.params["x"], task.fold

    def told(self):
        return sorted(id for id in self.tasks if id in self.results[self.key(id)])

    def give(self, id, **keywords):
        """Tell a task a new score or a failure, as its id or as the task itself."""
        score = FAILED if self.rng.random() < 0.2 else self.rng.random()
        result = {"error": "spilt"} if score == FAILED else {"score": score}
        self.tuner.tell(self.rng.choice([id, self.tasks[id][0]]), **result, **keywords)
        self.results[self.key(id)][id] = score
        self.out.discard(id), self.again.discard(id)

    def ask(self):
        try:
            task = self.tuner.ask()
        except fw.Waiting:
            assert self.own(self.out) and not self.own(self.again)
            return
        if task is None:
            assert not self.own(self.out | self.again)
            return
        if self.own(self.again):
            assert task == self.tasks[task.id][0]
            self.again.remove(task.id)
        else:
            assert task.id not in self.tasks
        self.tasks[task.id] = task, self.range
        self.out.add(task.id), self.given_now.add(task.id)

    def tell(self):
        if waiting := sorted(self.out | self.again):
            self.give(self.rng.choice(waiting))

    def tell_twice(self):
        if told := self.told():
            with pytest.raises(ValueError, match="told already"):
                self.tuner.tell(self.rng.choice(told), 7.0)

    def correct(self):
        # One failure looks like another, so only a result with no rival says which is corrected.
        if told := [id for id in self.told() if len(self.results[self.key(id)]) == 1]:
            self.give(self.rng.choice(told), overwrite=True)

    def release(self):
        failed = [id for id in self.told() if self.results[self.key(id)] == {id: FAILED}]
        if ids := self.own([*self.out, *failed]):
            self.tuner.release(id := self.rng.choice(ids))
            self.results[self.key(id)].pop(id, None)
            self.out.discard(id), self.again.add(id)

    def add(self):
        x, fold, score = self.rng.uniform(*self.range), 0, self.rng.random()
        self.tuner.add({"x": x}, score, fold=fold)
        self.results[x, fold]["added"] = score

    def correct_addition(self):
        low, high = self.range
        added = [k for k, by in self.results.items() if [*by] == ["added"] and low <= k[0] <= high]
        if added:
            (x, fold), score = self.rng.choice(added), self.rng.random()
            self.tuner.add({"x": x}, score, fold=fold, overwrite=True)
            self.results[x, fold]["added"] = score

    def close(self):
        self.tuner.close()
        self.given_now = set()
        self.check_loaded()
        self.open()

    def edit(self):
        self.tuner.close()
        self.range, self.given_now = self.rng.choice(RANGES), set()
        self.open()

    def crash(self):
        """An exception; or a kill, which leaves the files as they are at this moment."""
        if self.rng.random() < 0.5:
            old, self.store = self.store, self.store.with_stem(str(int(self.store.stem) + 1))
            for suffix in ("", "-wal"):
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy(f"{old}{suffix}", f"{self.store}{suffix}")
        with contextlib.suppress(ZeroDivisionError), self.tuner:
            raise ZeroDivisionError
        lost, self.given_now = self.given_now & self.out, set()
        self.out, self.again = self.out - lost, self.again | lost
        self.open()

    def check(self, results, range, is_current):
        """Every result is one that stands. A search that has just run lacks none in its range."""
        shown = {
            (row.params["x"], fold): FAILED if score.error else score.metrics["score"]
            for row in results.rows
            for fold, (_, score) in row.folds.items()
        }
        assert sum(len(row.folds) for row in results.rows) == len(shown)
        for key, value in shown.items():
            assert value == FAILED or value in self.results[key].values(), key
        own = {self.key(id): id for id, (_, each) in self.tasks.items() if each == range}
        for key, by_source in list(self.results.items()):
            if key in own:
                assert shown.get(key) == by_source.get(own[key]), key
            elif is_current and range[0] <= key[0] <= range[1]:
                is_sound = by_source and FAILED not in by_source.values()
                assert not is_sound or shown.get(key, FAILED) != FAILED, key
        assert results.n_fits == sum(own[key] in self.results[key] for key in own)
        assert sum(row.origin == "proposed" for row in results.rows) <= self.options["n_iter"]
        means = defaultdict(list)
        for (x, _), value in shown.items():
            means[x] += [] if value == FAILED else [value]
        whole = [sum(v) / len(v) for v in means.values() if len(v) == self.options["folds"]]
        assert results.has_winner == bool(whole)
        assert not whole or results.best_score == pytest.approx(min(whole))

    def check_loaded(self):
        for range, id in self.search_ids.items():
            self.check(fw.load(self.store, id=id), range, is_current=False)

    def run(self):
        steps = [self.ask] * 6 + [self.tell] * 5 + [self.correct, self.close, self.edit] * 2
        steps += [self.tell_twice, self.release, self.add, self.correct_addition, self.crash]
        for step in self.rng.choices(steps, k=N_STEPS):
            step()
            self.counts[step.__name__] += 1
            assert sorted(task.id for task in self.tuner.pending) == self.own(self.out)
            # Asking for all the results would leave a lazy view nothing to read.
            if self.rng.random() < 0.3:
                self.check(self.tuner.results, self.range, is_current=True)
        self.tuner.close()
        self.check(self.tuner.results, self.range, is_current=True)
        assert_same(fw.load(self.store, id=self.search_ids[self.range]), self.tuner.results)
        return self.counts


def check(seed):
    """Raise if a history goes wrong. In every other one, even a short log has an index."""
    sizes = {"_LEAST_EVENTS": 5, "_RENEWAL": 10} if seed % 2 else {"_RENEWAL": 500}
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
        mock.patch.multiple(lazy_view, **sizes),
    ):
        return History(seed, Path(folder)).run()


if __name__ == "__main__":
    totals = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            totals += check(seed) + Counter(histories=1)
        except Exception:
            totals["wrong"] += 1
            print(f"Seed {seed}:\n{traceback.format_exc(-3)}", flush=True)
    print(dict(totals), f"({totals['wrong']} wrong)")
    sys.exit(bool(totals["wrong"]))
