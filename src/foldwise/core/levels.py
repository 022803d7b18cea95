"""The levels at which one fit can be scored, and the score at one of them.

`Levels` is also the interface of a level policy. Its subclasses in `foldwise.levels` are the other
kinds, and the rest of the search knows them only through these methods.
"""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from foldwise.core.blobs import Blob
from foldwise.core.stop_rules import StopRule
from foldwise.core.training_curves import TrainingCurve
from foldwise.redaction import redacted
from foldwise.space import Point, Space
from foldwise.space.parameters import is_number
from foldwise.space.values import token

if TYPE_CHECKING:
    from foldwise.core.candidates import Candidate
    from foldwise.core.goal import Goal
    from foldwise.core.view import View

Kind = TypeVar("Kind", bound="Levels")
#: The value of a param, or a tuple of such values for a policy that has several params.
Level = Any


@dataclass(frozen=True)
class LevelContext:
    """What a policy may know of the search when it chooses a candidate's levels."""

    space: Space
    goal: "Goal"
    #: Returns whether a point is feasible, and has not been tried.
    is_new: Callable[[Point], bool] = bool
    #: Whether racing is on, which also allows a fit to be cut short on the evidence of one fold.
    races: bool = False
    #: Whether the winner may be a simpler model than the best, such as a smaller ensemble.
    prefers_simpler: bool = False
    #: Whether the budget has the fits for a second complete candidate.
    affords_two: bool = True


@dataclass(frozen=True)
class Levels:
    """The values of one param at which a candidate's fits are scored. The base class has one."""

    #: The values ascend, and the last is the candidate's own.
    values: tuple[Level, ...] = (1,)
    #: The param that holds a level's value, such as "n_estimators".
    parameter: str | None = None
    #: Whether the strategy asked for each level, so that each is scored even if a higher one fails.
    required: bool = False
    #: Whether early stopping chooses each fit's rounds, and the param that holds their number.
    stops_early: bool = False
    rounds_parameter: str | None = None
    #: The least value that can share a fit with the candidate's own. None is no limit.
    least: float | None = None

    #: Every kind of levels, by the name that a store keeps it under.
    kinds: ClassVar[dict[str, type["Levels"]]] = {}
    can_win: ClassVar[bool] = True
    #: Whether each level is scored as the fit passes it, so that the fit can end sooner.
    scored_during_fit: ClassVar[bool] = False
    #: Whether a winner at the top of the param's range is normal, and no sign of a narrow range.
    prefers_top: ClassVar[bool] = False
    #: The summary's name for one of the other levels, and the extra columns for the table.
    other_level: ClassVar[str] = "smaller ensemble"
    notes: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        Levels.kinds[cls.__name__] = cls

    def as_kind(self, kind: type[Kind]) -> Kind:
        return kind(**{each.name: getattr(self, each.name) for each in fields(Levels)})

    def index(self, reached: float) -> int:
        """Return the index of the lowest level at or above `reached`, or else of the last."""
        return min(bisect.bisect_left(self.values, reached), len(self.values) - 1)

    def params_at(self, level: Level) -> dict[str, Any]:
        """Return the params that a level stands for."""
        return {self.parameter: level} if self.parameter else {}

    def point_at(self, space: Space, point: Point, level: Level) -> Point:
        """Return a point with the params of a level."""
        for name, value in self.params_at(level).items():
            point = space.with_value(point, name, value)
        return point

    def is_same_model(self, params: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
        """Return whether `params`, from a `best_params_`, describe the model built as `given`."""
        # Early stopping changes the refit's rounds, and pins params that the library derives from
        # the rounds, so those are not compared.
        names = given.keys() | (set() if self.stops_early else params.keys())
        pairs = ((params.get(name), given.get(name)) for name in names - {self.rounds_parameter})
        return all(token(a) == token(b) or (is_number(a) and a == b) for a, b in pairs)

    def axis(self, space: Space, point: Point) -> int | None:
        """Return the dimension along which one fit of a point scores other values too, if any."""
        return None

    def preferred(self, point: Point, context: LevelContext) -> dict[int, float]:
        """Return the code that is best to fit at, for each dimension of the levels."""
        return {}

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> "Levels":
        """Return a new candidate's levels, given its own level as `self`.

        `asked` has those that the strategy wants, or is None to leave that to the policy.
        """
        return self

    def next_fit(
        self,
        view: "View",
        candidate: "Candidate",
        score_to_survive: Callable[[], float | None],
        context: LevelContext,
    ) -> tuple[tuple[float, ...], StopRule | None]:
        """Return the levels for a candidate's next fit, and the rule that may end it sooner."""
        return candidate.live_levels, None

    @property
    def spans_range(self) -> bool:
        """Whether the levels span the param's whole range, so that no other value needs a fit."""
        return False

    @property
    def covered(self) -> dict[str, float]:
        """For each param of the levels, the value up to which the point need not be proposed."""
        return {}

    def still_live(
        self, live: tuple[Level, ...], scores: Sequence["LevelScore"]
    ) -> tuple[Level, ...]:
        """Return the levels that can still get every fold, after a fit with these scores."""
        return live

    def best_rounds(self, candidate: "Candidate") -> tuple[int, int] | None:
        """Return a complete candidate's best number of rounds, and the most that it could have."""
        return None

    def rival(self, view: "View") -> "Candidate | None":
        """Return the complete candidate that a candidate with these levels races against."""
        return view.leader

    def copied(
        self, values: tuple[float, ...], space: Space, point: Point, is_asked: bool
    ) -> "Levels":
        """Return some of these levels for another search. `is_asked`: its grid has the point."""
        return replace(self, values=values)

    # The best candidate among levels that cannot win gets a successor at a level that can.

    def successor(self, view: "View", seconds_a_fit: float | None = None) -> Point | None:
        """Return the point that is now worth trying, if any. It may have been tried."""
        return None

    def is_successor(self, candidate: "Candidate") -> bool:
        return False

    def is_due(self, view: "View", n_fits_at_last: int | None) -> bool:
        """Return whether a successor is due, given the number of fits made before the last."""
        return False

    def cost_of_successor(self, space: Space, point: Point) -> float:
        """Return about how many times longer a successor's fits take, or 0 without a successor."""
        return 0.0


ONE_LEVEL = Levels()


@dataclass(frozen=True, slots=True)
class LevelScore:
    """A fit's metrics at one level, in the user's own sign, or the error that it had there."""

    level: Level = 1
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    train_metrics: dict[str, float] | None = None
    score_time: float = 0.0
    #: With early stopping: the rounds used to predict, and whether the fit hit its maximum.
    rounds: int | None = None
    at_ceiling: bool = False
    #: Further facts about the fit. Each note is a column of `Results.folds()`.
    notes: dict[str, Any] | None = None
    #: The values that a training run reported, and the folder that it asked for.
    curve: TrainingCurve | None = None
    folder: str | None = None
    #: The predictions for the validation rows, if they are to be saved.
    predictions: Blob | None = None
    #: A sum over a classifier's outputs for a few rows. It shows a change that accuracy would hide.
    output_sum: float | None = None
    #: Whether this size had a fit of its own, because a short cut had failed its check.
    without_short_cut: bool = False

    def __post_init__(self) -> None:
        if self.error or self.notes:
            object.__setattr__(self, "error", redacted(self.error))
            object.__setattr__(self, "notes", redacted(self.notes))
