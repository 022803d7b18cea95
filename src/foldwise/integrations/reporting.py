"""What the callbacks for all frameworks share."""

import sys
from collections.abc import Iterable

from foldwise.core.task import Task
from foldwise.errors import NotAScore, Pruned
from foldwise.function.trial import Trial

Reportable = Trial | Task


def check(trial: Reportable, monitor: str) -> None:
    if not isinstance(trial, Reportable) or not isinstance(monitor, str):
        raise ValueError(
            "ReportCallback takes the objective's trial and the name of a metric, as in "
            'ReportCallback(trial, "val_loss").'
        )


def not_logged(monitor: str, logged: Iterable[str]) -> NotAScore:
    return NotAScore(
        f"ReportCallback's metric {monitor!r} is not logged. Log it, or name one of "
        f"{sorted(logged)}."
    )


def report_on_all_ranks(trial: Reportable, value: float, epochs: float) -> None:
    """Report the value of rank 0. If the run is pruned, raise `Pruned` on every rank."""
    value, step = float(value), int(epochs) if epochs == int(epochs) else epochs
    distributed = sys.modules.get("torch.distributed")
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        trial.report(value, step)
        return
    pruned: list[Pruned | None] = [None]
    if distributed.get_rank() == 0:
        try:
            trial.report(value, step)
        except Pruned as error:
            pruned = [error]
    # A rank that went on alone would wait for the others for ever.
    distributed.broadcast_object_list(pruned, src=0)
    if pruned[0] is not None:
        raise pruned[0]
