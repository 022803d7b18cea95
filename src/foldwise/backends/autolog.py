"""Keep MLflow's autologging away from the fits of a search."""

import contextlib
import sys
import threading
from collections.abc import Iterator

# MLflow has one switch for the whole process, and does not count who has turned it off.
_lock, _switch, _n_users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def without_autolog() -> Iterator[None]:
    """Suspend autologging, which would log each fit as an MLflow run with one fold's model."""
    global _n_users
    # If MLflow is not imported, autologging is off, and the import can be avoided.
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
