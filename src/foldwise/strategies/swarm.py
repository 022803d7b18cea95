"""Particle swarm optimisation (Kennedy and Eberhart 1995) over mixed spaces."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Container
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.core.candidates import Candidate, Rival
from foldwise.space import Point, as_point
from foldwise.strategies.layout import Layout
from foldwise.strategies.levels import (
    comparable_ranking,
    first_new_proposal,
    propose_successor,
)
from foldwise.strategies.protocol import Proposal, Run, State, Strategy
from foldwise.strategies.start import Start
from foldwise.strategies.turbulence import with_turbulence

#: The inertia, and the cognitive and social coefficients.
Coefficients = tuple[float, float, float]

#: Noise of each of these sizes is added to a particle until its point is new and feasible.
_NUDGES = (0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.1, 0.15, 0.15, 0.2, 0.3, 0.4)
#: A shorter move than this, in the unit cube, would change only the last digits of a point.
_LEAST_MOVE = 1e-4
#: The default number of particles for one worker, and the default coefficients.
N_PARTICLES = 3
INERTIA, COGNITIVE, SOCIAL = 0.6, 1.5, 2.0


class BaseSwarm(Strategy):
    """The base of the swarms: score a generation, update the bests, and move every particle.

    With several workers, the particles that have been scored move without waiting for the rest.

    Each particle is a dict: position `x`, velocity `v`, the `point` being scored, its best
    position `p`, the candidate `best` that was scored there, and its `generation`.
    """

    uses_priors = True
    n_particles: int | None
    prob_shift: float
    max_velocity: float | str | None
    turbulence: bool | None

    @property
    @abstractmethod
    def _has_default_motion(self) -> bool:
        """Whether the user has left the options that govern the velocity alone."""

    @abstractmethod
    def _coefficients(self, state: State, run: Run, best_particle: int) -> Coefficients:
        """Return the coefficients of the next move. `best_particle` holds the swarm's best."""

    def start(self, run: Run) -> State:
        if self.n_particles is not None:
            checks.whole("n_particles", self.n_particles, 3, 10_000)
        checks.number("prob_shift", self.prob_shift, 0, 1, "[)")
        if self.max_velocity not in (None, "auto"):
            checks.number("max_velocity", self.max_velocity, 0, ends="(]")
        checks.switch("turbulence", self.turbulence)
        return {"generation": 0, "particles": []}

    @property
    def _has_turbulence(self) -> bool:
        return self._has_default_motion if self.turbulence is None else self.turbulence

    def _layout(self, run: Run) -> Layout:
        return run.cached("layout", lambda: Layout(run.space))

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        if grown := propose_successor(state, run):
            return [grown]
        start, particles = Start(state, run, {"generation": 1}), state["particles"]
        if not particles:
            count = self.n_particles or max(N_PARTICLES, 2 * run.n_workers)
            first = self._first_candidates(run, count)
            size = self.n_particles or max(start.usual_size(), count)
            if (n_missing := max(start.n_missing(size), count - len(first))) > 0:
                return start.next_points(n_missing, is_uniform=not self._has_turbulence)
            if run.busy() and run.may_wait and len(run.history.candidates) > count:
                # The best of the start become the particles, and it is not yet known which.
                return []
            for i, candidate in enumerate(first):
                particles.append(self._particle(run, candidate.point))
                run.note(candidate, particle=i, generation=1)
        awaited = {run.history.candidates[id].point for id in run.history.pending}
        scored = [i for i, p in enumerate(particles) if tuple(p["point"]) not in awaited]
        # Waiting for a whole generation would leave most of many workers idle.
        quorum = math.inf if run.n_workers == 1 else max(2, len(particles) // 4)
        if run.busy() and len(scored) < (quorum if run.may_wait else 1):
            return []
        moved = self._move(state, run, scored, start)
        state["generation"] = max(particle["generation"] for particle in particles)
        for i, proposal in moved.items():
            proposal.notes = self._notes(state, i)
        return list(moved.values()) or start.anywhere({"generation": state["generation"]})

    def _notes(self, state: State, particle: int | None) -> dict[str, Any]:
        generation = (state if particle is None else state["particles"][particle])["generation"]
        return {"particle": particle, "generation": generation}

    def _first_candidates(self, run: Run, count: int) -> list[Candidate]:
        """Return the best candidates so far, and if they are too few, those with no score."""
        view = run.history
        unscored = (view.candidates[id] for id in sorted(view.pending | view.failed))
        first = itertools.islice(itertools.chain(comparable_ranking(run), unscored), count)
        return sorted(first, key=lambda candidate: candidate.id)

    def _particle(self, run: Run, point: Point) -> dict[str, Any]:
        x = self._layout(run).position(point, run.rng).tolist()
        return {"x": x, "v": [0.0] * len(x), "point": point, "p": x, "best": None, "generation": 1}

    def rival(self, state: State, run: Run, candidate: Candidate) -> Rival | None:
        if (number := candidate.notes.get("particle")) is None:
            return None
        best = state["particles"][number]["best"] if number < len(state["particles"]) else None
        return None if best is None else Rival(best)

    def _best_score(self, run: Run, particle: dict[str, Any]) -> float:
        best = particle["best"]
        return -math.inf if best is None else run.score(run.history.candidates[best])

    def _update_bests(self, state: State, run: Run) -> int:
        """Update each personal best, and return the particle that holds the swarm's best."""
        for particle in state["particles"]:
            point = as_point(particle["point"])
            scored = run.history.find(point)
            if scored is None or scored.status == "pending" or scored.id == particle["best"]:
                continue
            score = run.score(scored)
            if score > -math.inf and score >= self._best_score(run, particle):
                p = self._layout(run).towards(np.array(particle["x"]), point, self.prob_shift)
                particle.update(p=p.tolist(), best=scored.id)
        scores = [self._best_score(run, particle) for particle in state["particles"]]
        # The best may be no particle's: a starting point that ended late, or the baseline.
        best = next(comparable_ranking(run), None)
        if best and best.status == "complete" and run.score(best) > max(scores):
            worst, layout = int(np.argmin(scores)), self._layout(run)
            p = layout.towards(layout.position(best.point, run.rng), best.point, self.prob_shift)
            state["particles"][worst].update(p=p.tolist(), best=best.id)
            return worst
        return int(np.argmax(scores))

    def _move(self, state: State, run: Run, scored: list[int], start: Start) -> dict[int, Proposal]:
        """Move some particles, and return the proposals of those that found a new point."""
        layout, rng, particles = self._layout(run), run.rng, state["particles"]
        best_particle = self._update_bests(state, run)
        if particles[best_particle]["best"] is None:
            # Everything has failed so far, so there is no best to move towards: start elsewhere.
            starts = {i: new[0] for i in scored if (new := start.anywhere({}))}
            for i, proposal in starts.items():
                generation = particles[i]["generation"] + 1
                particles[i] = self._particle(run, proposal.point) | {"generation": generation}
            return starts
        inertia, cognitive, social = self._coefficients(state, run, best_particle)
        limit = math.inf if isinstance(self.max_velocity, str | None) else self.max_velocity
        g, moved = np.array(particles[best_particle]["p"]), dict[int, Proposal]()
        taken: set[tuple[str, ...]] = set()
        for i in scored:
            particle = particles[i]
            x, v, p = (np.array(particle[name]) for name in "xvp")
            if particle["best"] is None:
                # This particle has only failed, so it has no personal best to return to.
                p = x
            pulls = rng.random((2, layout.width))
            v = inertia * v + cognitive * pulls[0] * (p - x) + social * pulls[1] * (g - x)
            v = v.clip(-limit, limit)
            if self._has_turbulence:
                state["step"] = state.get("step", 0) + 1
                v = with_turbulence(run, layout, start.priors, x, v, g, state["step"]) - x
            there = layout.confine(x + v)
            # A particle stops at a bound, where its velocity would pin it for generations.
            v = np.where((there <= 0) | (there >= 1), 0, v)
            nudges = _NUDGES if np.abs(there - x).max() >= _LEAST_MOVE else _NUDGES[1:]
            if target := self._nearest_new(run, there, nudges, taken):
                position, moved[i] = target
                particle.update(x=position.tolist(), v=v.tolist(), point=moved[i].point)
                particle["generation"] += 1
                taken.add(run.space.key(moved[i].point))
        return moved

    def _nearest_new(
        self, run: Run, x: np.ndarray, nudges: tuple[float, ...], taken: Container[tuple[str, ...]]
    ) -> tuple[np.ndarray, Proposal] | None:
        """Return a position at or near x with its new point, so that no particle stands still."""
        layout = self._layout(run)
        for width in nudges:
            near = layout.confine(x + run.rng.normal(0, width, layout.width))
            proposal = first_new_proposal(run, [layout.point(near, run.rng)])
            if proposal and run.space.key(proposal.point) not in taken:
                return near, proposal
        proposal = first_new_proposal(run, filter(None, [run.relocate()]))
        return (layout.position(proposal.point, run.rng), proposal) if proposal else None


class Swarm(BaseSwarm):
    """Particles drawn towards their own best position p and the swarm's best g.

    Each generation, v = inertia * v + cognitive * r1 * (p - x) + social * r2 * (g - x), with r1
    and r2 uniform per coordinate, and x = x + v.

    Parameters
    ----------
    n_particles
        At least 3. None means the best 3 of a start like that of `Bayes`, or two per worker if that
        is more.
    inertia, cognitive, social
        None means 0.6, 1.5 and 2.
    prob_shift
        How far a new personal best's probabilities move towards the choices that were drawn there.
    max_velocity
        The longest move per coordinate of the unit cube; None for no limit.
    turbulence
        Whether moves shrink over the search, and a particle that lands near g is moved at random.
        None means that it is unless a coefficient or `max_velocity` is given.
    """

    def __init__(
        self,
        n_particles: int | None = None,
        inertia: float | None = None,
        cognitive: float | None = None,
        social: float | None = None,
        prob_shift: float = 0.5,
        max_velocity: float | None = None,
        turbulence: bool | None = None,
    ) -> None:
        self.n_particles, self.prob_shift, self.max_velocity = n_particles, prob_shift, max_velocity
        self.inertia, self.cognitive, self.social = inertia, cognitive, social
        self.turbulence = turbulence

    @property
    def _has_default_motion(self) -> bool:
        options = self.inertia, self.cognitive, self.social, self.max_velocity
        return all(option is None for option in options)

    def start(self, run: Run) -> State:
        for name in ("inertia", "cognitive", "social"):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), 0)
        return super().start(run)

    def _coefficients(self, state: State, run: Run, best_particle: int) -> Coefficients:
        return (
            INERTIA if self.inertia is None else self.inertia,
            COGNITIVE if self.cognitive is None else self.cognitive,
            SOCIAL if self.social is None else self.social,
        )
