import weakref

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from tiny import X, Y, epochs_by_rank, grid, note_epoch, steps_of
from torch.utils.data import DataLoader, TensorDataset

from foldwise.integrations.lightning import ReportCallback

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class Model(lightning.LightningModule):
    def __init__(self, rate, folder=None):
        super().__init__()
        torch.manual_seed(0)
        self.rate, self.folder, self.layer = rate, folder, torch.nn.Linear(1, 1)

    def training_step(self, batch, _):
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch, _):
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("val_loss", loss, sync_dist=True)

    def on_train_epoch_start(self):
        if self.folder:
            note_epoch(self.folder, self.global_rank)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.rate)


def fit(model, trial, monitor="val_loss", validates=True, more=(), ckpt_path=None, **options):
    callbacks = [ReportCallback(trial, monitor), *more]
    options = QUIET | {"max_epochs": 4, "enable_checkpointing": bool(more)} | options
    trainer = lightning.Trainer(accelerator="cpu", callbacks=callbacks, **options)
    rows = DataLoader(TensorDataset(X, Y), batch_size=8)
    trainer.fit(model, rows, rows if validates else None, ckpt_path=ckpt_path)
    return trainer, rows


def training(**options):
    def objective(params, trial):
        trainer, _ = fit(Model(params["rate"], trial.dir), trial, **options)
        return trainer.callback_metrics[options.get("monitor", "val_loss")]

    return objective


def test_it_reports_each_epoch_and_neither_the_sanity_check_nor_a_later_validation():
    def objective(params, trial):
        trainer, rows = fit(model := Model(params["rate"]), trial)
        return trainer.validate(model, rows, verbose=False)[0]["val_loss"]

    results = grid(objective)
    assert steps_of(results) == [[1, 2, 3, 4], [1, 2]]
    assert results.curves().value[3] == pytest.approx(results.best_score)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"val_check_interval": 0.5}, [0.5, 1, 1.5, 2]),
        ({"check_val_every_n_epoch": 2}, [2]),
        ({"validates": False, "monitor": "train_loss"}, [1, 2]),
    ],
)
def test_the_step_is_the_epoch_however_often_it_validates(options, steps):
    assert steps_of(grid(training(**options)))[1] == steps


@pytest.mark.parametrize("strategy", ["ddp_fork", "ddp_spawn"])
def test_two_ranks_end_together(strategy):
    results = grid(training(strategy=strategy, devices=2))
    assert steps_of(results) == [[1, 2, 3, 4], [1, 2]]
    assert epochs_by_rank(results) == [[4, 4], [2, 2]]


def test_a_wrong_name_ends_the_search_at_once():
    with pytest.raises(TypeError, match="'loss' is not logged.*'val_loss'"):
        grid(training(monitor="loss"), error_score=float("nan"))


def test_no_earlier_model_is_alive_when_a_trial_starts():
    models, n_alive = weakref.WeakSet(), []

    def objective(params, trial):
        n_alive.append(len(models))
        models.add(model := Model(params["rate"]))
        return fit(model, trial)[0].callback_metrics["val_loss"]

    grid(objective, {"rate": [0.1, 1e-4, 0.2, 1e-3, 0.3]})
    assert n_alive == [0] * 5


def test_a_run_goes_on_from_its_checkpoint():
    epochs, failures = [], [ConnectionError()]

    class Failing(lightning.Callback):
        def on_train_epoch_start(self, trainer, module):
            if trainer.current_epoch == 2 and failures:
                raise failures.pop()
            epochs.append(trainer.current_epoch)

    def objective(params, trial):
        last = trial.previous_dir and trial.previous_dir / "last.ckpt"
        more = Failing(), ModelCheckpoint(trial.dir, save_last=True)
        trainer, _ = fit(Model(params["rate"]), trial, more=more, ckpt_path=last)
        return trainer.callback_metrics["val_loss"]

    results = grid(objective, {"rate": [0.1]})
    assert epochs == [0, 1, 2, 3]
    assert results.curves().equals(grid(training(), {"rate": [0.1]}).curves())
