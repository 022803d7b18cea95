"""Save and read searches in a SQLite file."""

from foldwise.store.codec import Header
from foldwise.store.reader import Present, Reader
from foldwise.store.store import Store
