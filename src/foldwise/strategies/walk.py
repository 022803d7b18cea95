"""The base of the two annealers, which keeps a current point and accepts or discards each step."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

import numpy as np

from foldwise import checks
from foldwise.core.candidates import Candidate
from foldwise.space import Point
from foldwise.strategies.protocol import Proposal, Run, State, Strategy
from foldwise.strategies.sampling import spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Walk(Strategy):
    """Starts at the best known candidate. It takes every better step, and a worse one at random."""

    n_initial: int

    def start(self, run: Run) -> State:
        checks.whole("n_initial", self.n_initial, 1, 1000)
        return {"current": None, "best": None, "step": 0, "since_best": 0}

    def plot(
        self,
        kind: Literal["acceptance"] = "acceptance",
        *,
        n_iter: int = 50,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw the probability of taking a worse step, to choose the cooling before any search.

        "acceptance" is the only `kind`. The plot covers `n_iter` steps, and goes on `ax` if given.
        """
        from foldwise.report.progress import plot_acceptance

        checks.one_of("kind of plot", kind, ["acceptance"])
        rates = self.rates(checks.whole("n_iter", n_iter, 1, 10**5))
        return plot_acceptance(rates, self.drop_unit, ax)

    @property
    @abstractmethod
    def drop_unit(self) -> str:
        """The unit in which `rates` measures a drop in the score."""

    @abstractmethod
    def rates(self, n_steps: int) -> np.ndarray:
        """Return each step's rate r: a drop of d is accepted with probability exp(-r * d)."""

    @abstractmethod
    def _step(self, state: State, run: Run, current: Point) -> list[Proposal] | None:
        """Propose a step from the current point."""

    @abstractmethod
    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        """Return a step's table columns. "acceptance" is the probability of accepting it."""

    def _starts(self, state: State, run: Run, count: int) -> list[Proposal]:
        return [Proposal(point, {"outcome": "initial"}) for point in spread(state, run, count)]

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        if state["current"] is None:
            best = run.history.best_complete
            if best is None and not run.busy():
                best = next(iter(run.ranking()), None)
            if best is None:
                # Until a first candidate is complete, idle workers try more starting points.
                starts = self._starts(state, run, 1 if run.busy() else self.n_initial)
                return starts or ([] if run.busy() else None)
            state["current"] = state["best"] = best.id
        current = run.history.candidates[state["current"]]
        return self._step(state, run, run.history.best_point(current))

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        if state["current"] is None:
            return
        new = run.score(candidate)
        current, best = (run.score(run.history.candidates[state[k]]) for k in ("current", "best"))
        if candidate.notes.get("outcome") == "initial":
            # With several workers, a starting point may finish after the walk has begun.
            if new > best:
                state["current"] = state["best"] = candidate.id
            return
        state["step"] += 1
        notes = self._step_notes(state, run, current, new)
        if new > best and candidate.status == "complete":
            decision = "new best"
            state["best"] = candidate.id
        elif candidate.notes.get("outcome") == "restart" and math.isfinite(new):
            decision = "restart"
        elif new > current:
            decision = "better"
        else:
            decision = "accepted" if run.rng.random() < notes["acceptance"] else "discarded"
        if decision != "discarded":
            state["current"] = candidate.id
        state["since_best"] = 0 if decision == "new best" else state["since_best"] + 1
        run.note(candidate, outcome=decision, **notes)
