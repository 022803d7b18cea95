"""`MLflow`: the callback, and what it sends at each event."""

import contextlib
import functools
import math
import os
import re
import tempfile
import time
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise import checks
from foldwise.callbacks.mlflow import layout
from foldwise.callbacks.mlflow.sender import PATIENCE_AT_EXIT, Sender
from foldwise.core import events
from foldwise.core.candidates import Candidate
from foldwise.core.record import Record
from foldwise.errors import describe, warn
from foldwise.redaction import redact
from foldwise.search.options import Observation, Observer, Options
from foldwise.space.values import is_data, stand_ins

#: The latest sender of each search in this process, by the search's key.
_SENDERS: weakref.WeakValueDictionary[str, Sender] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class MLflow(Observer):
    """A callback that logs a search to MLflow: a parent run, and a child run for each candidate.

    A resumed search logs to the same parent run. The server is called from a background thread, so
    a server that is slow or down never delays a fit.

    Parameters
    ----------
    experiment
        The name of the experiment, which is created if need be. None means MLflow's active one.
    tracking_uri
        The address of the tracking server. None means MLflow's current setting.
    log_model
        Whether to log the models that a `SearchCV` has refitted.
    wait
        The maximum seconds that a finished search waits for the server. The rest is sent later.
    """

    experiment: str | None = None
    tracking_uri: str | None = None
    log_model: bool = True
    wait: float = 15.0

    replaces_autolog = True

    def __post_init__(self) -> None:
        for name in ("experiment", "tracking_uri"):
            if not isinstance(value := getattr(self, name), str | None) or value == "":
                raise ValueError(f"{name} must be a string, or None; got {value!r}.")
        if "://" in (self.experiment or ""):
            raise ValueError("experiment must be a name. Pass tracking_uri= for an address.")
        if self.tracking_uri and not re.match(r"[a-z][\w+-]*:/|databricks", self.tracking_uri):
            raise ValueError(
                "tracking_uri must start with its scheme, such as http:// or sqlite:///; got "
                f"{redact(self.tracking_uri)!r}."
            )
        checks.number("wait, in seconds,", self.wait, 0)
        try:
            import mlflow  # noqa: F401
        except ImportError as error:
            raise ImportError("fw.MLflow needs MLflow: pip install mlflow.") from error

    def observe(self, record: Record, options: Options) -> Observation:
        return _Tracking(self, record)


class _Tracking(Observation):
    def __init__(self, options: MLflow, record: Record) -> None:
        self._options, self._record, key = options, record, record.key()
        self._has_started = False
        self._sent_at: dict[int, float] = {}
        connect = _connector(options, key, layout.name_of(record))
        self._sender = _SENDERS[key] = Sender(connect, after=_SENDERS.get(key))

    def __call__(self, event: events.Event) -> None:
        view = self._record.view
        if isinstance(event, events.Started) and not self._has_started:
            self._has_started = True
            self._sender.send("start", lambda runs: None)
            # Send what an earlier run could not. Candidates that the server has are skipped.
            for candidate in view.candidates:
                if candidate.status != "pending":
                    self._send_child(candidate)
        elif isinstance(event, events.Reported):
            self._send_curve(event)
        elif isinstance(event, events.Finished | events.Dropped):
            candidate = view.candidates[event.candidate]
            self._send_child(candidate)
            if candidate is view.leader and not view.goal.other_objectives:
                best, n_fits = view.goal.sign * float(view.estimates(candidate.id)), view.n_fits
                self._sender.send("progress", lambda runs: runs.write_progress(best, n_fits))

    def _send_curve(self, event: events.Reported) -> None:
        """Send a running task's curve, at most once a second. The end of its run sends the rest."""
        now, view = time.monotonic(), self._record.view
        if now - self._sent_at.get(event.task, -math.inf) < 1:
            return
        self._sent_at[event.task], so_far = now, view.fits[event.task].so_far
        curve = so_far.curve if so_far else None
        assert curve is not None
        id, curves = event.candidate, layout.curves_of(self._record, {event.fold: curve})
        name = layout.child_name(view.candidates[id])
        self._sender.send(("curve", event.task), lambda runs: runs.write_curves(id, name, curves))

    def _send_child(self, candidate: Candidate) -> None:
        content = layout.child_content(self._record, candidate)
        self._sender.send(candidate.id, lambda runs: runs.write_child(candidate.id, content))

    def close(self, models: Mapping[str, Any], X: Any) -> None:
        content = layout.parent_content(self._record)
        # The job's closure keeps this temporary folder alive until the job has run.
        folder = _save_models(models, X) if models and self._options.log_model else None
        self._sender.send(
            "parent", lambda runs: runs.write_parent(content, folder and Path(folder.name))
        )
        if self._sender.close(self._options.wait):
            return
        if self._sender.error:
            warn(
                f"The search is not all in MLflow ({self._sender.error}). Once that is mended, "
                "running the search again sends the rest, if it has a store."
            )
        elif self._options.wait:
            warn(
                "MLflow's server is slow or down. The rest is sent in the background; Python's "
                f"exit waits for it, unless the server is silent for {PATIENCE_AT_EXIT:g} seconds."
            )


def _connector(options: MLflow, key: str, name: str) -> functools.partial[Any]:
    """Return a function that connects. MLflow's active run is per thread, so it is read now."""
    import mlflow

    from foldwise.callbacks.mlflow.runs import Runs

    uri = options.tracking_uri or mlflow.get_tracking_uri()
    is_active_server = uri == mlflow.get_tracking_uri()
    # `mlflow.set_experiment` puts its id into the environment.
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID") if is_active_server else None
    experiment, outer = options.experiment, None
    if is_active_server and (active := mlflow.active_run()):
        experiment_id, outer = active.info.experiment_id, active.info.run_id
    elif experiment is None and experiment_id is None:
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    return functools.partial(Runs, uri, experiment, experiment_id or "0", key, name, outer)


def _save_models(models: Mapping[str, Any], X: Any) -> tempfile.TemporaryDirectory[str] | None:
    import mlflow.sklearn

    for model in models.values():
        for name, value in model.get_params().items():
            # Plain data is replaced by a label only if it holds a secret.
            if is_data(value) and stand_ins(name, [value])[0] is not value:
                warn(
                    f"The model is not sent to MLflow, because its {name} holds a secret. Have the "
                    "model read that from the environment, or pass log_model=False."
                )
                return None
    folder = tempfile.TemporaryDirectory()
    try:
        for name, model in models.items():
            options = {"serialization_format": "cloudpickle", "signature": _signature(model, X)}
            mlflow.sklearn.save_model(model, Path(folder.name, name), **options)
    except Exception as error:
        warn(f"MLflow could not save the model ({describe(error)}). Pass log_model=False.")
        folder.cleanup()
        return None
    return folder


def _signature(model: Any, X: Any) -> Any:
    """Return a model's MLflow signature, or None if MLflow cannot infer it."""
    from mlflow.models import infer_signature

    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        return infer_signature(X, model.predict(X))
    return None
