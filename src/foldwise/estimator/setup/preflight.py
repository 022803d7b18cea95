"""Check a space against its estimator, without fitting. Inconclusive checks are skipped."""

import difflib
from typing import Any

import joblib

from foldwise import checks
from foldwise.errors import warn
from foldwise.estimator.data.folds import n_rows
from foldwise.estimator.fitting.evaluator import FoldEvaluator
from foldwise.estimator.pipeline.samples import Sample, SampleModels, estimators_in
from foldwise.estimator.pipeline.steps import build, threshold_name, unroll
from foldwise.estimator.scoring.outputs import offset_keyword
from foldwise.estimator.scoring.scorers import Scoring
from foldwise.models import adapter_for
from foldwise.space import Space


def check_names(estimator: Any, samples: SampleModels) -> None:
    """Refuse a parameter that the model would not take, and warn of one that it would ignore."""
    for sample in samples.all:
        if sample.error is not None:
            _explain_refusal(estimator, sample, samples)
    reasons: dict[str, list[tuple[str, bool] | None]] = {}
    for sample in samples.all:
        owners = {} if sample.error else estimators_in(sample.model)
        for name in sample.params:
            path, separator, own = name.rpartition("__")
            owner = owners.get(path + separator)
            reason = None if owner is None else _why_ignored(owner, name, own)
            reasons.setdefault(name, []).append(reason)
    for found in reasons.values():
        if all(found) and found[0]:
            message, misspelt = found[0]
            if misspelt and samples.complete:
                raise ValueError(message)
            warn(message)


def _explain_refusal(estimator: Any, sample: Sample, samples: SampleModels) -> None:
    """Raise if `set_params` refused a name. A refused value only fails its own candidate."""
    accepted: dict[str, Any] = {}
    # A step must be in place before its own parameters are set.
    for name in sorted(sample.params, key=lambda name: name.count("__")):
        try:
            build(estimator, accepted | {name: sample.params[name]})
        except Exception as error:
            known = build(estimator, accepted).get_params(deep=True)
            path = name.rpartition("__")[0]
            no_step = path in known and not hasattr(known[path], "set_params")
            about_name = no_step or "Invalid parameter" in str(error)
            if name in known or not about_name:
                return
            others = [other for other in samples.all if name in other.params]
            sometimes = any(other.error is None for other in others)
            if sample.feasible or (samples.complete and not sometimes):
                advice = f" Or give it when={{{path!r}: [...]}}." if sometimes and path else ""
                raise ValueError(_unknown(estimator, name, known) + advice) from None
            return
        accepted[name] = sample.params[name]


def _unknown(estimator: Any, name: str, known: dict[str, Any]) -> str:
    start = f"Unknown parameter {name!r} for {type(estimator).__name__}."
    if inside := [other for other in known if other.endswith(f"__{name}")]:
        return f"{start} Did you mean {inside[0]!r}?"
    return f"{start} {checks.suggest(name, known)}"


def _why_ignored(owner: Any, name: str, own: str) -> tuple[str, bool] | None:
    """Return why an accepted param has no effect and whether it is misspelt; else None."""
    adapter = adapter_for(owner)
    if (stronger := adapter.name_in_force(owner, own)) != own:
        return f"{name!r} has no effect, as its alias {stronger!r} is set. Keep one of them.", False
    known = adapter.known_names(owner)
    if known is None or own in known:
        return None
    if own in (declared := type(owner)().get_params(deep=False)):
        return None
    start = f"{type(owner).__name__} has no parameter {own!r}, and would ignore {name!r}."
    if close := difflib.get_close_matches(own, [*declared, *known], n=1, cutoff=0.85):
        return f"{start} Did you mean {close[0]!r}?", True
    return f"{start} Check its spelling.", False


def check_can_stop(samples: SampleModels) -> None:
    def cannot_stop(model: Any) -> bool:
        last = unroll(model)[-1].estimator
        return not adapter_for(last).can_stop(last)

    if samples.surely_all(cannot_stop):
        raise ValueError(
            "early_stopping_rounds needs an XGBoost, LightGBM, CatBoost or HistGradientBoosting "
            "model: bare, ending a pipeline, or in a TransformedTargetRegressor or a "
            "FixedThresholdClassifier. Leave it None for this estimator."
        )
    for sample in samples.all:
        if sample.error is not None:
            continue
        last = unroll(sample.model)[-1]
        adapter = adapter_for(last.estimator)
        names = [last.prefix + name for name in adapter.stopping_names]
        if adapter.can_stop(last.estimator) and (tuned := sample.params.keys() & names):
            warn(
                f"{min(tuned)!r} has no effect, as the search's early_stopping_rounds and "
                "validation_fraction take its place. Leave it out of the space."
            )
            return


def check_threshold_matters(
    space: Space, samples: SampleModels, scoring: Scoring, used: list[str]
) -> None:
    """Refuse to tune a threshold if none of the metrics that are `used` to choose depends on it."""
    if not used or any(map(scoring.may_read_labels, used)):
        return
    tuned = {dimension.name for dimension in space.dimensions if dimension.parameter.size != 1}
    for model in samples.models:
        if (name := threshold_name(unroll(model))) and name in tuned:
            metrics = "the score" if used == ["score"] else " or ".join(used)
            raise ValueError(
                f"{name!r} has no effect on {metrics}, so the winner's would be "
                "arbitrary. Use a scoring of predicted labels, such as 'f1', or leave it out of "
                "the space."
            )


def check_offset_is_scored(
    samples: SampleModels, scoring: Scoring, keywords: dict[str, Any]
) -> None:
    if any(offset_keyword(model, keywords) for model in samples.models) and scoring.custom:
        warn(
            "scoring is your own function of the model, so it must add the rows' offsets itself. "
            "A scorer from make_scorer is given predictions that include them."
        )


def check_predicts(samples: SampleModels, y: Any) -> None:
    is_column = y is not None and len(getattr(y, "shape", [0])) == 1
    if is_column and len({n_rows(target) for target in y}) > 1:
        raise ValueError("save_predictions needs targets of equal lengths. Leave it False.")
    if samples.surely_all(lambda model: not hasattr(model, "predict")):
        raise ValueError("save_predictions needs a model with a predict method. Leave it False.")


def check_stopping_rows(evaluator: FoldEvaluator) -> None:
    for name, value in evaluator.params.fit.items():
        if name.endswith(("eval_set", "eval_X", "X_val")) and value is not None:
            raise ValueError(
                f"early_stopping_rounds takes its own rows from each training fold; drop {name}."
            )
    for fold in range(len(evaluator.splits)):
        evaluator.stopping_split(fold)


def check_threads(samples: SampleModels, n_workers: int) -> None:
    """Warn if a model asks for more threads than a worker's share of the cores."""
    share = max(joblib.cpu_count() // n_workers, 1)
    for model in samples.models:
        for prefix, part in estimators_in(model).items():
            name = adapter_for(part).threads_name(part)
            threads = part.get_params(deep=False).get(name)
            if isinstance(threads, int) and threads > share:
                warn(
                    f"{prefix}{name}={threads} overrides the cap of {share} threads for each of "
                    f"{n_workers} workers, which slows them all. Leave it None."
                )
                return
