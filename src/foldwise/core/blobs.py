"""Large data that is read only on demand: saved predictions, and the rows of each fold."""

import hashlib
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

Arrays = dict[str, np.ndarray]
#: Training rows and validation rows.
Split = tuple[np.ndarray, np.ndarray]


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


def pack(split: Split) -> bytes:
    """Compress the number of training rows, followed by all the rows, as differences."""
    return zlib.compress(_differences(split), 1)


def unpack(packed: bytes) -> Split:
    numbers = np.frombuffer(zlib.decompress(packed), "<i8").cumsum()
    end = 1 + numbers[0]
    return numbers[1:end], numbers[end:]


def _differences(split: Split) -> bytes:
    numbers = np.concatenate([[len(split[0])], *split])
    return np.diff(numbers, prepend=0).astype("<i8").tobytes()


class Splits:
    """A sequence of splits. Its blob holds their number, their lengths, then each one packed."""

    def __init__(self, digest: str, blob: Blob) -> None:
        #: A digest of the rows themselves, since versions of zlib may pack them differently.
        self.digest, self.blob = digest, blob

    @classmethod
    def of(cls, splits: Iterable[Split]) -> "Splits":
        digest, packed = hashlib.sha256(), []
        for split in splits:
            differences = _differences(split)
            digest.update(len(differences).to_bytes(8) + differences)
            packed.append(zlib.compress(differences, 1))
        lengths = np.array([len(packed), *map(len, packed)], "<i8").tobytes()
        return cls(digest.hexdigest()[:32], Blob.of(b"".join([lengths, *packed])))

    @cached_property
    def _bounds(self) -> np.ndarray:
        # Splits are read for every fit, so they are loaded from the store once and kept.
        self.blob = Blob(self.blob.digest, data := self.blob.read())
        count = int(np.frombuffer(data, "<i8", 1)[0])
        return np.cumsum([8 * (count + 1), *np.frombuffer(data, "<i8", count, offset=8)])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, fold: int) -> Split:
        start, end = self._bounds[fold], self._bounds[fold + 1]
        return unpack(self.blob.read()[start:end])

    def __iter__(self) -> Iterator[Split]:
        return (self[fold] for fold in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Splits) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def in_time_order(self) -> bool:
        """Whether every fold validates on rows that come after all its training rows."""
        return all(len(test) and train.max(initial=-1) < test.min() for train, test in self)
