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
    """The libraries that the tests import have a million objects, which need no collecting."""
    gc.freeze()
