"""The training runs of a search: their curves and their folders."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from foldwise.analysis.rows import Row
from foldwise.core.goal import Goal
from foldwise.core.steps import TrainingCurve

#: A store's folder of trials has its name, and this after it.
TRIALS_SUFFIX = "-trials"


def curves_of(rows: list[Row]) -> Iterator[tuple[int, int, TrainingCurve]]:
    """Each with the place of its row, and its fold."""
    for number, row in enumerate(rows):
        for fold, curve in sorted(row.candidate.curves().items()):
            yield number, fold, curve


def curve_table(rows: list[Row], goal: Goal) -> pd.DataFrame:
    records = [
        (number, fold, *values)
        for number, fold, curve in curves_of(rows)
        for values in zip(curve.steps, curve.values, *curve.others, strict=True)
    ]
    others = [f"value_{objective.metric}" for objective in goal.other_objectives]
    return pd.DataFrame(records, columns=["candidate", "fold", "step", "value", *others])


def located(folder: str, store: Path | None) -> Path:
    """A fit's folder. It may have been moved or copied, together with its store."""
    path = Path(folder)
    if store is None:
        return path
    root, own_root = path.parents[1], store.with_name(store.name + TRIALS_SUFFIX)
    roots = [own_root, store.with_name(root.name), root]
    if not re.search(r"-[0-9a-f]{8}$", path.name):
        # Without its random ending, another store's folder may have the same name.
        roots = [own_root] if root.name == own_root.name else []
        roots += [root, own_root] if root.name.endswith(TRIALS_SUFFIX) else []
    return next(filter(Path.exists, (each.joinpath(*path.parts[-2:]) for each in roots)), path)
