import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Test processes share the cores, and OpenMP threads that fight over one are very slow."""
    with threadpool_limits(1):
        yield
