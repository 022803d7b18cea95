"""Keep MLflow's autologging away from the fits of a search."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

# MLflow has one switch for the whole process, and does not count who has turned it off.
_lock, _switch, _n_users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def without_autolog() -> Iterator[None]:
    """Suspend autologging, which would log each fit as an MLflow run with one fold's model."""
    global _n_users
    # If MLflow is not imported, autologging is off, and the import can be avoided.
    if "mlflow" not in sys.modules or (disable_autologging := _find_switch()) is None:
        yield
        return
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


def _find_switch() -> Callable[[], Any] | None:
    """MLflow's manual has no way to suspend autologging. Without this one, fits are logged too."""
    try:
        from mlflow.utils.autologging_utils import disable_autologging
    except ImportError:
        return None
    return disable_autologging
