import gc
import os
import signal
from unittest import mock

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes share the cores, and OpenMP threads that fight over one are very slow."""
    with (
        threadpool_limits(1),
        mock.patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"),
    ):
        yield


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A shell starts a background job with SIGINT ignored, and children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Going over the objects of all the imported libraries took a tenth of the tests' time."""
    gc.freeze()
    gc.set_threshold(20_000)
