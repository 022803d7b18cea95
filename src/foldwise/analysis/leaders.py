"""The table of the leaders, or of a front, as text for the terminal and the report."""

from dataclasses import dataclass

import numpy as np

from foldwise.analysis.fronts import even_sample
from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.space import values as plain
from foldwise.text import with_error


@dataclass(frozen=True)
class Leaders:
    title: str
    columns: list[str]
    rows: list[list[str]]


def leaders_of(snapshot: Snapshot, n: int) -> Leaders:
    """It leaves out the params that are constant."""
    title, places = "The leaders", snapshot.leaders(n)
    if snapshot.goal.other_objectives:
        places = even_sample(snapshot, n)
        title = "The front" if len(places) == len(snapshot.front) else "Along the front"
    rows = [snapshot.rows[i] for i in places]
    constant = set(snapshot.space.names) - set(snapshot.names.varied)
    names = [n for n in dict.fromkeys(n for row in rows for n in row.params) if n not in constant]
    metrics, cells = snapshot.goal.metrics, []
    for place, row in zip(places, rows, strict=True):
        means = [_mean(np.array(row.scores(metric))) for metric in metrics]
        params = [plain.label(row.shown[name]) if name in row.params else "" for name in names]
        cells.append([str(row.candidate.iteration), str(place), *means, *params])
    return Leaders(
        title, ["iteration", "candidate", *metrics, *map(snapshot.names.short, names)], cells
    )


def _mean(scores: np.ndarray) -> str:
    return with_error(scores.mean(), standard_error(scores))
