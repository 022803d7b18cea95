"""A number with an interval, which works wherever a float does."""

from typing import Any, Self


class Estimate(float):
    """A float with its 95% `interval`."""

    interval: tuple[float, float]

    def __new__(cls, value: float, interval: tuple[float, float]) -> Self:
        self = super().__new__(cls, value)
        self.interval = interval
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return float(self), self.interval

    def __repr__(self) -> str:
        return f"{self:.4g} (95% interval {self.interval[0]:.4g} to {self.interval[1]:.4g})"
