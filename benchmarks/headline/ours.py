"""foldwise with its defaults, with each other strategy, and with each mechanism taken away."""

import contextlib
from unittest import mock

import foldwise as fw
from foldwise.core.levels import ONE_LEVEL
from foldwise.estimator import cache
from foldwise.estimator.levels import ModelLevels


def _row(name, *patches, **options):
    def search(meter):
        def note(results):
            meter.fits = results.n_fits
            if results.has_winner:
                meter.offer(results.best_params, results.best_score)

        task = meter.task
        with contextlib.ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            fw.SearchCV(
                meter.pipeline,
                task.space,
                scoring=task.scoring,
                cv=meter.splits,
                max_fits=meter.most_fits,
                refit=False,
                on_result=note,
                random_state=meter.seed,
                **options,
            ).fit(task.X, task.y)

    search.__name__ = name
    return search


_NO_SHARING = mock.patch.object(ModelLevels, "own_level", lambda self, params: ONE_LEVEL)
_NO_CACHE = mock.patch.object(cache, "CACHE_BYTES", 0)

DEFAULT = _row("foldwise")
STRATEGIES = [
    _row(f"foldwise_{name}", strategy=name)
    for name in ("anneal", "discrete_anneal", "swarm", "adaptive_swarm", "random")
]
ABLATIONS = [
    _row("foldwise_no_sharing", _NO_SHARING),
    _row("foldwise_no_cache", _NO_CACHE),
    _row("foldwise_no_racing", racing=None),
]
