"""`SearchCV`, and all that knows about estimators."""

from foldwise.estimator.search_cv import SearchCV
from foldwise.estimator.setup.default_space import default_space

__all__ = ["SearchCV", "default_space"]
