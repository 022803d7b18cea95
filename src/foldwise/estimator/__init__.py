"""`SearchCV`, and the code that builds, fits and scores scikit-learn estimators."""

from foldwise.estimator.search_cv import SearchCV
from foldwise.estimator.setup.default_space import default_space
