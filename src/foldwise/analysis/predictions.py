"""Out-of-fold predictions, laid out as a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from foldwise.analysis.rows import Row
from foldwise.core.blobs import Arrays, unpack_arrays
from foldwise.core.problem import Problem


def truth_of(problem: Problem) -> Arrays:
    """The labels, groups and weights that were saved with the predictions."""
    if not problem.truth:
        raise ValueError(
            "This search kept no predictions. Run SearchCV with save_predictions=True."
        )
    return unpack_arrays(problem.truth)


def prediction_table(problem: Problem, rows: Mapping[int, Row]) -> pd.DataFrame:
    truth, splits = truth_of(problem), problem.splits
    assert splits is not None
    frames = []
    for number, row in rows.items():
        for fold, (_, score) in row.folds.items():
            if score.predictions:
                saved, test = unpack_arrays(score.predictions), splits[fold][1]
                classes = saved.pop("classes", None)
                columns = {"candidate": number, "fold": fold, "row": test}
                columns |= _columns("y", truth["y"][test], None) if "y" in truth else {}
                for name, values in saved.items():
                    columns |= _columns(name, values, None if name == "prediction" else classes)
                frames.append(pd.DataFrame(columns))
    return pd.concat(
        frames or [pd.DataFrame(columns=["candidate", "fold", "row"])], ignore_index=True
    )


def _columns(name: str, values: np.ndarray, classes: np.ndarray | None) -> Arrays:
    values = values.reshape(len(values), -1)
    if values.shape[1] == 1 and name != "proba":
        return {name: values[:, 0]}
    labels = classes if classes is not None and len(classes) == values.shape[1] else None
    return {
        f"{name}_{i if labels is None else labels[i]}": column for i, column in enumerate(values.T)
    }
