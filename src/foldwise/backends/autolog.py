"""Keep MLflow's autologging away from the fits of a search."""

import contextlib
import sys
import threading
from collections.abc import Iterator

# MLflow has one switch for the whole process, and does not count who has turned it off.
_lock, _switch, _n_users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def without_autolog() -> Iterator[None]:
    """It would make a run of each fit, and log a model of one fold as if that were the result."""
    global _n_users
    # A program that has not imported MLflow has not turned it on, and is spared the import.
    if "mlflow" not in sys.modules:
        yield
        return
    from mlflow.utils.autologging_utils import disable_autologging

    with _lock:
        if _n_users == 0:
            _switch.enter_context(disable_autologging())
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if _n_users == 0:
                _switch.close()
