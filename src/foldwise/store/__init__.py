"""Searches in a SQLite file."""

from foldwise.store.store import Store, load

__all__ = ["Store", "load"]
