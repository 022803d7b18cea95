import weakref

import keras
import pytest
import torch
from tiny import X, Y, epochs_by_rank, grid, note_epoch, on_two_ranks, steps_of

from foldwise.integrations.keras import ReportCallback


def fit(rate, trial, monitor="val_loss", more=(), models=None, **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(rate), "mse")
    if models is not None:
        models.append(weakref.ref(model))
    options = {"validation_data": (X, Y), "epochs": 4, "batch_size": 8, "verbose": 0} | options
    history = model.fit(X, Y, callbacks=[*more, ReportCallback(trial, monitor)], **options)
    return history.history[monitor][-1]


@pytest.mark.parametrize(
    ("options", "steps"),
    [({}, [[1, 2, 3, 4], [1, 2]]), ({"validation_freq": 2}, [[2, 4], [2]])],
)
def test_it_reports_each_validation_and_prunes(options, steps):
    results = grid(lambda params, trial: fit(params["rate"], trial, **options))
    assert steps_of(results) == steps
    assert results.best_score == results.curves().value[len(steps[0]) - 1]


@pytest.mark.parametrize("options", [{"monitor": "val_los"}, {"validation_data": None}])
def test_a_metric_that_never_comes_ends_the_search(options):
    with pytest.raises(TypeError, match="is not logged.*'loss'"):
        grid(lambda params, trial: fit(params["rate"], trial, **options), error_score=float("nan"))


def test_two_ranks_end_together():
    def on_rank(rate, trial):
        rank = torch.distributed.get_rank()
        note = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: note_epoch(trial.dir, rank))
        (trial.dir / f"loss-{rank}").write_text(str(fit(rate, trial, more=[note])))

    def objective(params, trial):
        on_two_ranks(on_rank, params["rate"], trial)
        return float((trial.dir / "loss-0").read_text())

    assert epochs_by_rank(grid(objective)) == [[4, 4], [2, 2]]


def test_no_earlier_model_is_alive_when_a_trial_starts():
    models, n_alive = [], []

    def objective(params, trial):
        n_alive.append(sum(model() is not None for model in models))
        return fit(params["rate"], trial, models=models)

    grid(objective, {"rate": [0.1, 1e-4, 0.2, 1e-3, 0.3]})
    assert n_alive == [0] * 5


@pytest.mark.parametrize("options", [{"epochs": 2}, {"epochs": 6, "initial_epoch": 4}])
def test_a_second_fit_goes_on_with_the_curve(options):
    def objective(params, trial):
        fit(params["rate"], trial)
        return fit(params["rate"], trial, **options)

    assert steps_of(grid(objective))[0] == [1, 2, 3, 4, 5, 6]
