"""Convert the lists and scipy distributions in a space to parameters."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from foldwise.space.parameters import Choice, Int, Parameter, Quantiles, Real, Weighted, is_number

_QUANTILES = 1024
_SHARES = np.linspace(0, 1, _QUANTILES + 1).clip(1e-4, 1 - 1e-4)
_INVALID = "the distribution's arguments are invalid; check their order and signs."


def as_parameter(name: str, given: Any) -> Parameter:
    if isinstance(given, Parameter):
        return given
    try:
        if hasattr(given, "rvs"):
            return _from_distribution(given)
        if hasattr(given, "icdf") and hasattr(given, "iccdf"):
            return _from_random_variable(given)
        listed = isinstance(given, Sequence | np.ndarray | pd.Index | pd.Series)
        if listed and not isinstance(given, str | bytes):
            return Choice(given)
    except ValueError as error:
        raise ValueError(f"Parameter {name!r}: {str(error).split(': ', 1)[-1]}") from None
    raise ValueError(
        f"Parameter {name!r} must be a list, fw.Real, fw.Int, fw.Ordinal, fw.Choice or a scipy "
        f"distribution; got {given!r}. To hold it at one value, write [{given!r}]."
    )


def looks_like_bounds(given: Any) -> bool:
    """Return whether an entry of a space is a tuple that other tuners read as a range."""
    if not isinstance(given, tuple) or len(given) < 2 or not all(map(is_number, given[:2])):
        return False
    has_scale = len(given) == 3 and isinstance(given[2], str) and given[2].endswith("uniform")
    return bool(given[0] != given[1]) and (len(given) == 2 or has_scale)


def _from_distribution(distribution: Any) -> Parameter:
    if not hasattr(distribution, "ppf"):
        return _from_draws(distribution)
    low, high = distribution.support()
    if np.isnan(low):
        # With a scale of 0 a distribution has no quantiles, and can still be drawn from.
        try:
            return _from_draws(distribution)
        except ValueError:
            raise ValueError(_INVALID) from None
    family = getattr(getattr(distribution, "dist", None), "name", None)
    if family == "randint":
        return Int(low, high)
    if family == "uniform":
        # A search tries the bounds, but a draw never hits them: uniform(0, 4) for C excludes 0.
        return Real(*distribution.ppf([1e-6, 1 - 1e-6]))
    # A shifted log-uniform is no longer even in the logarithm.
    is_log_uniform = family in ("loguniform", "reciprocal")
    if is_log_uniform and np.isclose(distribution.median() ** 2, low * high, atol=0):
        return Real(low, high, log=True)
    return _from_sample(distribution.ppf(_SHARES), hasattr(distribution, "pmf"))


def _from_random_variable(variable: Any) -> Parameter:
    """Convert a distribution of scipy's newer kind, such as `scipy.stats.Uniform(a=0, b=1)`."""
    quantiles = variable.icdf(_SHARES)
    if np.isnan(quantiles).any():
        raise ValueError(_INVALID)
    if isinstance(variable, stats.Uniform):
        return Real(*variable.icdf(np.array([1e-6, 1 - 1e-6])))
    return _from_sample(quantiles, bool((quantiles == np.round(quantiles)).all()))


def _from_draws(distribution: Any) -> Parameter:
    draws = [distribution.rvs(random_state=seed) for seed in range(_QUANTILES)]
    if not all(map(is_number, draws)) or len(set(draws)) == 1:
        return Choice(draws)
    return _from_sample(np.sort(draws), all(isinstance(x, Integral) for x in draws))


def _from_sample(sample: np.ndarray, discrete: bool) -> Parameter:
    if not discrete:
        return Quantiles(sample.tolist())
    values, counts = np.unique(sample, return_counts=True)
    whole = (values == np.round(values)).all()
    return Weighted((values.astype(int) if whole else values).tolist(), counts.tolist())
