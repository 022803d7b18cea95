"""Convert a store of format 1 or 2 to the current format.

Those formats kept the latest state of each candidate and fit as rows of JSON lists. Format 2 only
added fields at the ends of those lists. This module builds a log that replays to that same state.

They also had a separate candidate for each smaller ensemble that a fit scored. Those candidates are
kept, so that no id changes, and their scores become reused results, which cost no budget.
"""

import ast
import base64
import json
import re
import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from foldwise.core import events
from foldwise.core.blobs import Blob, Splits
from foldwise.core.goal import Goal
from foldwise.core.levels import ONE_LEVEL, Levels, LevelScore
from foldwise.core.record import Checkpoint, Problem, Record, StrategyInfo
from foldwise.core.task import Failure, TaskOutput
from foldwise.core.view import View
from foldwise.errors import reads_as_outside
from foldwise.space import Space, as_point
from foldwise.store import format_3, tables
from foldwise.store.codec import Ancestry

_OLD_TABLES = ("searches", "progress", "candidates", "fits")


class _Candidate(NamedTuple):
    point: list[float | None]
    origin: events.Origin
    iteration: int
    #: The candidate whose fits scored this one.
    host: int
    notes: dict[str, Any]
    position: list[int]
    status: str
    batch: int
    n_promised: int


class _Fit(NamedTuple):
    fold: int
    members: list[int]
    outputs: list[list[Any]]
    fit_time: float
    #: The order in which the result arrived, from 1; or 0 if the task was still running.
    arrival: int


class _Output(NamedTuple):
    metrics: dict[str, float]
    error: str | None
    train_metrics: dict[str, float]
    score_time: float
    rounds: int | None
    predictions: str = ""


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Convert the store. Call this in one transaction, so a kill leaves the old file or the new."""
    if version < 3:
        for name in _OLD_TABLES:
            db.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
        for statement in tables.SCHEMA:
            db.execute(statement)
        for id, last_run in db.execute("SELECT id, last_run FROM old_searches").fetchall():
            tables.write_search(db, id, _read(db, id), last_run, Ancestry())
        for name in _OLD_TABLES:
            db.execute(f"DROP TABLE old_{name}")
    format_3.migrate(db, is_older=version < 3)


def _read(db: sqlite3.Connection, id: int) -> Record:
    def rows(table: str) -> Iterator[Any]:
        query = f"SELECT id, data FROM old_{table} WHERE search = ? ORDER BY id"
        for expected, (number, text) in enumerate(db.execute(query, (id,))):
            if number != expected:
                raise ValueError("A row is missing.")
            yield json.loads(text)

    query = """SELECT name, header, body, splits, data FROM old_searches, old_progress
        WHERE id = ?1 AND search = ?1"""
    ((name, header, body, splits, progress),) = db.execute(query, (id,))
    header, body, progress = map(json.loads, (header, body, progress))
    problem, space = _problem(header["problem"], splits), Space.restore(body["space"])
    view = View(space, problem.n_folds, problem.goal)
    if body["guides"]:
        points, scores = zip(*body["guides"], strict=True)
        view.apply(events.Guided(tuple(map(as_point, points)), scores))
    candidates = [_Candidate(*row) for row in rows("candidates")]
    fits = [_Fit(*row) for row in rows("fits")]
    _add_candidates(view, candidates, fits, progress)
    _add_results(view, fits, progress)
    _set_statuses(view, candidates, progress)
    strategy, checkpoint = _strategy(header["strategy"]), _checkpoint(progress, space)
    # In these formats, searches of one name shared their scores if their fingerprints agreed.
    lineage = problem.fingerprints[0]
    return Record(name, problem, header["setup"], strategy, view, checkpoint, lineage, id)


def _problem(old: dict[str, Any], packed_splits: bytes) -> Problem:
    splits = None
    if packed_splits:
        # The array is delta-encoded. It holds the number of arrays, their lengths, then their rows.
        numbers = np.frombuffer(zlib.decompress(packed_splits), "<i8").cumsum()
        start = 1 + numbers[0]
        arrays = np.split(numbers[start:], numbers[1 : start - 1].cumsum())
        splits = Splits.of(zip(arrays[::2], arrays[1::2], strict=True))
    goal, truth = Goal(old["direction"], old["metric"]), _blob(old.get("truth", ""))
    fingerprints = tuple(old["fingerprints"])
    return Problem(fingerprints, goal, old["n_folds"], old["splitter"], splits, truth)


def _blob(text: str) -> Blob | None:
    return Blob.of(base64.b64decode(text)) if text else None


def _strategy(text: str) -> StrategyInfo:
    """Parse a strategy's `repr`, which is all that formats 1 and 2 kept of it."""
    name, _, options = text.partition("(")
    numbers = re.findall(r"\b(\w+)=(?:np\.\w+\()?(-?\d[\d.]*(?:e[+-]?\d+)?)", options)
    return StrategyInfo(name, {option: ast.literal_eval(value) for option, value in numbers}, text)


