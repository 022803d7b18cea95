"""Write one search's MLflow runs through the client. Any call here may fail, or take minutes."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from foldwise.callbacks.mlflow.layout import Content, Curves

_SEARCH, _CANDIDATE, _DIGEST = "foldwise.search", "foldwise.candidate", "foldwise.digest"
_PARENT = "mlflow.parentRunId"
_QUIET = "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"
#: MLflow cannot change a param, so this one is added when the logged winner has been beaten.
_OUTDATED = {"best": "OUTDATED: the search went on, and the tags best_* have its winner"}


class Runs:
    """A search's MLflow runs. The constructor finds them, or creates the parent run."""

    def __init__(
        self,
        uri: str,
        experiment: str | None,
        experiment_id: str,
        key: str,
        name: str,
        outer: str | None,
    ) -> None:
        """`experiment`, a name, overrides the id. `outer` is a run to nest the search under."""
        self._client, self._experiment = MlflowClient(uri), experiment_id
        if experiment is not None:
            found = self._client.get_experiment_by_name(experiment)
            self._experiment = (
                found.experiment_id if found else self._client.create_experiment(experiment)
            )
        parent = next(self._tagged(_SEARCH, key), None)
        if parent is None:
            tags = {_SEARCH: key} | ({_PARENT: outer} if outer else {})
            parent = self._client.create_run(self._experiment, tags=tags, run_name=name)
        else:
            self._client.update_run(parent.info.run_id, status="RUNNING")
            if outer:
                self._client.set_tag(parent.info.run_id, _PARENT, outer)
        self._parent, self._params = parent.info.run_id, dict(parent.data.params)
        #: For each candidate, its run's id and a digest of its content, once all of that is logged.
        self._children = {
            run.data.tags[_CANDIDATE]: (run.info.run_id, run.data.tags.get(_DIGEST))
            for run in self._tagged(_PARENT, self._parent)
            if _CANDIDATE in run.data.tags
        }
        #: For each candidate that is still running, the metrics and steps that have been sent.
        self._running: dict[int, set[tuple[str, int]]] = {}

    def _tagged(self, tag: str, value: str) -> Iterator[Run]:
        token = None
        while True:
            query = f"tags.`{tag}` = '{value}'"
            page = self._client.search_runs([self._experiment], query, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def write_child(self, candidate: int, content: Content) -> None:
        # The digest covers the scores, so that a corrected score is sent again.
        scores = {name: value for name, value in content.metrics.items() if name != "mean_fit_time"}
        facts = content.params, sorted(scores.items()), content.tags["status"]
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        if digest == self._children.get(str(candidate), (None, None))[1]:
            return
        self.write_curves(candidate, content.name, content.curves)
        id = self._children[str(candidate)][0]
        with _without_links():
            self._client.set_terminated(id, content.status)
        self._log(id, content.params, content.metrics, content.tags | {_DIGEST: digest})
        self._children[str(candidate)] = id, digest
        del self._running[candidate]

    def write_curves(self, candidate: int, name: str, curves: Curves) -> None:
        """Start a candidate's run unless it is running, and send the values that it lacks."""
        if candidate not in self._running:
            if old := self._children.get(str(candidate)):
                # Params cannot be changed, and a dropped candidate may be finished at another size.
                self._client.delete_run(old[0])
            tags = {_PARENT: self._parent, _CANDIDATE: str(candidate)}
            run = self._client.create_run(self._experiment, tags=tags, run_name=name)
            self._children[str(candidate)], self._running[candidate] = (
                (run.info.run_id, None),
                set(),
            )
        sent, now = self._running[candidate], round(1000 * time.time())
        points = ((key, step, value) for key in curves for step, value in curves[key].items())
        if new := [Metric(key, v, now, step) for key, step, v in points if (key, step) not in sent]:
            self._client.log_batch(self._children[str(candidate)][0], new, synchronous=True)
            sent.update((metric.key, metric.step) for metric in new)

    def write_progress(self, best: float, n_fits: int) -> None:
        self._log(self._parent, {}, {"best_cv_score": best}, {}, step=n_fits)

    def write_parent(self, content: Content, models: Path | None) -> None:
        with _without_links():
            for candidate in self._running:
                self._client.set_terminated(self._children[str(candidate)][0], "KILLED")
        params = content.params
        if self._params and not params.items() <= self._params.items():
            params = _OUTDATED
        n_fits = int(content.metrics["n_fits"])
        self._log(self._parent, params, content.metrics, content.tags, step=n_fits)
        self._params |= params
        # Files go to the artifact store, which may be down while the tracking server is up.
        try:
            for name, text in content.files.items():
                self._client.log_text(self._parent, text, name)
            if models is not None:
                self._client.log_artifacts(self._parent, os.fspath(models))
        finally:
            self._client.set_terminated(self._parent, content.status)

    def _log(
        self,
        id: str,
        params: dict[str, str],
        metrics: dict[str, float],
        tags: dict[str, str],
        step: int = 0,
    ) -> None:
        now = round(1000 * time.time())
        # The client cuts these into batches of the size that a server takes.
        self._client.log_batch(
            id,
            [Metric(name, value, now, step) for name, value in metrics.items()],
            [Param(*item) for item in params.items()],
            [RunTag(*item) for item in tags.items()],
            synchronous=True,
        )


@contextlib.contextmanager
def _without_links() -> Iterator[None]:
    """Keep MLflow from printing two links for each run that ends."""
    is_set = _QUIET in os.environ
    os.environ.setdefault(_QUIET, "true")
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(_QUIET, None)
