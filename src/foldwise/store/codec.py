"""Convert a record to and from JSON. Changing what is written here changes the store's format."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import foldwise.levels  # noqa: F401  # Importing the policies lists them in `Levels.kinds`.
from foldwise.core import events
from foldwise.core.amend import Told
from foldwise.core.blobs import Blob, Splits
from foldwise.core.events import Event
from foldwise.core.goal import Goal, Limit, Objective
from foldwise.core.levels import ONE_LEVEL, Levels, LevelScore
from foldwise.core.record import Checkpoint, Problem, Record, StrategyInfo
from foldwise.core.stop_rules import BoostingStop, PruningThresholds
from foldwise.core.training_curves import TrainingCurve
from foldwise.core.view import View
from foldwise.errors import StoreError
from foldwise.redaction import redacted
from foldwise.space import Space, as_point
from foldwise.space import values as plain

#: Returns the blob that a store keeps under a digest.
FindBlob = Callable[[str], Blob]

_EVENTS = {
    name: kind
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event)
}
_PARTS_OF_EVENTS = (Levels, LevelScore, BoostingStop, PruningThresholds, TrainingCurve)
#: For each class, its fields with their defaults. A field that has its default is not written.
_FIELDS = {
    kind: [(field.name, field.default) for field in dataclasses.fields(kind)]
    for kind in (*_EVENTS.values(), *_PARTS_OF_EVENTS, *Levels.kinds.values())
}


def _as_json(value: Any) -> Any:
    if isinstance(value, Blob):
        return value.digest
    if isinstance(value, Levels) and type(value) is not Levels:
        return {"kind": type(value).__name__} | _fields_of(value)
    if type(value) in _FIELDS:
        return _fields_of(value)
    if (native := plain.native(value)) is value:
        raise TypeError(
            f"A strategy's state and notes must be lists, dicts, numbers or strings; got {value!r}."
        )
    return native


def _fields_of(value: Any) -> dict[str, Any]:
    return {
        name: item
        for name, default in _FIELDS[type(value)]
        if (item := getattr(value, name)) != default
    }


dumps = json.JSONEncoder(separators=(",", ":"), default=_as_json).encode


class Ancestry(NamedTuple):
    """What a search inherits from earlier searches in the same file."""

    #: The search whose log starts with the same `n_shared` events. Only that search stores them.
    base: int | None = None
    n_shared: int = 0
    #: The id and log length, at the time, of each search whose results were all copied into this.
    superseded: Sequence[Sequence[int]] = ()
    #: The number of tasks issued under format 1 or 2, where each search numbered them from 0.
    n_old_tasks: int = 0


@dataclass(eq=False)
class Header:
    """The facts that identify a stored search, which can be read without its log."""

    id: int
    name: str | None
    problem: Problem
    setup: str
    strategy: StrategyInfo
    seed: int
    lineage: str
    after_change: bool
    ancestry: Ancestry
    has_old_fingerprints: bool


def dump_header(record: Record, ancestry: Ancestry) -> str:
    problem, splits = record.problem, record.problem.splits
    data = {
        "fingerprints": problem.fingerprints,
        "goal": dataclasses.asdict(problem.goal),
        "n_folds": problem.n_folds,
        "splitter": problem.splitter,
        "splits": None if splits is None else {"digest": splits.digest, "blob": splits.blob},
        "truth": problem.truth,
        "setup": record.setup,
        "strategy": vars(record.strategy),
        "seed": record.checkpoint.seed,
        "parts": problem.parts,
        "provenance": problem.provenance,
        "row_sample": problem.row_sample,
        "column_sample": problem.column_sample,
        "files": problem.files,
        "lineage": record.lineage,
        "after_change": record.after_change,
        "ancestry": ancestry._asdict(),
    }
    return dumps(data)


def restore_header(id: int, name: str | None, text: str, find_blob: FindBlob) -> Header:
    data = json.loads(text)
    splits, truth = data["splits"], data["truth"]
    problem = Problem(
        tuple(data["fingerprints"]),
        _goal(data["goal"]),
        data["n_folds"],
        data["splitter"],
        splits and Splits(splits["digest"], find_blob(splits["blob"])),
        truth and find_blob(truth),
        data["parts"],
        data["provenance"],
        tuple(data["row_sample"]),
        tuple(data["column_sample"]),
        data["files"],
    )
    return Header(
        id,
        name,
        problem,
        data["setup"],
        StrategyInfo(**data["strategy"]),
        data["seed"],
        data["lineage"],
        data["after_change"],
        Ancestry(**data["ancestry"]),
        data.get("has_old_fingerprints", False),
    )


def _goal(data: dict[str, Any]) -> Goal:
    others = tuple(Objective(*each) for each in data.get("other_objectives", ()))
    limits = tuple(Limit(*each) for each in data.get("limits", ()))
    return Goal(data["direction"], data["metric"], others, limits)


def blobs_of_problem(problem: Problem) -> Iterator[Blob]:
    if problem.splits is not None:
        yield problem.splits.blob
    if problem.truth is not None:
        yield problem.truth


def blobs_of_event(event: Event) -> Iterator[Blob]:
    if isinstance(event, events.Scored | events.Failed | events.BaselineScored):
        yield from (score.predictions for score in event.scores if score.predictions)


def dump_event(event: Event) -> str:
    data = _fields_of(event)
    if isinstance(event, events.Proposed):
        # The params follow from the point and the space, and may hold objects that JSON cannot.
        del data["params"]
    elif isinstance(event, events.Issued) and isinstance(event.stop_rule, PruningThresholds):
        # Pruning thresholds can be large, so only the checkpoint keeps them, for running tasks.
        del data["stop_rule"]
    elif isinstance(event, events.BaselineSet):
        data["params"] = {n: plain.dump(redacted(value, n)) for n, value in event.params.items()}
    elif isinstance(event, events.Chosen):
        data["changes"] = {name: plain.dump(value) for name, value in event.changes.items()}
    return dumps(data)


def restore_event(kind: str, text: str, space: Space, find_blob: FindBlob) -> Event:
    data = json.loads(text)
    if kind == "Proposed":
        data["point"] = as_point(data["point"])
        data["params"] = space.params(data["point"])
        data["positions"] = tuple(map(tuple, data.get("positions", ())))
        data["levels"] = _levels(data.get("levels", {}))
    elif kind == "Issued":
        data["levels"] = _as_tuples(data.get("levels", ONE_LEVEL.values))
        if (rule := data.get("stop_rule")) is not None:
            rule_class = PruningThresholds if "steps" in rule else BoostingStop
            data["stop_rule"] = rule_class(**_with_tuples(rule))
    elif kind == "Pruned":
        data["curve"] = TrainingCurve(**_with_tuples(data["curve"]))
    elif kind in ("Scored", "Failed"):
        data["scores"] = tuple(_score(score, find_blob) for score in data.get("scores", ()))
    elif kind == "LeftOut":
        data["tasks"] = tuple(data["tasks"])
    elif kind == "Primed":
        data["priors"] = tuple(data["priors"])
        data["defaults"] = tuple(map(as_point, data.get("defaults", ())))
    elif kind == "BaselineSet":
        data["point"] = data["point"] and as_point(data["point"])
        data["levels"] = _levels(data.get("levels", {}))
        data["params"] = {n: plain.restore(value) for n, value in data.get("params", {}).items()}
    elif kind == "BaselineScored":
        data["score"] = _score(data["score"], find_blob)
        data["lower_scores"] = tuple(_score(s, find_blob) for s in data.get("lower_scores", ()))
    elif kind == "Blended":
        data["members"] = _as_tuples(data.get("members", ()))
        data |= {name: tuple(data.get(name, ())) for name in ("scores", "single_scores")}
    elif kind == "Guided":
        data["points"], data["scores"] = tuple(map(as_point, data["points"])), tuple(data["scores"])
        if isinstance(data.get("winner"), list):
            data["winner"] = as_point(data["winner"])
    elif kind == "Chosen":
        data["level"] = _as_tuples(data["level"])
        data["changes"] = {name: plain.restore(value) for name, value in data["changes"].items()}
    return _EVENTS[kind](**data)


def dump_checkpoint(record: Record) -> str:
    running = (fit for fit in record.view.awaited.values() if fit.result is None)
    thresholds = {f.id: f.stop_rule for f in running if isinstance(f.stop_rule, PruningThresholds)}
    return dumps(vars(record.checkpoint) | {"thresholds": thresholds})


def restore_checkpoint(text: str, view: View) -> Checkpoint:
    """Return the checkpoint, and put the pruning thresholds back on the view's running tasks."""
    data = json.loads(text)
    for task, thresholds in data.pop("thresholds", {}).items():
        view.fits[int(task)].stop_rule = PruningThresholds(**_with_tuples(thresholds))
    return Checkpoint(**data)


