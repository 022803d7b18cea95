"""Adaptive particle swarm optimisation (Zhan, Zhang, Li and Chung 2009)."""

import math
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from foldwise import checks
from foldwise.space import as_point
from foldwise.strategies.levels import first_new_proposal
from foldwise.strategies.protocol import Proposal, Run, State
from foldwise.strategies.swarm import BaseSwarm, Coefficients

#: For each evolutionary state: its name, the knots and heights of its membership function, and how
#: it changes the cognitive and social coefficients.
PHASES = (
    ("exploration", (0.4, 0.6, 0.7, 0.8), (0, 1, 1, 0), (1, -1)),
    ("exploitation", (0.2, 0.3, 0.4, 0.6), (0, 1, 1, 0), (0.5, -0.5)),
    ("convergence", (0.1, 0.3), (1, 0), (0.5, 0.5)),
    ("jumping out", (0.7, 0.9), (0, 1), (-1, 1)),
)


def evolutionary_factor(positions: np.ndarray, best_particle: int) -> float:
    """Return 0 if the best particle is the most central one, up to 1 if it is the most remote."""
    distance = cdist(positions, positions).sum(axis=1) / max(len(positions) - 1, 1)
    spread = max(np.ptp(distance), math.sqrt(np.finfo(float).eps))
    return float((distance[best_particle] - distance.min()) / spread)


def inertia_at(factor: float) -> float:
    return 1 / (1 + 1.5 * math.exp(-2.6 * factor))


def next_phase(factor: float, phase: int | None) -> int:
    """Return the next state of the cycle if the factor allows, else this, else the likeliest."""
    membership = [np.interp(factor, knots, heights) for _, knots, heights, _ in PHASES]
    if phase is not None:
        for choice in ((phase + 1) % len(PHASES), phase):
            if membership[choice] > 0:
                return choice
    return int(np.argmax(membership))


def limited(cognitive: float, social: float) -> tuple[float, float]:
    cognitive, social = (min(max(c, 1.5), 2.5) for c in (cognitive, social))
    scale = min(1.0, 4 / (cognitive + social))
    return cognitive * scale, social * scale


class AdaptiveSwarm(BaseSwarm):
    """A swarm that sets its own coefficients from how its particles lie around the best one.

    Each generation after the first also tries one *elite*: the swarm's best position with one
    coordinate perturbed. An elite that beats the best replaces the worst particle.

    Parameters
    ----------
    n_particles, prob_shift
        As for `Swarm`.
    max_velocity, turbulence
        As for `Swarm`. "auto" sets no limit, and is the only value that implies turbulence.
    horizon
        The number of generations over which the elite's perturbation shrinks to a tenth.
    """

    def __init__(
        self,
        n_particles: int | None = None,
        prob_shift: float = 0.5,
        max_velocity: float | Literal["auto"] | None = "auto",
        horizon: int = 30,
        turbulence: bool | None = None,
    ) -> None:
        self.n_particles, self.prob_shift = n_particles, prob_shift
        self.max_velocity, self.horizon = max_velocity, horizon
        self.turbulence = turbulence

    @property
    def _has_default_motion(self) -> bool:
        return self.max_velocity == "auto"

    def start(self, run: Run) -> State:
        checks.whole("horizon", self.horizon)
        return super().start(run) | {"phase": None, "coefficients": None, "elite": None}

    def _coefficients(self, state: State, run: Run, best_particle: int) -> Coefficients:
        factor = evolutionary_factor(np.array([p["x"] for p in state["particles"]]), best_particle)
        state["phase"] = next_phase(factor, state["phase"])
        _, cognitive, social = state["coefficients"] or (None, 2.0, 2.0)
        delta, (by_cognitive, by_social) = run.rng.uniform(0.05, 0.1), PHASES[state["phase"]][3]
        cognitive, social = limited(cognitive + by_cognitive * delta, social + by_social * delta)
        state["coefficients"] = [inertia_at(factor), cognitive, social]
        if not state["elite"]:
            state["elite"] = self._elite(state, run, state["particles"][best_particle])
        return inertia_at(factor), cognitive, social

    def _elite(
        self, state: State, run: Run, best_particle: dict[str, Any]
    ) -> dict[str, Any] | None:
        layout, x = self._layout(run), np.array(best_particle["p"])
        sigma = 1 - 0.9 * min(state["generation"] / self.horizon, 1)
        x[run.rng.integers(layout.width)] += run.rng.normal(0, sigma) / 3
        x = layout.confine(x)
        proposal = first_new_proposal(run, [layout.point(x, run.rng)])
        return {"x": x.tolist(), "point": proposal.point} if proposal else None

    def _update_bests(self, state: State, run: Run) -> int:
        elite, particles = state["elite"], state["particles"]
        scored = elite and run.history.find(as_point(elite["point"]))
        if not (scored and scored.status == "pending"):
            state["elite"] = None
            scores = [self._present_best(run, particle) for particle in particles]
            if scored and run.score(scored) > max(scores):
                particles[int(np.argmin(scores))].update(elite, v=[0.0] * len(elite["x"]))
        return super()._update_bests(state, run)

    def _present_best(self, run: Run, particle: dict[str, Any]) -> float:
        """Return a particle's best score, that of its present point included."""
        here = run.history.find(as_point(particle["point"]))
        present = run.score(here) if here and here.status != "pending" else -math.inf
        return max(self._best_score(run, particle), present)

    def _notes(self, state: State, particle: int | None) -> dict[str, Any]:
        notes = super()._notes(state, particle)
        if state["phase"] is not None:
            notes["state"] = PHASES[state["phase"]][0]
            notes["inertia"], notes["cognitive"], notes["social"] = state["coefficients"]
        return notes

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        proposals = super().propose(state, run)
        if proposals and state["elite"] and "particle" in proposals[0].notes:
            elite = [as_point(state["elite"]["point"])]
            proposals += filter(None, [first_new_proposal(run, elite, self._notes(state, None))])
        return proposals
