"""Remove passwords, keys and tokens from whatever is stored, shown or sent."""

import functools
import os
import re
from typing import Any

HIDDEN = "***"

_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase)|(^|_)pwd|secret|credentials?|(db|user|smtp)_pass"
    r"|(api|access|secret|private|account)_?key(_id)?"
    r"|(api|access|auth|bearer|refresh|session|hf|hub|github)_?token)s?$"
)
#: These names also fit harmless values, such as a tokenizer's `pad_token` or a `sort_key`.
_AMBIGUOUS_NAME = re.compile(r"(^|_)(token|key|auth|authorization|pass|sig|signature)$")
_WORD = re.compile(r"[a-z]{,12}(_[a-z]{,12})*|[<\[].*[>\]]")
_LEAST_LENGTH = 8
_VALUE = r"""(?P<value>(?<=')[^']*|(?<=")[^"]*|[^\s'",;&(){}\[\]]+)"""
_NAMED = (
    # Matches `name=value` or `name: value`, with or without quotes.
    re.compile(rf"""(?<![\w-])(?=(?P<name>[\w-]+)['"]?\s?[=:]\s?b?['"]?{_VALUE})"""),
    # Matches the pair `('name', 'value')`.
    re.compile(rf"""\(['"](?P<name>[\w-]+)['"], ['"]{_VALUE}"""),
    # Matches `--name value`, in a command line or in a list of arguments.
    re.compile(rf"""(?<![\w-])--(?P<name>[\w-]+)(?:['"], ['"]| ['"]?){_VALUE}"""),
)
_KNOWN_FORMS = re.compile(
    r"(?<=://)[^\s/@'\"]*:[^\s/'\"]+(?=@)"
    r"|(?:(?<=[Bb]earer )|(?<=Basic ))(?![a-z]+\b(?![\w.~+/=-]))[\w.~+/=-]{8,}"
    r"|\b(?:sk-|hf_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza)"
    r"(?=[\w-]*(?:[A-Z]|\d{3}|[a-z\d]{20}))[\w-]{16,}"
    r"|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]+"
)


def redact(text: str) -> str:
    """Return the text with stars for each secret, found by name, by form or in `os.environ`."""
    for name, value in os.environ.items():
        is_found = len(value) >= _LEAST_LENGTH and value in text and _is_secret(name, value)
        # A password such as "postgres" is also an ordinary word, so plain words are left alone.
        if is_found and name != "PWD" and not _WORD.fullmatch(value):
            text = text.replace(value, HIDDEN)
    text = _KNOWN_FORMS.sub(HIDDEN, text)
    for pattern in _NAMED:
        secrets = [m for m in pattern.finditer(text) if _is_secret(m["name"], m["value"])]
        for match in (m for m in reversed(secrets) if not _is_prose(m)):
            text = text[: match.start("value")] + HIDDEN + text[match.end("value") :]
    return text


def redacted(data: Any, name: Any = "") -> Any:
    """Return nested plain data with its secrets starred. `name` is the key that holds the data."""
    if type(data) is str:
        return HIDDEN if _is_secret(str(name), data) else redact(data)
    if type(data) in (list, tuple):
        return type(data)(redacted(item, name) for item in data)
    if type(data) is dict:
        return {key: redacted(value, key) for key, value in data.items()}
    return data


def _is_prose(match: re.Match[str]) -> bool:
    """Return whether the match is a plain word after a colon, as in "password: click here"."""
    follows_colon = match.string[: match.start("value")].endswith(": ")
    return follows_colon and bool(_WORD.fullmatch(match["value"]))


def _is_secret(name: str, value: str) -> bool:
    is_secret_name, is_ambiguous = _classify_name(name)
    if is_secret_name:
        return value not in ("", "None", "...")
    return is_ambiguous and len(value) >= _LEAST_LENGTH and not _WORD.fullmatch(value)


@functools.lru_cache(maxsize=1024)
def _classify_name(name: str) -> tuple[bool, bool]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    return bool(_SECRET_NAME.search(words)), bool(_AMBIGUOUS_NAME.search(words))
