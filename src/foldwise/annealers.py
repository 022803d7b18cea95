"""The annealers as users meet them: the strategies, with a plot of their cooling.

The plot is added here because a strategy imports no drawing.
"""

from typing import TYPE_CHECKING

from foldwise import checks, strategies
from foldwise.strategies.walk import Walk

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _WithPlot(Walk):
    def plot(
        self, kind: str = "acceptance", *, n_iter: int = 50, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the probability of taking a worse step, to choose the cooling before any search."""
        from foldwise.report.acceptance import draw_acceptance
        from foldwise.report.canvas import Canvas

        checks.one_of("kind of plot", kind, ["acceptance"])
        canvas, rates = Canvas(ax), self.rates(checks.whole("n_iter", n_iter, 1, 10**5))
        draw_acceptance(canvas, rates, self.drop_unit)
        return canvas.figure


class Anneal(strategies.Anneal, _WithPlot):
    """A random walk that accepts worse steps less and less often.

    Parameters
    ----------
    radius
        The shortest and longest step of the real parameters, in the unit cube.
    flip
        The probability that each integer, ordinal or choice changes in a step. None means one over
        the number of active parameters, and moves those with over 30 ordered values along with the
        real ones.
    cooling_coef
        c in the acceptance probability exp(c * D * i), where D is the percentage change of the
        score and i the step.
    restart
        Return to the best candidate after this many steps without a new one; None never.
    n_initial
        How many space-filling candidates the start is chosen from.
    """


class DiscreteAnneal(strategies.DiscreteAnneal, _WithPlot):
    """A walk over adjacent values that never revisits a candidate.

    A step that lowers the score by `drop` is taken with probability exp(-beta * drop / T).

    Parameters
    ----------
    t0
        The first temperature. "auto" sets it so that the mean of the first drops would be accepted
        98% of the time.
    alpha, update_every
        T is multiplied by `alpha` after every `update_every` steps.
    beta
        Scales drops; only its ratio to a numeric `t0` matters.
    levels
        How many values a range is cut into; a dict sets the number per parameter.
    momentum
        Whether an improving step is tried again in the same direction.
    n_initial
        How many random candidates the start is chosen from.
    """