def _add_candidates(
    view: View, candidates: list[_Candidate], fits: list[_Fit], progress: dict[str, Any]
) -> None:
    stopped_early = {f.members[0] for f in fits if f.outputs and _Output(*f.outputs[0]).rounds}
    view.apply(events.Started(None))
    for id, old in enumerate(candidates):
        point = as_point(old.point)
        proposed = events.Proposed(
            id,
            point,
            view.space.params(point),
            old.origin,
            old.iteration,
            old.batch,
            candidates[old.host].n_promised,
            Levels(stops_early=True) if id in stopped_early else ONE_LEVEL,
            (tuple(old.position),) if old.position else (),
            old.notes,
        )
        view.apply(proposed)
        if view.iterations_before < view.iteration == progress["iterations_before"]:
            view.apply(events.Started(None, new_budget=True))


def _add_results(view: View, fits: list[_Fit], progress: dict[str, Any]) -> None:
    for id, old in enumerate(fits):
        view.apply(events.Issued(id, old.members[0], old.fold))
    for _, id in sorted((fit.arrival, id) for id, fit in enumerate(fits) if fit.arrival):
        old = fits[id]
        for member, output in zip(old.members, old.outputs, strict=True):
            task, is_own = id, member == old.members[0]
            if not is_own:
                task = len(view.fits)
                view.apply(events.Issued(task, member, old.fold))
            # These formats kept only how many results came from earlier searches, not which.
            reused = not is_own or old.arrival <= progress["fits_before"]
            result = _result(_Output(*output))
            view.apply(events.result_of(task, member, old.fold, result, old.fit_time, reused))
            if id < progress["absorbed"]:
                view.apply(events.Used(task))


def _result(old: _Output) -> TaskOutput:
    if old.error and not old.metrics:
        return Failure(old.error, reads_as_outside(old.error))
    score = LevelScore(
        1,
        old.metrics,
        old.error,
        old.train_metrics or None,
        old.score_time,
        old.rounds or None,
        predictions=_blob(old.predictions),
    )
    return [score]


def _set_statuses(view: View, candidates: list[_Candidate], progress: dict[str, Any]) -> None:
    for candidate, old in zip(view.candidates, candidates, strict=True):
        if finished := view.finished_event(candidate):
            view.apply(finished)
        elif old.status != "pending":
            view.apply(events.Dropped(candidate.id))
        elif tied_rounds := progress["duels"].get(str(old.batch)):
            view.apply(events.Promoted(candidate.id, candidate.n_promised, tied_rounds))
    if progress["finalist"] is not None:
        view.apply(events.MadeFinalist(progress["finalist"]))
    if progress["stop_reason"] is not None:
        view.apply(events.Stopped(progress["stop_reason"]))


def _checkpoint(old: dict[str, Any], space: Space) -> Checkpoint:
    queue = [
        {key: proposal[key] for key in ("point", "notes", "origin")}
        | {"levels": _sizes(space, proposal)}
        for proposal in old["buffer"]
    ]
    return Checkpoint(
        seed=old["seed"],
        failure_terms=old["failure_terms"],
        strategy_state=old["strategy"],
        step=old["step"],
        queue=queue,
        ended=old["ended"],
        batch=old["heat"],
        open_batch_size=old["filling"],
        blocked=old["blocked"],
        seconds=old["seconds"],
    )


def _sizes(space: Space, proposal: dict[str, Any]) -> list[int] | None:
    """Return a proposal's smaller ensemble sizes. Each was a copy of it with one code changed."""
    if proposal["smaller"] is None:
        return None
    return [
        dimension.parameter.value(code)
        for smaller in proposal["smaller"]
        for dimension, code, own in zip(
            space.dimensions, smaller["point"], proposal["point"], strict=True
        )
        if code != own
    ]
