"""Whether to go on with a candidate. Rules see a matrix of scores and nothing else."""

from typing import Any

from foldwise import checks
from foldwise.schedulers.rules.anova import Anova
from foldwise.schedulers.rules.paired import Paired
from foldwise.schedulers.rules.rule import Rule
from foldwise.schedulers.rules.win_loss import WinLoss

__all__ = ["RULES", "Anova", "Paired", "Rule", "WinLoss", "as_rule"]

RULES: dict[str, type[Rule]] = {"paired": Paired, "anova": Anova, "win_loss": WinLoss}


def as_rule(given: Any, default: str | None) -> Rule | None:
    """The rule that an argument stands for; None for every fold."""
    if given is None or isinstance(given, Rule):
        return given
    if isinstance(given, bool):
        raise ValueError('racing must be "auto", a rule such as "paired", or None for every fold.')
    name = checks.one_of("racing", given, ["auto", *RULES])
    chosen = default if name == "auto" else name
    return None if chosen is None else RULES[chosen]()
