"""Large data that a search carries without looking at it, such as saved predictions."""

import hashlib
import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

Arrays = dict[str, np.ndarray]


class Blob:
    """Bytes that are identified by their digest. Those in a store are loaded only when read."""

    def __init__(self, digest: str, source: bytes | Callable[[], bytes]) -> None:
        self.digest, self._source = digest, source

    @classmethod
    def of(cls, data: bytes) -> "Blob":
        return cls(hashlib.sha256(data).hexdigest()[:32], data)

    def read(self) -> bytes:
        return self._source() if callable(self._source) else self._source

    def keep(self, find: Callable[[str], bytes]) -> None:
        """Load the bytes into memory for good, by calling `find` with the digest."""
        if callable(self._source):
            self._source = find(self.digest)

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        # The bytes are included, because a pickle may be loaded without access to the store.
        return Blob, (self.digest, self.read())

    def __repr__(self) -> str:
        return f"<Blob {self.digest[:8]}>"


def pack_arrays(arrays: Mapping[str, Any]) -> Blob:
    """Return named arrays as an .npz file, without those that are None."""
    file = io.BytesIO()
    named: dict[str, Any] = {name: _plain(a) for name, a in arrays.items() if a is not None}
    np.savez_compressed(file, **named)
    return Blob.of(file.getvalue())


def unpack_arrays(blob: Blob) -> Arrays:
    return dict(np.load(io.BytesIO(blob.read()), allow_pickle=False))


def _plain(values: Any) -> np.ndarray:
    """Return the values as an array that can be saved without pickling."""
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if array.dtype == object:
        array = np.array(array.tolist())
    return array.astype(str) if array.dtype == object else array
