"""The levels of a candidate's model: the sizes or thresholds that share its fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from foldwise.analysis.rows import Row
from foldwise.core.levels import ONE_LEVEL, Levels
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline.samples import SampleModels
from foldwise.estimator.pipeline.steps import Step, build, threshold_name, tuned_threshold, unroll
from foldwise.levels import Forest, Rounds, RoundsAndThresholds, Sizes, Thresholds
from foldwise.models import adapter_for
from foldwise.space import Space
from foldwise.space.parameters import is_number

Params = dict[str, Any]


@dataclass
class ModelLevels:
    evaluator: FoldEvaluator
    space: Space
    samples: SampleModels

    @cached_property
    def _never_has_levels(self) -> bool:
        """Whether no model of the space has levels, which spares building each candidate's."""

        def has_none(model: Any) -> bool:
            steps = unroll(model)
            last = steps[-1].estimator
            return not (threshold_name(steps) or type(last).__name__ in adapter_for(last).sharing)

        return self.samples.surely_all(has_none)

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
        size_name, levels = steps[-1].prefix + adapter.size_name(model), ONE_LEVEL
        if self.evaluator.patience and adapter.can_stop(model):
            levels = Levels(stops_early=True, rounds_parameter=size_name)
        kind: type[Levels] = Forest if type(model).__name__ in adapter.forests else Sizes
        if is_number(adapter.learning_rate(model)):
            kind = Rounds
        size, threshold = params.get(size_name), tuned_threshold(steps, params)
        has_sizes = not levels.stops_early and type(size) is int and self.evaluator.can_share(steps)
        least = adapter.least_shared_size(model) if has_sizes else None
        if threshold and has_sizes and kind is Rounds:
            pair = size, params[threshold]
            return RoundsAndThresholds((pair,), threshold, least=least, size_parameter=size_name)
        if threshold:
            own = replace(levels, values=(params[threshold],), parameter=threshold)
            return own.as_kind(Thresholds)
        return kind((size,), size_name, least=least) if has_sizes else levels

    def changes_for_refit(self, row: Row) -> Params:
        """Return the params that fix a row's number of rounds, and switch early stopping off."""
        if row.rounds is None:
            return {}
        _, first_score = next(iter(row.folds.values()))
        return self._without_stopping(row.params, row.rounds, lambda model: first_score.notes or {})

    def _without_stopping(
        self, params: Params, rounds: int, chosen: Callable[[Any], Params]
    ) -> Params:
        """Return params for fixed rounds. `chosen(model)` gives those that the library chose."""
        steps = self._steps(params) if self.evaluator.patience else None
        model = steps[-1].estimator if steps else None
        adapter = adapter_for(model)
        if not (steps and adapter.can_stop(model)):
            return {}
        changes = {adapter.size_name(model): rounds} | adapter.params_without_stopping(model)
        return {steps[-1].prefix + name: v for name, v in (changes | chosen(model)).items()}

    def as_candidate(self, params: Params) -> Params:
        """Undo `changes_for_refit`, so that an earlier `best_params_` can be tried again."""

        def any_chosen(model: Any) -> Params:
            return dict.fromkeys(adapter_for(model).unset_by_size(model))

        candidate = dict(params)
        searched = {name: value for name, value in params.items() if name in self.space.names}
        for name in self._without_stopping(searched, 1, any_chosen).keys() & params.keys():
            parameters = [d.parameter for d in self.space.dimensions if d.name == name]
            if not parameters:
                del candidate[name]
            elif all(parameter.code(params[name]) is None for parameter in parameters):
                candidate[name] = max(map(parameters[0].value, parameters[0].levels(2)))
        return candidate
