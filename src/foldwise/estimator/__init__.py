"""`SearchCV`, and all that knows about estimators."""

from foldwise.estimator.default_space import default_space
from foldwise.estimator.search import SearchCV

__all__ = ["SearchCV", "default_space"]
