"""A fit during which Ctrl-C came is discarded, even if the model has caught the interrupt."""

import contextlib
import signal

import pytest
from helpers import Calls, assert_same
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier

import foldwise as fw

X, y = load_iris(return_X_y=True)
pytestmark = pytest.mark.filterwarnings("ignore")


def interrupt_epoch(monkeypatch, epoch):
    """Have a real SIGINT arrive in this epoch, counted over all the fits of MLPs."""
    original = Calls(MLPClassifier._update_no_improvement_count)

    def update(*arguments):
        if len(original.calls) == epoch:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(MLPClassifier, "_update_no_improvement_count", update)


def network_search(store, **options):
    model, space = MLPClassifier((4,), max_iter=9, random_state=0), {"alpha": [0.1, 1]}
    options |= {"strategy": "grid", "cv": 2, "scoring": "neg_log_loss", "store": store}
    return fw.SearchCV(model, space, **options)


def test_half_a_network_is_not_stored(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        interrupt_epoch(patch, 2 * 9 + 1)
        network_search(tmp_path / "s.db").fit(X, y)
    assert caught.value.results.n_fits == 2
    resumed = network_search(tmp_path / "s.db").fit(X, y)
    assert_same(resumed.results_, network_search(None).fit(X, y).results_)


def test_half_a_network_is_not_the_best_estimator(monkeypatch):
    interrupt_epoch(monkeypatch, 4 * 9 + 1)
    search = network_search(None)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert search.results_.n_fits == 4 and not hasattr(search, "best_estimator_")


def test_half_a_network_does_not_fail_the_check_of_a_store(tmp_path, monkeypatch):
    network_search(tmp_path / "s.db").fit(X, y)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_epoch(patch, 1)
        network_search(tmp_path / "s.db").fit(X, y)
    assert fw.load(tmp_path / "s.db").id == 1


def test_an_inner_search_passes_the_interrupt_on():
    def inner(params):
        if params["x"] == 1:
            signal.raise_signal(signal.SIGINT)
        return -params["x"]

    def outer(params):
        return fw.minimize(inner, {"x": params["xs"]}, strategy="grid").best_score

    results = fw.minimize(outer, {"xs": [[0], [0, 1, 2], [3]]}, strategy="grid")
    assert (results.stop_reason, results.n_fits) == ("interrupted", 1)


@pytest.mark.parametrize("raises", [True, False])
def test_a_handler_of_the_users_decides_whether_it_is_an_interrupt(raises):
    def handler(*_):
        if raises:
            raise KeyboardInterrupt

    def objective(params):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return 1

    old = signal.signal(signal.SIGINT, handler)
    try:
        results = fw.minimize(objective, {"x": [1]})
    finally:
        assert signal.signal(signal.SIGINT, old) is handler
    assert results.n_fits == (not raises)


def test_a_worker_that_is_interrupted_gives_no_score(tmp_path):
    def objective(params):
        with contextlib.suppress(KeyboardInterrupt, FileExistsError):
            (tmp_path / "first").touch(exist_ok=False)
            signal.raise_signal(signal.SIGINT)
        return len(list(tmp_path.iterdir())) if (tmp_path / "second").exists() else -1

    def on_retry(event):
        if isinstance(event, fw.events.Retried):
            (tmp_path / "second").touch()

    assert fw.minimize(objective, {"x": [1]}, fit_timeout=60, callbacks=[on_retry]).best_score == 2


def test_a_fit_that_handles_the_signal_itself_is_discarded_too():
    def objective(params):
        old = signal.signal(signal.SIGINT, lambda *_: None)
        if params["x"] == 2:
            signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, old)
        return -params["x"]

    results = fw.minimize(objective, {"x": [1, 2, 3]}, strategy="grid")
    assert (results.stop_reason, results.best_params) == ("interrupted", {"x": 1})
    assert signal.set_wakeup_fd(-1) == -1
