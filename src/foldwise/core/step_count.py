"""Count the steps that training runs have taken, for the budget `max_steps`."""

from foldwise.core.candidates import Fit
from foldwise.core.events import Failed


class StepCount:
    def __init__(self) -> None:
        #: The most steps that any run has taken.
        self.longest: float = 1
        self.start_again()

    def start_again(self) -> None:
        #: The steps within the present budget, without each run's first.
        self.after_first: float = 0
        self._by_fit: dict[int, float] = {}

    def count(self, fit: Fit, is_spent: bool) -> None:
        n_steps = fit.curve.n_steps if fit.curve else 1
        if isinstance(fit.result, Failed) and not fit.result.scores:
            # A run that was killed cannot say how far it got, and is taken to have been whole.
            n_steps = self.longest if fit.result.n_steps is None else fit.result.n_steps
        self.longest = max(self.longest, n_steps)
        if is_spent and n_steps > 1:
            self._by_fit[fit.id] = n_steps - 1
            self.after_first += n_steps - 1

    def forget(self, fit: Fit) -> None:
        self.after_first -= self._by_fit.pop(fit.id, 0)
