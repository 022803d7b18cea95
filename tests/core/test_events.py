import dataclasses
import math
import pickle

import pytest
from helpers import MIXED, NAMES, assert_same, flaky, loss, run_shuffled
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

import foldwise as fw
from foldwise import events

pytestmark = pytest.mark.filterwarnings("ignore:.*candidates failed")


def of_kind(seen, *kinds):
    return [event for event in seen if isinstance(event, kinds)]


def test_callbacks_get_every_event_in_order_and_the_events_tell_the_whole_search():
    seen, also = [], []
    options = {"folds": 4, "n_iter": 25, "random_state": 0, "callbacks": [seen.append, also.append]}
    # Where Bayes wanders depends on the CPU's last digits, so the failure is asked for.
    failing = {"x": -2.0, "rate": 0.1, "n": 1, "size": 4, "kind": "a"}
    results = fw.minimize(flaky, MIXED, initial=[failing], **options)
    assert seen == also == results.record.view.log
    assert isinstance(seen[0], events.Started) and seen[-1].reason == "n_iter"
    table, folds = results.table(), results.folds().set_index(["candidate", "fold"])
    assert [e.params for e in of_kind(seen, events.Proposed)] == [r.params for r in results.rows]
    scores = {
        (e.candidate, e.fold): e.scores[0].metrics["score"] for e in of_kind(seen, events.Scored)
    }
    assert scores == folds["score"].dropna().to_dict()
    errors = {(e.candidate, e.fold): e.error for e in of_kind(seen, events.Failed)}
    assert errors == folds["error"].dropna().to_dict() != {}
    ends = of_kind(seen, events.Finished, events.Dropped)
    assert {e.candidate: getattr(e, "status", "dropped") for e in ends} == table.status.to_dict()
    assert len(of_kind(seen, events.Issued)) == results.n_fits
    with pytest.raises(dataclasses.FrozenInstanceError):
        seen[-1].reason = "other"


def test_a_task_of_an_ensemble_gives_a_score_for_each_level():
    seen = []
    search = fw.SearchCV(
        RandomForestClassifier(),
        {"n_estimators": [4, 1, 2]},
        strategy="grid",
        callbacks=[seen.append],
    )
    clone(search).fit(*load_iris(return_X_y=True))
    assert len(of_kind(seen, events.Proposed)) == 1 and isinstance(seen[-1], events.Chosen)
    levels = [[score.level for score in event.scores] for event in of_kind(seen, events.Scored)]
    assert levels == [[1, 2, 4]] * 5


@pytest.mark.parametrize("strategy", NAMES)
def test_a_store_and_a_pickle_give_back_the_same_log(strategy, tmp_path):
    options = {"folds": 3, "n_iter": 14, "racing": "anova", "store": tmp_path / "s.db"}
    results = fw.minimize(flaky, MIXED, strategy=strategy, random_state=0, **options)
    for copy in (fw.load(tmp_path / "s.db"), pickle.loads(pickle.dumps(results))):
        assert repr(copy.record.view.log) == repr(results.record.view.log)


@pytest.mark.parametrize("kind", [events.Proposed, events.Issued, events.Scored, events.Dropped])
def test_an_error_in_a_callback_loses_nothing(kind, tmp_path):
    seen = []

    def callback(event):
        seen.append(event)
        if isinstance(event, kind) and len(of_kind(seen, kind)) == 3:
            raise OSError("the dashboard is down")

    options = {"folds": 4, "n_iter": 12, "random_state": 0, "store": tmp_path / "s.db"}
    with pytest.raises(OSError, match="dashboard") as raised:
        fw.minimize(loss, MIXED, callbacks=[callback], **options)
    assert raised.value.results.n_fits == len(of_kind(seen, events.Scored))
    assert seen[-1].reason == "interrupted"
    whole = fw.minimize(loss, MIXED, **options | {"store": None})
    assert_same(fw.minimize(loss, MIXED, **options), whole)


def test_a_tuner_calls_its_callbacks_and_a_resumed_run_repeats_no_event(tmp_path):
    seen = []
    for tells in (3, math.inf):
        tuner = fw.Tuner(
            MIXED,
            direction="maximize",
            n_iter=6,
            store=tmp_path / "s.db",
            name="a",
            callbacks=[seen.append],
        )
        run_shuffled(tuner, loss, 0, tells)
    assert [event.after for event in of_kind(seen, events.Started)] == [None, "interrupted"]
    assert sorted(event.task for event in of_kind(seen, events.Scored)) == list(range(6))


def test_an_error_in_one_callback_costs_another_no_event(tmp_path):
    def broken(event):
        if not isinstance(event, events.Started | events.Proposed | events.Issued):
            raise KeyError(type(event).__name__)

    seen, store = [], tmp_path / "s.db"
    with pytest.raises(KeyError):
        fw.minimize(loss, MIXED, callbacks=[broken, seen.append], store=store)
    assert seen == fw.load(store).record.view.log
    assert isinstance(seen[-1], events.Stopped)


def test_a_task_that_a_callback_kept_from_its_asker_is_given_next():
    errors = [KeyError()]

    def callback(event):
        if isinstance(event, events.Issued) and errors:
            raise errors.pop()

    tuner = fw.Tuner(MIXED, direction="maximize", callbacks=[callback])
    with pytest.raises(KeyError):
        tuner.ask()
    assert tuner.ask().id == 0


def test_a_callback_cannot_change_the_search_through_an_event():
    def callback(event):
        if isinstance(event, events.Scored):
            event.scores[-1].metrics.clear()

    assert fw.minimize(lambda p: p["x"], {"x": [2, 3]}, callbacks=[callback]).best_score == 2
