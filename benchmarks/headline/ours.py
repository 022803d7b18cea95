"""foldwise with its defaults, with each other strategy, and with each mechanism taken away."""

import contextlib

import without

import foldwise as fw


def patched_search(meter, pipeline, patches, **options):
    task = meter.task
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        return fw.SearchCV(
            pipeline,
            task.space,
            scoring=task.scoring,
            cv=meter.splits,
            refit=False,
            random_state=meter.seed,
            **options,
        ).fit(task.X, task.y)


def _row(name, *patches, **options):
    def search(meter):
        def note(results):
            meter.fits = results.n_fits
            if results.has_winner:
                meter.offer(results.best_params, results.best_score)

        limits = {"max_fits": meter.most_fits, "on_result": note}
        fitted = patched_search(meter, meter.pipeline, patches, **limits, **options)
        meter.fits = fitted.results_.n_fits

    search.__name__ = name
    return search


DEFAULT = _row("foldwise")
STRATEGIES = [
    _row(f"foldwise_{name}", strategy=name)
    for name in ("anneal", "discrete_anneal", "swarm", "adaptive_swarm", "random")
]
ABLATIONS = [
    _row("foldwise_no_sharing", without.SHARING),
    _row("foldwise_no_cache", without.CACHE),
    _row("foldwise_no_racing", racing=None),
]
NO_PRIOR = _row("foldwise_no_prior", without.PRIOR)
MISLED = _row("foldwise_misled", without.TRUE_PRIOR)
