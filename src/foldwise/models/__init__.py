"""The adapters. Each holds what foldwise knows about one library of models."""

from typing import Any

from foldwise.models.adapter import Adapter, Rows, Stop
from foldwise.models.catboost import CatBoost
from foldwise.models.lightgbm import LightGBM
from foldwise.models.scikit_learn import ScikitLearn
from foldwise.models.xgboost import XGBoost

ADAPTERS = (ScikitLearn(), XGBoost(), LightGBM(), CatBoost())
#: The user's adapters, the latest first.
REGISTERED: list[Adapter] = []
_UNKNOWN_LIBRARY = Adapter()


def register_adapter(adapter: Adapter) -> None:
    """Use an adapter for its library's models in every later search, also in its workers.

    It takes precedence over the built-in adapters, and over any that was registered before it.
    """
    if not isinstance(adapter, Adapter):
        raise ValueError(
            "adapter must be an object of a subclass of fw.Adapter, with the brackets; got "
            f"{adapter!r}."
        )
    if not (adapter.library and adapter.spaces):
        raise ValueError(
            "adapter needs a library, the name of the package that defines its models, and spaces, "
            "a dict with each model's class name."
        )
    for attribute in ("sharing", "forests", "stopping", "rankers"):
        if isinstance(names := getattr(adapter, attribute), str) or set(names) - {*adapter.spaces}:
            raise ValueError(f"The adapter's {attribute} must be a list of keys of its spaces.")
    REGISTERED.insert(0, adapter)


def adapter_for(model: Any) -> Adapter:
    """Return the adapter for a model's class or its nearest base class, or the default one."""
    for kind in type(model).__mro__:
        # Libraries share class names, so a user's adapter applies only to its own library.
        own = (each for each in REGISTERED if each.library == kind.__module__.partition(".")[0])
        for adapter in (*own, *ADAPTERS):
            if kind.__name__ in adapter.spaces:
                return adapter
    return _UNKNOWN_LIBRARY
