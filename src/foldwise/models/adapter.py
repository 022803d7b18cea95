"""The `Adapter` base class, whose defaults are safe for any model, and helpers for adapters."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from foldwise.models.priors import Traits
from foldwise.space import Int, Ordinal, Real
from foldwise.space.parameters import is_number
from foldwise.space.values import is_data, native, token

#: Takes a method's name, the rows and a size, and predicts as an ensemble of that size would.
Predict = Callable[[str, Any, int], Any]
Ranges = dict[str, Any]
#: From so many rows, a booster's default space has more leaves and bins. `python -m benchmarks
#: large_ranges` and `bins` show what those add.
LARGE_FROM_ROWS = 50_000


class Curve(NamedTuple):
    """The sizes at which to score a boosted model during its fit, for its validation curve."""

    #: In ascending order. The last is the model's own.
    sizes: Sequence[int]
    #: Called for each size in order. It may raise, and that ends the fit.
    visit: Callable[[int, Predict], None]
    #: The smallest size at which a visit may end the fit.
    earliest_end: float
    #: For a library that predicts only after its fit: the validation rows, and a function that says
    #: from rough predictions for them whether to end at a size. None trains all the rounds.
    validation_X: Any = None
    should_end: Callable[[int, Predict], bool] | None = None


class RunningSums:
    """For each table of rows, the sum of the trees so far, so that no tree predicts twice."""

    def __init__(self, extend: Callable[[Any, int, int, Any], Any]) -> None:
        #: Takes rows, a range of trees and the sum before them (or None), and returns the new sum.
        self._extend = extend
        self._sums: dict[int, tuple[Any, int, Any]] = {}

    def __call__(self, X: Any, n_trees: int) -> Any:
        """Return the sum of the first trees, or None for no trees. `n_trees` must never fall."""
        _, done, total = self._sums.get(id(X), (X, 0, None))
        if n_trees > done:
            total = self._extend(X, done, n_trees, total)
            # Holding X keeps its id from being reused by other rows.
            self._sums[id(X)] = X, n_trees, total
        return total


class Rows(NamedTuple):
    """Preprocessed rows, with the keywords that `fit` would take for them."""

    X: Any
    y: Any
    keywords: dict[str, Any]

    @property
    def weights(self) -> Any:
        return self.keywords.get("sample_weight")


class Stop(NamedTuple):
    """How a fit with early stopping ended."""

    #: The boosting rounds that the model predicts with.
    rounds: int
    #: Whether the fit reached its maximum number of rounds without stopping early.
    at_ceiling: bool
    #: The values that the library chose for the params in `Adapter.unset_by_size`.
    chosen: dict[str, Any] | None = None


class Features(Protocol):
    """What is known of the table that a model gets. The methods may fit a pipeline's steps."""

    #: None if a default space is asked for without the data.
    n_rows: int | None

    def variance(self) -> float:
        """Return the variance of all the features, as a power of ten."""

    def most_categories(self) -> int:
        """Return the largest number of values of any column that pandas holds as a category."""


