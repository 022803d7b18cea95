"""The levels of a candidate's model: the sizes that share its fits, or its ceiling of rounds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldwise.core.levels import ONE_LEVEL, Levels
from foldwise.estimator.evaluator import FoldEvaluator
from foldwise.estimator.pipelines import Step, build, unroll
from foldwise.estimator.samples import Samples
from foldwise.models import adapter_for
from foldwise.space import Space
from foldwise.space.parameters import is_number

Params = dict[str, Any]


@dataclass
class ModelLevels:
    evaluator: FoldEvaluator
    space: Space
    samples: Samples

    @cached_property
    def _never_has_levels(self) -> bool:
        """Knowing this spares building a model for every candidate."""

        def is_no_ensemble(model: Any) -> bool:
            last = unroll(model)[-1].estimator
            return type(last).__name__ not in adapter_for(last).sharing

        return self.samples.surely_all(is_no_ensemble)

    def _steps(self, params: Params) -> list[Step] | None:
        if self._never_has_levels:
            return None
        try:
            return unroll(build(self.evaluator.estimator, params), self.evaluator.params.fit)
        except Exception:
            # The candidate's first fit will meet this error again, and record it.
            return None

    def own_level(self, params: Params) -> Levels:
        if (steps := self._steps(params)) is None:
            return ONE_LEVEL
        model, adapter = steps[-1].estimator, adapter_for(steps[-1].estimator)
        if self.evaluator.patience and adapter.can_stop(model):
            # Its one level is wherever it stops.
            return Levels(parameter=steps[-1].prefix + adapter.size_name(model), stops_early=True)
        # Any other fit parameter might stop the fit early or continue an earlier one.
        only_weights = all(name.endswith("sample_weight") for name in self.evaluator.params.fit)
        if only_weights and adapter.can_share(model) and self.evaluator.scores_last_step(steps):
            name = steps[-1].prefix + adapter.size_name(model)
            if type(params.get(name)) is int:
                is_boosted = is_number(adapter.learning_rate(model))
                is_forest = type(model).__name__ in adapter.forests
                return Levels((params[name],), name, is_curve=is_boosted, is_preview=is_forest)
        return ONE_LEVEL

    def changes_for_refit(self, params: Params, rounds: int) -> Params:
        """The params that make a model run for just these rounds, with no rows to stop on."""
        steps = self._steps(params) if self.evaluator.patience else None
        model = steps[-1].estimator if steps else None
        adapter = adapter_for(model)
        if not (steps and adapter.can_stop(model)):
            return {}
        changes = {adapter.size_name(model): rounds} | adapter.params_without_stopping(model)
        return {steps[-1].prefix + name: value for name, value in changes.items()}

    def as_candidate(self, params: Params) -> Params:
        """Undo `changes_for_refit`, so that an earlier `best_params_` can be tried again."""
        candidate = dict(params)
        searched = {name: value for name, value in params.items() if name in self.space.names}
        for name in self.changes_for_refit(searched, 1).keys() & params.keys():
            parameters = [d.parameter for d in self.space.dimensions if d.name == name]
            if not parameters:
                del candidate[name]
            elif all(parameter.code(params[name]) is None for parameter in parameters):
                candidate[name] = max(map(parameters[0].value, parameters[0].levels(2)))
        return candidate
