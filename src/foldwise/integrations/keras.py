"""Report from Keras's `fit`."""

from typing import Any

from keras.callbacks import Callback

from foldwise.integrations import reporting


class ReportCallback(Callback):
    """Reports a metric after each epoch that has it, and ends a run that is pruned.

    The step is the number of epochs so far.
    """

    def __init__(self, trial: reporting.Reportable, monitor: str = "val_loss") -> None:
        super().__init__()
        self._epochs, self.monitor = reporting.Epochs(trial, monitor), monitor
        self._has_reported = False

    def on_train_begin(self, logs: Any = None) -> None:
        self._epochs.start_fit()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor in logs:
            self._has_reported = True
            self._epochs.report(logs[self.monitor], epoch + 1)
            return
        # With `validation_freq`, some epochs have no validation metrics at all.
        has_validated = any(name.startswith("val_") for name in logs)
        is_last = epoch + 1 == self.params["epochs"] and not self._has_reported
        if has_validated or is_last or not self.monitor.startswith("val_"):
            raise reporting.not_logged(self.monitor, logs)
