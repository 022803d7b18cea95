"""What the callbacks for all frameworks share."""

import sys
from collections.abc import Iterable

from foldwise.core.task import Task
from foldwise.errors import NotAScore, Pruned
from foldwise.function.trial import Trial, own_last_step

Reportable = Trial | Task


def not_logged(monitor: str, logged: Iterable[str]) -> NotAScore:
    return NotAScore(
        f"ReportCallback's metric {monitor!r} is not logged. Log it, give the training validation "
        f"data, or name one of those that are logged: {sorted(logged)}."
    )


class Epochs:
    """Reports values by epoch, for all ranks and over all the fits of one trial."""

    def __init__(self, trial: Reportable, monitor: str) -> None:
        if not isinstance(trial, Reportable) or not isinstance(monitor, str):
            raise ValueError(
                "ReportCallback takes the objective's trial and the name of a metric, as in "
                'ReportCallback(trial, "val_loss").'
            )
        self._trial = trial
        self._before: float = 0
        self._offset: float | None = None

    def start_fit(self) -> None:
        self._before, self._offset = own_last_step(self._trial), None

    def report(self, value: float, epochs: float) -> None:
        """Report the value of rank 0. If the run is pruned, raise `Pruned` on every rank."""
        if self._offset is None:
            # A second fit, as for fine-tuning, may count its epochs from the start again.
            self._offset = self._before if epochs <= self._before else 0
        epochs += self._offset
        value, step = float(value), int(epochs) if epochs == int(epochs) else epochs
        distributed = sys.modules.get("torch.distributed")
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            self._trial.report(value, step)
            return
        pruned: list[Pruned | None] = [None]
        if distributed.get_rank() == 0:
            try:
                self._trial.report(value, step)
            except Pruned as error:
                pruned = [error]
        # A rank that went on alone would wait for the others for ever.
        distributed.broadcast_object_list(pruned, src=0)
        if pruned[0] is not None:
            raise pruned[0]
