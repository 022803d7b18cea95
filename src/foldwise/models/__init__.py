"""What foldwise knows of each library of models. To support another, add one adapter here."""

from typing import Any

from foldwise.models.adapter import Adapter, Rows, Stop
from foldwise.models.catboost import CatBoost
from foldwise.models.lightgbm import LightGBM
from foldwise.models.scikit_learn import ScikitLearn
from foldwise.models.xgboost import XGBoost

__all__ = ["ADAPTERS", "Adapter", "Rows", "Stop", "adapter_for"]

ADAPTERS = (ScikitLearn(), XGBoost(), LightGBM(), CatBoost())
_UNKNOWN_LIBRARY = Adapter()


def adapter_for(model: Any) -> Adapter:
    """The adapter that knows a model's class or its nearest base class, or one that knows none."""
    for kind in type(model).__mro__:
        for adapter in ADAPTERS:
            if kind.__name__ in adapter.spaces:
                return adapter
    return _UNKNOWN_LIBRARY
