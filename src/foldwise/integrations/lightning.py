"""Report from Lightning's `Trainer`."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from foldwise.integrations import reporting


class ReportCallback(Callback):
    """Reports a logged metric after each validation of `fit`, and ends a run that is pruned.

    The step is the number of epochs so far. Without validation, it reports after each epoch.
    """

    def __init__(self, trial: reporting.Reportable, monitor: str = "val_loss") -> None:
        self._epochs, self.monitor = reporting.Epochs(trial, monitor), monitor
        self._n_batches = 0

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._n_batches = 0
        self._epochs.start_fit()

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._n_batches = batch_idx + 1

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        # The sanity check, and a validation that opens a resumed run, come before any batch.
        if trainer.state.fn == "fit" and not trainer.sanity_checking and self._n_batches:
            self._report(trainer)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.enable_validation:
            self._report(trainer)

    def _report(self, trainer: Trainer) -> None:
        if self.monitor not in trainer.callback_metrics:
            raise reporting.not_logged(self.monitor, trainer.callback_metrics)
        if trainer.num_training_batches == float("inf"):
            # A stream has no epochs to count in.
            step: float = trainer.global_step
        else:
            step = trainer.current_epoch + self._n_batches / trainer.num_training_batches
        self._epochs.report(trainer.callback_metrics[self.monitor], step)
