"""The base of the two annealers, which keeps a current point and accepts or discards each step."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

import numpy as np

from foldwise import checks
from foldwise.core.candidates import Candidate, Rival
from foldwise.space import Point
from foldwise.space.lattice import Lattice
from foldwise.strategies.levels import GROWTH, best_comparable, propose_successor
from foldwise.strategies.protocol import Proposal, Run, State, Strategy
from foldwise.strategies.start import Start

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Walk(Strategy):
    """Starts at the best known candidate. It takes every better step, and a worse one at random."""

    uses_priors = True
    n_initial: int | None

    def start(self, run: Run) -> State:
        if self.n_initial is not None:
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
    def _step(self, state: State, run: Run, current: Point, start: Start) -> list[Proposal] | None:
        """Propose a step from the current point."""

    @abstractmethod
    def _step_notes(self, state: State, run: Run, current: float, new: float) -> dict[str, float]:
        """Return a step's table columns. "acceptance" is the probability of accepting it."""

    @abstractmethod
    def _drop_scale(self, state: State, run: Run, current: float) -> float:
        """Return the drop in the score that the next step accepts with probability 1 / e."""

    def _lattice(self, run: Run) -> Lattice | None:
        return None

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        if grown := propose_successor(state, run):
            return [grown]
        start = Start(state, run, {"outcome": "initial"}, self._lattice(run))
        best, candidates = best_comparable(run), run.history.candidates
        if state["current"] is None:
            if (n_missing := start.n_missing(self.n_initial or start.usual_size())) > 0:
                return start.next_points(n_missing)
            if best is None or (best.status != "complete" and run.busy()):
                # Until a first candidate is complete, idle workers try more starting points. They
                # lie anywhere, since the start's own region may be one in which all fits fail.
                return start.anywhere({}) or ([] if run.busy() else None)
        # The best may be no step of this walk: a starting point that ended late, or the baseline.
        if best and (state["best"] is None or _is_better(run, best, candidates[state["best"]])):
            state["current"] = state["best"] = best.id
        current = run.history.best_point(candidates[state["current"]])
        proposals = self._step(state, run, current, start)
        for proposal in proposals or ():
            # The draw comes before the score, so that racing knows what a step has to reach.
            proposal.notes["draw"] = run.rng.random()
        return proposals

    def rival(self, state: State, run: Run, candidate: Candidate) -> Rival | None:
        if "draw" not in candidate.notes or state["current"] is None:
            return None
        current = run.history.candidates[state["current"]]
        scale = self._drop_scale(state, run, run.score(current))
        return Rival(current.id, -math.log(candidate.notes["draw"] or 1) * scale)

    def observe(self, state: State, run: Run, candidate: Candidate) -> None:
        notes = candidate.notes
        is_step = notes.get("outcome") != "initial" and notes.get("source") != GROWTH
        if state["current"] is not None and is_step:
            self._decide(state, run, candidate)

    def _decide(self, state: State, run: Run, candidate: Candidate) -> None:
        new = run.score(candidate)
        current, best = (run.score(run.history.candidates[state[k]]) for k in ("current", "best"))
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
            draw = candidate.notes.get("draw", run.rng.random())
            decision = "accepted" if draw < notes["acceptance"] else "discarded"
        if decision != "discarded":
            state["current"] = candidate.id
        state["since_best"] = 0 if decision == "new best" else state["since_best"] + 1
        run.note(candidate, outcome=decision, **notes)


def _is_better(run: Run, candidate: Candidate, other: Candidate) -> bool:
    if candidate is other or candidate.status != "complete":
        return False
    view = run.history
    # A preview is never behind a full-size forest for the walk, which takes only previews.
    is_other_larger = bool(view.provisional and view.provisional.is_successor(other))
    return is_other_larger or run.score(candidate) > run.score(other)
