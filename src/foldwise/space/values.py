"""Parameter values as plain data: how they are compared, saved and shown."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.fingerprint import fingerprint
from foldwise.redaction import redact, redacted

_PLAIN = (type(None), bool, int, float, str)
#: A quoted argument in an object's `repr`, unless it is a plain word such as 'linear'.
_TEXT_SETTING = re.compile(
    r"""(?:(?<=\w=)|(?<=': ))b?(?!'[a-z][a-z_-]{,20}\d?')('[^']+'|"[^"]+")"""
)
_LONGEST_LABEL = 200


class Label(str):
    """The name of a choice that a store could not hold, such as an estimator or a secret."""

    token: str

    @classmethod
    def of(cls, text: str, token: str) -> "Label":
        made = cls(text)
        made.token = token
        return made


def native(value: Any) -> Any:
    """Return a numpy scalar as a Python value, and anything else unchanged."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def unshared(value: Any) -> Any:
    """Return a value with its lists and dicts copied, so an objective cannot change the space."""
    if type(value) in (list, tuple):
        return type(value)(map(unshared, value))
    return {key: unshared(item) for key, item in value.items()} if type(value) is dict else value


def token(value: Any) -> str:
    """Return text that is equal for equal values of one type: 1, 1.0 and True all differ."""
    value = native(value)
    if type(value) in _PLAIN:
        return repr(value)
    if isinstance(value, Label):
        return value.token
    if type(value) in (tuple, list):
        return f"{type(value).__name__}({','.join(map(token, value))})"
    if type(value) is dict:
        return f"dict({','.join(sorted(f'{token(k)}:{token(v)}' for k, v in value.items()))})"
    if isinstance(value, np.random.RandomState):
        value = value.get_state()
    return f"#{fingerprint(value, with_generators=True)}"


def is_data(value: Any) -> bool:
    """Return whether a value is plain data, which its token describes in full."""
    if type(value) in (tuple, list):
        return all(map(is_data, value))
    if type(value) is dict:
        return is_data(list(value.items()))
    return type(native(value)) in _PLAIN


def interchangeable(first: Any, second: Any) -> bool:
    """Return whether two values with equal tokens are sure to be the same choice."""
    if first is second or is_data(first) or isinstance(first, Label | np.ndarray):
        return True
    if type(first) in (tuple, list):
        return all(map(interchangeable, first, second))
    if type(first) is dict:
        return all(key in second and interchangeable(first[key], second[key]) for key in first)
    if hasattr(first, "get_params") or isinstance(first, np.random.RandomState):
        return True
    return (first == second) is True


def dump(value: Any) -> Any:
    """Return a value as JSON data, which `restore` turns back into the value or its label."""
    value = native(value)
    if type(value) in _PLAIN:
        return value
    if type(value) is list:
        return [dump(item) for item in value]
    if type(value) is tuple:
        return {"tuple": [dump(item) for item in value]}
    if type(value) is dict:
        return {"dict": [[dump(key), dump(item)] for key, item in value.items()]}
    return {"label": label(value), "token": token(value)}


def restore(data: Any, secrets: Mapping[str, Any] | None = None) -> Any:
    """Return the value that `dump` wrote. `secrets` maps the tokens of labels to values."""
    if isinstance(data, list):
        return [restore(item, secrets) for item in data]
    if not isinstance(data, dict):
        return data
    if "tuple" in data:
        return tuple(restore(item, secrets) for item in data["tuple"])
    if "dict" in data:
        return {restore(key): restore(item, secrets) for key, item in data["dict"]}
    return (secrets or {}).get(data["token"], Label.of(data["label"], data["token"]))


def label(value: Any) -> str:
    """Return a value as one short line of text."""
    if isinstance(value, float):
        text = f"{value:.4g}"
        # To scikit-learn, max_features=1.0 means all the features, and 1 means one.
        return f"{text}.0" if text == "1" else text
    return redact(str(value)) if isinstance(value, str) else _labels([value])[0]


def stand_ins(name: str, values: list[Any]) -> list[Any]:
    """Return a parameter's choices as stored and shown: each object or secret is a `Label`."""
    shown = list(values)
    by_class: dict[type, list[int]] = {}
    for i, value in enumerate(values):
        if not (is_data(value) or isinstance(value, Label)):
            by_class.setdefault(type(value), []).append(i)
        elif is_data(value) and token(safe := redacted(value, name)) != token(value):
            shown[i] = Label.of(str(safe), f"#{fingerprint(token(value))}")
    for places in by_class.values():
        for i, text in zip(places, _labels([values[i] for i in places]), strict=True):
            shown[i] = Label.of(text, token(values[i]))
    return shown


def _labels(values: list[Any]) -> list[str]:
    """Return labels, without the string arguments that all share, since those may be secrets."""
    names = (getattr(value, "__name__", None) for value in values)
    texts = [
        name if isinstance(name, str) else _without_unset(" ".join(repr(value).split()))
        for name, value in zip(names, values, strict=True)
    ]
    if not all(map(is_data, values)):
        shared = set.intersection(*(set(_TEXT_SETTING.findall(text)) for text in texts))
        texts = [_TEXT_SETTING.sub(lambda m: "..." if m[1] in shared else m[0], t) for t in texts]
    return [
        text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
        for text in map(redact, texts)
    ]


def _without_unset(text: str) -> str:
    """Shorten a `repr` that lists every param that is not set, as XGBoost's does."""
    if len(text) <= _LONGEST_LABEL:
        return text
    return re.sub(r"(?<=[( ])\w+=None, ", "", text)


def without_arguments(label: str) -> str:
    """Return the label of an estimator, cut down to its class name."""
    return re.sub(r"(?<=\w)[(].*([)]|[.]{3})$", "", label)


def show(params: dict[str, Any]) -> str:
    """Return a candidate's params as one line of text."""
    return ", ".join(f"{name}={label(redacted(value, name))}" for name, value in params.items())
