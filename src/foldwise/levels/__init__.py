"""The level policies: one class for each way in which a fit scores several values of a param."""

from foldwise.levels.forests import Forest, Preview
from foldwise.levels.rounds import Rounds
from foldwise.levels.sizes import Sizes
from foldwise.levels.thresholds import RoundsAndThresholds, Thresholds
