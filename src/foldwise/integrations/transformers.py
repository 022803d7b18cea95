"""Report from the `Trainer` of Hugging Face Transformers."""

from typing import Any

from transformers import TrainerCallback

from foldwise.errors import NotAScore
from foldwise.integrations import reporting


class ReportCallback(TrainerCallback):
    """Reports a metric after each evaluation of `train`, and ends a run that is pruned.

    The step is the number of epochs so far. The metric's name may leave out "eval_".
    """

    def __init__(self, trial: reporting.Reportable, monitor: str = "eval_loss") -> None:
        self._epochs, self.monitor = reporting.Epochs(trial, monitor), monitor
        self._is_training = False
        #: The metrics of the latest evaluation, until one has had the monitored metric.
        self._others: set[str] | None = set()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # An evaluation before the first step says nothing of the run.
        self._is_training = True
        # Each of several datasets has an evaluation of its own, so only now is the metric missed.
        if self._others:
            raise reporting.not_logged(self.monitor, self._others)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any, **_: Any) -> None:
        if not self._is_training:
            return
        name = self.monitor if self.monitor.startswith("eval_") else f"eval_{self.monitor}"
        if name in metrics:
            self._others = None
            self._epochs.report(metrics[name], state.epoch)
        elif self._others is not None:
            self._others.update(metrics)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epochs.start_fit()
        if args.eval_strategy == "no":
            raise NotAScore(
                'ReportCallback needs evaluations. Give TrainingArguments eval_strategy="epoch" or '
                '"steps".'
            )

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = False
        if self._others:
            raise reporting.not_logged(self.monitor, self._others)
