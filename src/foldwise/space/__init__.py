"""Parameters, spaces and their encodings."""

from foldwise.space.parameters import Choice, Int, Ordinal, Real
from foldwise.space.space import Point, Space, as_point, as_space, with_codes
