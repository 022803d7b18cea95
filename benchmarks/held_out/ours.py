"""foldwise with its defaults, and with each mechanism taken away."""

import without
from headline.ours import patched_search

from held_out.tasks import BOOSTED, DEVELOPMENT


def _row(name, *patches, **options):
    def search(meter):
        def note(results):
            if results.has_winner:
                meter.offer(results.best_params, results.best_score)
            return meter.seconds >= meter.most_seconds

        pipeline = meter.task.pipeline
        patched_search(meter, pipeline, patches, max_fits=10**6, on_result=note, **options)

    search.__name__ = name
    return search


DEFAULT = _row("foldwise")
_BOOSTED = [name for name in DEVELOPMENT if name in BOOSTED]
_WITH_PRIORS = (*_BOOSTED, "crashes", "insurance")
#: Each with the development tasks on which it changes anything. The large tasks are set aside.
ABLATIONS = {
    _row("foldwise_no_curves", without.CURVES): _BOOSTED,
    _row("foldwise_no_target", without.TARGET): _BOOSTED,
    _row("foldwise_no_prior", without.PRIOR): _WITH_PRIORS,
    _row("foldwise_no_cost", without.COST, without.CHEAP_START): _WITH_PRIORS,
    _row("foldwise_no_early_answer", without.EARLY_ANSWER): ("titles", "chemistry"),
    _row("foldwise_no_previews", without.PREVIEWS): ("crashes",),
}
