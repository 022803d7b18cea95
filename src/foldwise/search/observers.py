"""Callbacks that need more of a search than its events."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from foldwise.core.events import Event
from foldwise.core.record import Record


class Observation(ABC):
    """What follows one run of one search."""

    @abstractmethod
    def __call__(self, event: Event) -> None:
        """Hear of an event. The search's view may already hold a few later ones."""

    @abstractmethod
    def close(self, models: Mapping[str, Any], X: Any) -> None:
        """The run is over. `models` has those that were refitted, and `X` some of their rows."""


class Observer(ABC):
    """It holds only options, so that the searches of a nested cross-validation can share it."""

    #: Whether it logs the search to MLflow, whose autologging must then stay out of the fits.
    replaces_autolog = False

    @abstractmethod
    def observe(self, record: Record) -> Observation:
        """Begin to follow a run. This must not fail, as the search has claimed its store."""
