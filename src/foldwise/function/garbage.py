"""Free the model of one training run before the next starts.

The models of Lightning and Keras refer to themselves, so only the garbage collector frees them. It
goes by the number of objects, not their size, and would leave several models on a GPU.
"""

import gc


class Collector:
    def __init__(self) -> None:
        self._count: int | None = None

    def collect(self) -> None:
        """Collect whatever has become garbage since the last call."""
        if self._count is not None:
            # A full collection takes a tenth of a second with large libraries loaded. It is needed
            # only if an automatic one has moved objects into the oldest generation since.
            gc.collect(1 if _n_older_collections() == self._count else 2)
        self._count = _n_older_collections()


def _n_older_collections() -> int:
    return sum(generation["collections"] for generation in gc.get_stats()[1:])
