"""foldwise with its defaults, and with each mechanism taken away."""

import contextlib

import without

import foldwise as fw
from held_out.tasks import BOOSTED, DEVELOPMENT


def _row(name, *patches, **options):
    def search(meter):
        def note(results):
            if results.has_winner:
                meter.offer(results.best_params, results.best_score)
            return meter.seconds >= meter.most_seconds

        task = meter.task
        with contextlib.ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            fw.SearchCV(
                task.pipeline,
                task.space,
                scoring=task.scoring,
                cv=meter.splits,
                max_fits=10**6,
                refit=False,
                on_result=note,
                random_state=meter.seed,
                **options,
            ).fit(task.X, task.y)

    search.__name__ = name
    return search


DEFAULT = _row("foldwise")
_BOOSTED = [name for name in DEVELOPMENT if name in BOOSTED]
_WITH_PRIORS = (*_BOOSTED, "crashes", "insurance")
#: Each with the development tasks on which it changes anything. The only k-NN task is set aside.
ABLATIONS = {
    _row("foldwise_no_curves", without.CURVES): _BOOSTED,
    _row("foldwise_no_target", without.TARGET): _BOOSTED,
    _row("foldwise_no_prior", without.PRIOR): _WITH_PRIORS,
    _row("foldwise_no_cost", without.COST, without.CHEAP_START): _WITH_PRIORS,
    _row("foldwise_no_early_answer", without.EARLY_ANSWER): ("titles", "chemistry"),
    _row("foldwise_no_previews", without.PREVIEWS): ("crashes",),
    _row("foldwise_no_shared_neighbours", without.SHARED_NEIGHBOURS): ("storms",),
}
