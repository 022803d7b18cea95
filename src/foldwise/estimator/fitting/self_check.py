"""Use a short cut to an ensemble's sizes only after it has agreed with a plain fit.

A change or an unknown quirk in a library may then slow a search, but cannot make a score wrong.
`python -m benchmarks self_check` measures what the check costs.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.levels import LevelScore
from foldwise.errors import is_from_outside
from foldwise.estimator.data.folds import n_rows, take
from foldwise.estimator.fitting import sizes
from foldwise.estimator.fitting.sizes import Ensemble, SizeScores, StandInFailed, Visit
from foldwise.estimator.scoring.stand_ins import METHODS
from foldwise.models import adapter_for
from foldwise.space.parameters import is_number
from foldwise.space.values import token

ShortCut = Callable[[Ensemble, Visit], None]

#: The short cut is compared with a plain fit at the middle size. The first size shows that the size
#: matters, and the last that later members leave the earlier ones unchanged.
_SIZES = (2, 4, 6)
#: Outputs agree if they differ by at most this many units in the last place of the largest.
_ROUNDING = 64
_ROWS_FOR_OWN_SCORE = 50


class CheckedShortCuts:
    """Remembers, for each kind of model that this process has met, whether its short cut works."""

    def __init__(self, uses_own_score: bool) -> None:
        self._uses_own_score = uses_own_score
        self._verdicts: dict[tuple[Any, ...], bool] = {}

    def scores(
        self,
        short_cut: ShortCut,
        ensemble: Ensemble,
        params: dict[str, Any],
        new_visit: Callable[[], SizeScores],
    ) -> list[LevelScore]:
        """Score a candidate's sizes by the short cut, or else by a plain fit for each."""
        try:
            if self._agrees(short_cut, ensemble, params):
                short_cut(ensemble, visit := new_visit())
                return visit.scores
        except StandInFailed:
            pass
        except Exception as error:
            # If the candidate itself is at fault, its first plain fit raises the error again.
            if is_from_outside(error):
                raise
        sizes.by_plain_fits(ensemble, visit := new_visit())
        return [replace(score, without_short_cut=True) for score in visit.scores]

    def _agrees(self, short_cut: ShortCut, ensemble: Ensemble, params: dict[str, Any]) -> bool:
        kind = short_cut, *_kind_of(ensemble, params)
        if kind in self._verdicts:
            return self._verdicts[kind]
        model = ensemble.model
        small = ensemble.with_sizes(_SIZES, **adapter_for(model).params_to_repeat(model))
        small = replace(small, earliest_end=0, rough_visit=lambda size, model: False)
        (plain,) = self._outputs(sizes.by_plain_fits, small.with_sizes(_SIZES[1:2]))
        first, second = self._outputs(short_cut, small)
        agrees = _are_close(second, plain)
        # A model that learns nothing agrees at any size, so the next fit is checked too.
        if not (agrees and _are_close(first, second)):
            self._verdicts[kind] = agrees
        return agrees

    def _outputs(self, way: ShortCut, ensemble: Ensemble) -> list[dict[str, Any]]:
        """Return every output that a scorer could read, at each size up to the one to compare."""
        outputs: list[dict[str, Any]] = []
        X, rows = ensemble.validation_X, ensemble.rows

        def visit(size: int, model: Any) -> bool:
            with np.errstate(divide="ignore"):
                own = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
            own["classes"] = getattr(model, "classes_", ()) if len(own) > 1 else ()
            if self._uses_own_score:
                first_rows = np.arange(min(n_rows(rows.X) or 0, _ROWS_FOR_OWN_SCORE))
                own["score"] = model.score(take(rows.X, first_rows), take(rows.y, first_rows))
            outputs.append(own)
            return size == _SIZES[1]

        way(ensemble, visit)
        return outputs


def _kind_of(ensemble: Ensemble, params: dict[str, Any]) -> tuple[Any, ...]:
    """Return what may change a library's code path. Numeric params are assumed not to."""
    switches = token({name: value for name, value in params.items() if not is_number(value)})
    return switches, type(ensemble.validation_X), n_rows(ensemble.validation_X) == 1


def _are_close(first: Any, second: Any) -> bool:
    """Return whether two outputs have the same shape, and differ by no more than rounding."""
    if isinstance(first, dict):
        return all(_are_close(first.get(name), second[name]) for name in second)
    if isinstance(first, list) and isinstance(second, list):
        # With several targets, each has an array of its own.
        return len(first) == len(second) and all(map(_are_close, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype.kind != "f" or second.dtype.kind != "f":
        return np.array_equal(first, second)
    largest = np.abs(second[np.isfinite(second)]).max(initial=0)
    rounding = _ROUNDING * np.finfo(second.dtype).eps * largest
    return np.allclose(first, second, rtol=0, atol=rounding, equal_nan=True)
