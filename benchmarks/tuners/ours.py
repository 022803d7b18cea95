"""foldwise, with any options, and with any mechanisms taken away."""

import contextlib

import foldwise as fw


def foldwise(*patches, **options):
    """Return a method that runs `SearchCV` until its meter is spent."""

    def method(meter):
        def note(results):
            meter.fits = results.n_fits
            if results.has_winner:
                meter.offer(results.best_params, results.best_score)
            return meter.seconds >= meter.most_seconds

        task = meter.task
        search = fw.SearchCV(
            meter.pipeline,
            task.space,
            scoring=task.scoring,
            cv=meter.splits,
            refit=False,
            max_fits=min(meter.most_fits, 10**6),
            on_result=note,
            random_state=meter.seed,
        ).set_params(**options)
        with contextlib.ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            meter.fits = search.fit(task.X, task.y).results_.n_fits

    return method
