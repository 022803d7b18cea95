"""The arithmetic of the benchmark on held-out rows."""

import numpy as np
import pytest
from headline import run
from held_out import record, tables
from held_out.losses import COSTS, Losses

KEY = "task", 0


def made(curve, **more):
    return {KEY: {"curve": curve, "seconds": 100} | more}


LOSSES = Losses(
    {
        "optuna_default": made([[1, 0.7, 0.78], [40, 0.8, 0.8]]),
        # It passes Optuna, falls back, and passes it for good, on a machine half as fast.
        "foldwise": made([[4, 0.7, 0.81], [8, 0.8, 0.79], [20, 0.9, 0.82]], slowness=2, share=0.5),
        "peer": made([[2, 0.7, 0.7], [20, 0.8, 0.79]]),
    }
)


def test_a_loss_is_in_percent_of_one_minus_the_auc_at_scaled_seconds():
    (curve,) = LOSSES.curves("foldwise", [KEY])
    at = COSTS.searchsorted([0.01, 0.02, 0.05, 0.1])
    assert curve[at] == pytest.approx([np.inf, -5, 5, -10])
    assert LOSSES.first_answer("foldwise", KEY) == 0.02


def test_a_speed_up_counts_from_where_the_loss_stays_low():
    assert LOSSES.speed_up("foldwise", [KEY]) == pytest.approx([10] * 3)
    assert LOSSES.speed_up("peer", [KEY]) == (0, 0, 0)
    assert LOSSES.speed_up_over("foldwise", "peer", [KEY]) == pytest.approx([10] * 3)
    assert LOSSES.lead("foldwise", "peer", [KEY], 0.5) == pytest.approx([15] * 3)


def test_the_tables_print_from_the_stored_runs(capsys):
    paths = record.STORED.glob("*.jsonl")
    tables.show(Losses({path.stem: run.read(record.STORED, path.stem) for path in paths}))
    assert "| diamonds |" in capsys.readouterr().out
