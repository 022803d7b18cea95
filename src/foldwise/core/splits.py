"""The rows of each fold, kept compressed so that many folds of a large table take little memory."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from foldwise.core.blobs import Blob

#: Training rows and validation rows.
Split = tuple[np.ndarray, np.ndarray]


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