class Adapter:
    """What foldwise knows about a library of models. Subclass it, and call `register_adapter`.

    Only `library` and `spaces` are required. Every other member has a default that is safe for any
    model. Import the library inside the methods, so that it is loaded only when it is used.
    """

    #: The top-level package or module that defines the models.
    library = ""
    #: For each class name, the function that gives a model's default space. None marks a class
    #: that inherits from one with a space, but sets those parameters itself.
    spaces: Mapping[str, Callable[[Any], Ranges] | None] = {}
    #: The params that a default space has only in some cases, each with the library's default.
    occasional_params: Mapping[str, Any] = {}
    #: The classes whose first k members are exactly a fit of size k.
    sharing: Collection[str] = ()
    #: The params that keep `sharing` exact. If any other is set, each size gets a fit of its own.
    safe_params: Collection[str] = ()
    #: The `sharing` classes that average their members, so that a few predict the score of many.
    forests: Collection[str] = ()
    #: The classes that can stop early.
    stopping: Collection[str] = ()
    #: The params of those classes that the search's own early stopping overrides.
    stopping_names: Collection[str] = ()
    #: The classes that rank rows within queries.
    rankers: Collection[str] = ()
    #: The keywords of `fit` that can neither end a fit early nor continue an earlier one.
    plain_keywords: Collection[str] = ("sample_weight",)
    #: The keyword of `fit` that gives each row an offset.
    offset_name: str | None = None

    def default_space(self, model: Any, features: Features) -> Ranges | None:
        """Return the ranges worth searching, under the names that take effect on this model."""
        names = (kind.__name__ for kind in type(model).__mro__)
        make = next((self.spaces[name] for name in names if name in self.spaces), None)
        if make is None:
            return None
        ranges = self.suited(model, make(model), features)
        named = {self.name_in_force(model, name): values for name, values in ranges.items()}
        given = {n: value for n, value in model.get_params(deep=False).items() if value is not None}
        by_alias = {self.main_name(name): value for name, value in given.items()}
        own = by_alias | given
        return {n: _including(n, values, native(own.get(n))) for n, values in named.items()}

    def suited(self, model: Any, ranges: Ranges, features: Features) -> Ranges:
        """Return the ranges, with any changes that suit the data."""
        return ranges

    def prior_name(self, model: Any) -> str | None:
        """Return the name of the prior in `prior_data` for models like this one, or None."""
        return None

    def as_number(self, model: Any, name: str, value: Any, traits: Traits) -> Any:
        """Return a param's value, such as "sqrt" or None, as the number that the prior needs."""
        return value

    def name_in_force(self, model: Any, name: str) -> str:
        """Return the alias of a parameter whose value the model would use."""
        return name

    def main_name(self, name: str) -> str:
        """Return the name under which `safe_params` lists a parameter that has aliases."""
        return name

    def known_names(self, model: Any) -> Collection[str] | None:
        """Return the valid param names of a library that accepts any name; None if unknown."""
        return None

    def threads_name(self, model: Any) -> str:
        """Return the parameter that sets the number of threads."""
        return self.name_in_force(model, "n_jobs")

    def fits_at_once(self, model: Any) -> float:
        """Return how many fits may run in threads of one process. 0 leaves the model as it is.

        This is for a model that takes every core by default. Its fit must return to Python often,
        so that it can be stopped.
        """
        return 0

    def cap_threads(self, n_threads: int) -> None:
        """Limit the threads in a worker just after import, if no environment variable can."""

    def fit_within(self, model: Any, rows: Rows, seconds: float) -> None:
        """Fit so that a time limit can end the fit, which needs it to return to Python often."""
        model.fit(rows.X, rows.y, **rows.keywords)

    def size_name(self, model: Any) -> str:
        """Return the parameter that sets an ensemble's number of members."""
        return self.name_in_force(model, "n_estimators")

    def default_size(self, model: Any) -> int:
        """Return the number of members that a model has if its size is None."""
        return 100

    def is_own(self, model: Any) -> bool:
        """Return whether a model's class is the library's own. A subclass may fit in any way."""
        return type(model).__module__.partition(".")[0] == self.library

    def can_share(self, model: Any) -> bool:
        """Return whether one fit of this model gives the exact scores of its smaller sizes too."""
        if not (self.is_own(model) and type(model).__name__ in self.sharing):
            return False
        return all(self.main_name(name) in self.safe_params for name in changed_params(model))

    def params_to_repeat(self, model: Any) -> dict[str, Any]:
        """Return the params that make two fits on the same rows give the same model."""
        return {}

    def params_for_silence(self, model: Any) -> dict[str, Any]:
        """Return the params that stop a fit from printing, unless the user has set them."""
        return {}

    def own_metric(self, model: Any) -> str | None:
        """Return the name of what a model's `score` computes, if that is not scikit-learn's."""
        return None

    def classes(self, model: Any, y: Any) -> np.ndarray:
        """Return the `classes_` that a classifier will have after a fit on these labels."""
        return np.unique(y)

    def least_shared_size(self, model: Any) -> int:
        """Return the smallest size that is fitted in the same way as the model's own."""
        return 1

    def unset_by_size(self, model: Any) -> list[str]:
        """Return the unset params that the library chooses from the ensemble's size."""
        return []

    def fit_shared(self, model: Any, rows: Rows, sizes: Sequence[int]) -> Predict:
        """Fit a model on `rows.X` and `rows.y`, and return `predict(method, X, size)`.

        `predict` gives the output of a method, such as "predict_proba", at any of the `sizes`.
        """
        raise NotImplementedError

    def learning_rate(self, model: Any) -> float | None:
        """Return a boosted model's learning rate if `fit_curve` supports the model; else None."""
        return None

    def fit_curve(self, model: Any, rows: Rows, curve: Curve) -> None:
        """Fit a model that has a `learning_rate`, and call `curve.visit` at each size."""
        raise NotImplementedError

    def offset_keyword(self, model: Any) -> str | None:
        """Return the keyword of `fit` that offsets each row's margin, if `predict` can add it."""
        # A subclass with a `predict` of its own may not take the offset, or may add it by itself.
        if self.offset_name and type(model).predict.__module__.startswith(self.library):
            return self.offset_name
        return None

    def predict_with_offset(self, model: Any, method: str, X: Any, offset: Any) -> Any:
        """Return the output of a fitted model's method for rows with these offsets."""
        raise NotImplementedError

    def is_ranker(self, model: Any) -> bool:
        return any(kind.__name__ in self.rankers for kind in type(model).__mro__)

    def query_keywords(self, queries: np.ndarray, weights: Any) -> dict[str, Any]:
        """Return the keywords of a ranker's `fit`, from the rows' sorted queries and weights."""
        raise NotImplementedError

    def can_stop(self, model: Any) -> bool:
        return self.is_own(model) and type(model).__name__ in self.stopping

    def fit_until_stopped(self, model: Any, rows: Rows, stop: Rows, patience: int) -> Stop:
        """Fit until `patience` rounds in a row have brought no gain on the rows of `stop`."""
        raise NotImplementedError

    def params_without_stopping(self, model: Any) -> dict[str, Any]:
        """Return the params that switch a model's own early stopping off."""
        return {}

    def needs_stopping_rows(self, model: Any) -> bool:
        """Return whether a model is set to stop early, on rows that its `fit` must be given."""
        return bool(self.params_without_stopping(model))

    def keywords_without_stopping(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords of `fit`, without those that need rows for early stopping."""
        return keywords


def changed_params(model: Any) -> dict[str, Any]:
    """Return the params that differ from their defaults."""
    defaults = _default_params(model.__class__)
    return {
        name: value
        for name, value in model.get_params(deep=False).items()
        if not (is_data(value) and token(value) == defaults.get(name, token(None)))
    }


@functools.cache
def _default_params(kind: type) -> dict[str, str]:
    try:
        return {name: token(value) for name, value in kind().get_params(deep=False).items()}
    except TypeError:
        # The class has a required argument, so every param counts as changed.
        return {}


def leaves_range(name: str, max_depth: int | None, n_rows: int | None = None) -> Ranges:
    """Return a range for a tree's number of leaves, up to the most that `max_depth` allows.

    Its top doubles at `LARGE_FROM_ROWS`, and twice more as the rows double.
    """
    most = 128 * 2 ** sum((n_rows or 0) >= times * LARGE_FROM_ROWS for times in (1, 2, 4))
    most = min(most, 2**max_depth) if max_depth and max_depth > 0 else most
    return {name: Int(4 if most > 4 else 2, most, log=True)} if most > 2 else {}


def for_both_tasks(*families: str) -> list[str]:
    """Return the class names of each family's classifier and regressor."""
    return [family + task for family in families for task in ("Classifier", "Regressor")]


def _including(name: str, values: Any, own: Any) -> Any:
    """Return a param's range or choices, widened to include the model's own value."""
    if isinstance(values, Int | Real):
        return _wider_range(name, values, own)
    if isinstance(values, Ordinal):
        return _with_layers(values, own)
    # A list of one value is a setting that the other ranges depend on.
    is_new = own is not None and len(values) > 1 and own not in values
    return [*values, own] if is_new else values


def _wider_range(name: str, values: Int | Real, own: Any) -> Int | Real:
    if not is_number(own) or values.low <= own <= values.high:
        return values
    # Zero and below can mean "no limit" or "no penalty", which lie on no scale with other values.
    if own < 0 or (own == 0 and (values.log or isinstance(values, Int))):
        return values
    # To scikit-learn an int can be a count, where a float is a fraction.
    is_whole = isinstance(own, int)
    if (isinstance(values, Int) and not is_whole) or (name == "max_features" and is_whole):
        return values
    return type(values)(min(values.low, own), max(values.high, own), log=values.log)


def _with_layers(values: Ordinal, own: Any) -> Ordinal:
    """Return the layer sizes with the model's own added, sorted by their number of units."""
    layers = (own,) if is_number(own) else tuple(map(native, own))
    return Ordinal(sorted(dict.fromkeys([*values.values, layers]), key=sum))
