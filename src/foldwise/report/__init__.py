"""Plots and HTML of a search. These modules load matplotlib and Jinja2, so import them late."""

import os
from collections.abc import Sequence

Destination = str | os.PathLike[str]
Names = str | Sequence[str] | None
