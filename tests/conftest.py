import gc
import os
import random
import secrets
import signal
from unittest import mock

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

# On a desktop, each plot would otherwise open a window.
os.environ["MPLBACKEND"] = "agg"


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


def seed_everything(name):
    """Make searches and models without a `random_state` draw the same numbers on each run.

    Two such searches in one test still differ from each other. `TEST_SEED` tries other draws.
    """
    generator = random.Random(f"{os.environ.get('TEST_SEED', '')} {name}")
    secrets.randbits = generator.getrandbits
    # scikit-learn draws from the global generator when it is given no seed.
    np.random.seed(generator.getrandbits(32))  # noqa: NPY002


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef):
    seed_everything(fixturedef.argname)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    seed_everything(item.name)
