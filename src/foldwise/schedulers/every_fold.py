"""No racing: each candidate gets every fold, in order."""

from foldwise.core.view import View
from foldwise.schedulers.scheduler import Decision, Scheduler, Situation, first_missing


class EveryFold(Scheduler):
    races = False

    def __init__(self, n_folds: int) -> None:
        self.first_folds, self.fold_order = n_folds, list(range(n_folds))

    def run_promised(self, view: View, situation: Situation) -> list[Decision]:
        if not view.due or situation.remaining_fits <= 0:
            return []
        return [first_missing(view.candidates[min(view.due)], self.fold_order)]

    def decide(self, view: View, situation: Situation) -> list[Decision]:
        return self.run_promised(view, situation)

    def wind_up(self, view: View, situation: Situation) -> list[Decision]:
        return self.run_promised(view, situation)