def dump_told(told: Told) -> str:
    results = [[type(e).__name__, _fields_of(e)] for e in (told.result, told.replaces) if e]
    data = {"params": plain.dump(told.params), "owner": told.owner, "is_filed": told.is_filed}
    return dumps(data | {"results": results})


def restore_told(text: str, space: Space, find_blob: FindBlob) -> Told:
    data = json.loads(text)
    results: list[Any] = [
        restore_event(kind, dumps(e), space, find_blob) for kind, e in data["results"]
    ]
    params, replaces = plain.restore(data["params"], space.secrets), next(iter(results[1:]), None)
    return Told(params, results[0], data["owner"], replaces, data["is_filed"])


def _levels(data: dict[str, Any]) -> Levels:
    if (name := data.pop("kind", None)) and name not in Levels.kinds:
        raise StoreError(f"The store has levels of the unknown kind {name!r}. Upgrade foldwise.")
    return Levels.kinds.get(name, Levels)(**_with_tuples(data))


def _score(data: dict[str, Any], find_blob: FindBlob) -> LevelScore:
    if isinstance(data.get("level"), list):
        data["level"] = tuple(data["level"])
    if "predictions" in data:
        data["predictions"] = find_blob(data["predictions"])
    if "curve" in data:
        data["curve"] = TrainingCurve(**_with_tuples(data["curve"]))
    return LevelScore(**data)


def _with_tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_tuples(value) for name, value in data.items()}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
