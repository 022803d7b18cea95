"""Send the keywords of `fit` to the splitter, the scorer and each step of the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.utils import metadata_routing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from foldwise.errors import warn
from foldwise.estimator.data.queries import default_scoring, is_ranker
from foldwise.estimator.pipeline.steps import Step, fit_prefix, last_step
from foldwise.estimator.scoring.scorers import Scoring, routing_enabled
from foldwise.models import adapter_for

_METHODS = ("fit", "fit_transform", "fit_resample", "transform")


@dataclass
class Routed:
    fit: dict[str, Any]
    score: dict[str, Any]
    split: dict[str, Any]


def router(search: Any) -> MetadataRouter:
    scorer = Scoring(search.estimator, search.scoring or default_scoring(search.estimator)).combined
    to_score = MethodMapping().add(caller="score", callee="score").add(caller="fit", callee="score")
    to_fit, to_split = (MethodMapping().add(caller="fit", callee=name) for name in ("fit", "split"))
    return (
        MetadataRouter(owner=search)
        .add(estimator=search.estimator, method_mapping=to_fit)
        .add(scorer=scorer, method_mapping=to_score)
        .add(splitter=search.cv, method_mapping=to_split)
    )


def own_request(search: Any) -> metadata_routing.MetadataRequest:
    """Request queries and offsets for the search, so that an outer cross-validation passes them."""
    request, last = metadata_routing.MetadataRequest(owner=search), last_step(search.estimator)[1]
    if is_ranker(search.estimator):
        request.fit.add_request(param="qid", alias=True)
        request.score.add_request(param="qid", alias=True)
    if name := adapter_for(last).offset_keyword(last):
        request.score.add_request(param=name, alias=True)
    return request


def route(search: Any, scoring: Scoring, params: dict[str, Any]) -> Routed:
    if routing_enabled():
        routed = process_routing(search, "fit", **params)
        return Routed(
            dict(routed.estimator.fit), dict(routed.scorer.score), dict(routed.splitter.split)
        )
    fit = {name: value for name, value in params.items() if name != "groups"}
    if fit.get("sample_weight") is None:
        fit.pop("sample_weight", None)
        for name in (name for name in fit if name.endswith("__sample_weight")):
            warn(f"{name} weights the fit but not the score. Pass sample_weight= to weight both.")
        return Routed(fit, {}, {"groups": params.get("groups")})
    for name, scorer in scoring.scorers.items():
        if not scoring.takes_weights(scorer):
            warn(f"The scorer {name!r} takes no sample_weight, so its scores are unweighted.")
    return Routed(fit, {"sample_weight": fit["sample_weight"]}, {"groups": params.get("groups")})


def for_model(model: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the model's keywords. Without routing, `sample_weight` gets the last step's prefix."""
    if routing_enabled() or "sample_weight" not in params:
        return params
    others = {name: value for name, value in params.items() if name != "sample_weight"}
    return {f"{fit_prefix(model)}sample_weight": params["sample_weight"]} | others


def for_steps(steps: list[Step], params: dict[str, Any]) -> list[dict[str, dict[str, Any]]]:
    """Return each step's keywords by method, as a pipeline's `fit` would pass them."""
    if params and routing_enabled():
        return [
            {method: dict(by_method.get(method, {})) for method in _METHODS}
            for by_method in _routed(steps, params)
        ]
    fitted = [step for step in steps if step.inner_name is None]
    for name in params:
        if not any(name.startswith(step.fit_prefix) for step in fitted):
            raise ValueError(f"The fit parameter {name!r} names no step: write step__{name}.")
    result: list[dict[str, dict[str, Any]]] = []
    for prefix in (step.fit_prefix for step in steps):
        own = {n.removeprefix(prefix): v for n, v in params.items() if n.startswith(prefix)}
        result.append(dict.fromkeys(_METHODS, own) | {"transform": {}})
    return result


def _routed(steps: list[Step], params: dict[str, Any]) -> Iterator[Any]:
    owner: Any = None
    routed: Any = None
    for step in steps:
        if step.owner is not None and step.owner is not owner:
            # A nested pipeline is the last step of the one before, and gets that step's keywords.
            given = params if owner is None else routed[owner.steps[-1][0]]["fit"]
            owner, routed = step.owner, process_routing(step.owner, "fit", **given)
        if step.owner is None:
            by_method = {"fit": params}
        else:
            by_method = {} if step.skipped else routed[owner.steps[step.index][0]]
        yield by_method
        if step.inner_name is not None:
            inside = process_routing(step.estimator, "fit", **by_method["fit"])
            owner, params = None, inside[step.inner_name]["fit"]
