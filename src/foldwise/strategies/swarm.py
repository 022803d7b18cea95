"""Particle swarm optimisation (Kennedy and Eberhart 1995) over mixed spaces."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Container
from typing import Any

import numpy as np

from foldwise import checks
from foldwise.space import Point, Space, as_point
from foldwise.strategies.protocol import Proposal, Run, State, Strategy
from foldwise.strategies.sampling import spread

#: The inertia, and the cognitive and social coefficients.
Coefficients = tuple[float, float, float]

_TINY = np.finfo(float).eps
#: Noise of each of these sizes is added to a particle until its point is new and feasible.
_NUDGES = (0.0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.1, 0.15, 0.15, 0.2, 0.3, 0.4)
#: A shorter move than this, in the unit cube, would change only the last digits of a point.
_LEAST_MOVE = 1e-4


def shifted(probabilities: np.ndarray, level: int, shift: float) -> np.ndarray:
    """Return probabilities that are moved `shift` of the way towards certainty of one value."""
    result = (1 - shift) * probabilities
    result[level] += shift
    return result


class Layout:
    """A particle's coordinates: one for an ordered parameter, and K probabilities for K choices."""

    def __init__(self, space: Space) -> None:
        self.space = space
        widths = [(d.parameter.size or 1) if d.parameter.nominal else 1 for d in space.dimensions]
        self._starts = np.cumsum([0, *widths[:-1]])
        self.width = sum(widths)
        self._ordered = self._starts[~space.nominal]
        self._choices = {
            int(i): slice(self._starts[i], self._starts[i] + widths[i])
            for i in np.flatnonzero(space.nominal)
        }

    def position(self, point: Point, rng: np.random.Generator) -> np.ndarray:
        """Return a position at a point, with probabilities drawn uniformly from the simplex."""
        unit = self.space.encode([point])[0]
        x = rng.exponential(size=self.width)
        unit = np.where(np.isnan(unit), rng.random(len(unit)), unit)
        x[self._ordered] = unit[~self.space.nominal]
        for block in self._choices.values():
            x[block] /= x[block].sum()
        return x

    def confine(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest position inside the cube whose probabilities sum to one."""
        x = x.clip(0, 1)
        for block in self._choices.values():
            x[block] = np.maximum(x[block], _TINY)
            x[block] /= x[block].sum()
        return x

    def point(self, x: np.ndarray, rng: np.random.Generator) -> Point:
        """Return the point to evaluate at a position, with each choice drawn at random."""
        unit = x[self._starts]
        for i, block in self._choices.items():
            level = rng.choice(len(x[block]), p=x[block])
            unit[i] = (level + 0.5) / len(x[block])
        return as_point(self.space.decode(unit[None])[0])

    def towards(self, x: np.ndarray, point: Point, shift: float) -> np.ndarray:
        """Return a position with its probabilities shifted towards the choices drawn there."""
        x = x.copy()
        for i, block in self._choices.items():
            if (code := point[i]) is not None:
                x[block] = shifted(x[block], int(code), shift)
        return x


class BaseSwarm(Strategy):
    """The base of the swarms: score a generation, update the bests, and move every particle.

    With several workers, the particles that have been scored move without waiting for the rest.

    Each particle is a dict: position `x`, velocity `v`, the `point` being scored, its best
    position `p`, the candidate `best` that was scored there, and its `generation`.
    """

    n_particles: int | None
    prob_shift: float
    max_velocity: float | None

    @abstractmethod
    def _coefficients(self, state: State, run: Run, best_particle: int) -> Coefficients:
        """Return the coefficients of the next move. `best_particle` holds the swarm's best."""

    def start(self, run: Run) -> State:
        if self.n_particles is not None:
            checks.whole("n_particles", self.n_particles, 3, 10_000)
        checks.number("prob_shift", self.prob_shift, 0, 1, "[)")
        if self.max_velocity is not None:
            checks.number("max_velocity", self.max_velocity, 0, ends="(]")
        return {"generation": 0, "particles": []}

    def _layout(self, run: Run) -> Layout:
        return run.cached("layout", lambda: Layout(run.space))

    def propose(self, state: State, run: Run) -> list[Proposal] | None:
        particles = state["particles"]
        if not particles:
            if run.busy() and run.may_wait:
                return []
            particles += [self._particle(run, point) for point in self._first_points(state, run)]
            moved = list(range(len(particles)))
        else:
            awaited = {run.history.candidates[id].point for id in run.history.pending}
            scored = [i for i, p in enumerate(particles) if tuple(p["point"]) not in awaited]
            # Waiting for a whole generation would leave most of many workers idle.
            quorum = math.inf if run.n_workers == 1 else max(3, len(particles) // 4)
            if run.busy() and len(scored) < (quorum if run.may_wait else 1):
                return []
            moved = self._move(state, run, scored)
        state["generation"] = max((particle["generation"] for particle in particles), default=0)
        batch = [Proposal(as_point(particles[i]["point"]), self._notes(state, i)) for i in moved]
        return batch or None

    def _notes(self, state: State, particle: int | None) -> dict[str, Any]:
        generation = (state if particle is None else state["particles"][particle])["generation"]
        return {"particle": particle, "generation": generation}

    def _first_points(self, state: State, run: Run) -> list[Point]:
        """Return the starting points. Up to half are the best earlier candidates, at no cost."""
        count = self.n_particles or max(6, 2 * run.n_workers)
        known = [candidate.point for candidate in itertools.islice(run.ranking(), count // 2)]
        new = spread(state, run, count - len(known))
        return known + new if new else []

    def _particle(self, run: Run, point: Point) -> dict[str, Any]:
        x = self._layout(run).position(point, run.rng).tolist()
        return {"x": x, "v": [0.0] * len(x), "point": point, "p": x, "best": None, "generation": 1}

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
        return int(np.argmax([self._best_score(run, p) for p in state["particles"]]))

    def _move(self, state: State, run: Run, scored: list[int]) -> list[int]:
        """Move some particles, and return those that found a new point."""
        layout, rng = self._layout(run), run.rng
        best_particle = self._update_bests(state, run)
        if state["particles"][best_particle]["best"] is None:
            # Everything has failed so far, so there is no best to move towards: start elsewhere.
            starts = dict(zip(scored, spread(state, run, len(scored)), strict=False))
            for i, point in starts.items():
                generation = state["particles"][i]["generation"] + 1
                state["particles"][i] = self._particle(run, point) | {"generation": generation}
            return list(starts)
        inertia, cognitive, social = self._coefficients(state, run, best_particle)
        g = np.array(state["particles"][best_particle]["p"])
        taken: dict[tuple[str, ...], int] = {}
        for i in scored:
            particle = state["particles"][i]
            x, v, p = (np.array(particle[name]) for name in "xvp")
            if particle["best"] is None:
                # This particle has only failed, so it has no personal best to return to.
                p = x
            pulls = rng.random((2, layout.width))
            v = inertia * v + cognitive * pulls[0] * (p - x) + social * pulls[1] * (g - x)
            v = v.clip(-(self.max_velocity or math.inf), self.max_velocity or math.inf)
            moved = layout.confine(x + v)
            # A particle bounces off a bound, where its velocity would pin it for generations.
            v = np.where((x + v < 0) | (x + v > 1), -0.5 * (moved - x), v)
            has_moved = np.abs(moved - x).max() >= _LEAST_MOVE
            nudges = _NUDGES if has_moved else _NUDGES[1:]
            if target := self._nearest_new(run, moved, nudges, taken):
                particle.update(x=target[0].tolist(), v=v.tolist(), point=target[1])
                particle["generation"] += 1
                taken[run.space.key(target[1])] = i
        return list(taken.values())

    def _nearest_new(
        self, run: Run, x: np.ndarray, nudges: tuple[float, ...], taken: Container[tuple[str, ...]]
    ) -> tuple[np.ndarray, Point] | None:
        """Return a position at or near x with its new point, so that no particle stands still."""
        layout = self._layout(run)
        for width in nudges:
            near = layout.confine(x + run.rng.normal(0, width, layout.width))
            point = run.first_new([layout.point(near, run.rng)])
            if point and run.space.key(point) not in taken:
                return near, point
        point = run.relocate()
        return (layout.position(point, run.rng), point) if point else None


class Swarm(BaseSwarm):
    """Particles drawn towards their own best position p and the swarm's best g.

    Each generation, v = inertia * v + cognitive * r1 * (p - x) + social * r2 * (g - x), with r1
    and r2 uniform per coordinate, and x = x + v.

    Parameters
    ----------
    n_particles
        At least 3. None means 6, or two per worker if that is more.
    prob_shift
        How far a new personal best's probabilities move towards the choices that were drawn there.
    max_velocity
        The longest move per coordinate of the unit cube; None for no limit.
    """

    def __init__(
        self,
        n_particles: int | None = None,
        inertia: float = 0.6,
        cognitive: float = 1.5,
        social: float = 1.5,
        prob_shift: float = 0.5,
        max_velocity: float | None = None,
    ) -> None:
        self.n_particles, self.prob_shift, self.max_velocity = n_particles, prob_shift, max_velocity
        self.inertia, self.cognitive, self.social = inertia, cognitive, social

    def start(self, run: Run) -> State:
        for name in ("inertia", "cognitive", "social"):
            checks.number(name, getattr(self, name), 0)
        return super().start(run)

    def _coefficients(self, state: State, run: Run, best_particle: int) -> Coefficients:
        return self.inertia, self.cognitive, self.social
