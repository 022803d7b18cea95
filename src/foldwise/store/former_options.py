"""The options of methods as formats 1 to 3 knew them, so that their searches still resume.

A stored search is known by a fingerprint of all its strategy's options, the defaults included.
"""

from collections.abc import Sequence
from typing import Any

#: For each strategy, the options whose default has changed: the present one and the former one.
_DEFAULTS: dict[str, dict[str, tuple[Any, Any]]] = {
    "Anneal": {"radius": (None, (0.01, 0.2)), "n_initial": (None, 5)},
    "DiscreteAnneal": {"t0": (None, "auto"), "alpha": (0.8, 0.2), "n_initial": (None, 5)},
    "Swarm": {"inertia": (None, 0.6), "cognitive": (None, 1.5), "social": (None, 1.5)},
    "AdaptiveSwarm": {"max_velocity": ("auto", 0.2)},
}
_NEW_OPTIONS = "long_strides", "turbulence"
#: The former default, which a search's settings left out.
_DEFAULT_PRUNER = "ASHA", {"min_steps": None, "reduction": 4}


def as_formerly(settings: Sequence[Any]) -> Sequence[Any]:
    """Return a search's settings as the same call would have given them before format 4."""
    *space, ((name, options), *rules) = settings
    if name not in _DEFAULTS and _DEFAULT_PRUNER not in rules:
        return settings
    rules = [rule for rule in rules if rule != _DEFAULT_PRUNER]
    if name not in _DEFAULTS:
        return *space, [(name, options), *rules]
    former = {key: v for key, v in options.items() if key not in _NEW_OPTIONS or v is not None}
    for key, (present, earlier) in _DEFAULTS[name].items():
        if type(former[key]) is type(present) and former[key] == present:
            former[key] = earlier
    return *space, [(name, former), *rules]
