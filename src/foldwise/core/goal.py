"""What a search seeks: which metric steers it, and in which direction."""

import math
from dataclasses import dataclass, replace

from foldwise import checks
from foldwise.core.levels import LevelScore


@dataclass(frozen=True)
class Goal:
    direction: str
    #: None until the first result, if the user named no metric.
    metric: str | None = None

    @property
    def sign(self) -> float:
        """The factor that makes a higher score better."""
        return 1.0 if self.direction == "maximize" else -1.0

    def value(self, score: LevelScore) -> float:
        """The steering metric, with higher being better; NaN for a failure."""
        return math.nan if score.error else self.sign * score.metrics[self.metric or ""]

    def checked(self, score: LevelScore, any_metric: bool) -> LevelScore:
        """The score, as a failure if its steering metric is not finite.

        With `any_metric`, the first of several metrics may steer when none has been named.
        """
        if score.error is not None:
            return score
        names = list(score.metrics)
        if self.metric is None and not (len(names) == 1 or (names and any_metric)):
            raise ValueError(f"The scores are {names}. Say which one steers, with metric=.")
        value = score.metrics[checks.one_of("metric", self.metric or names[0], names)]
        return score if math.isfinite(value) else replace(score, error=f"The score is {value}")
