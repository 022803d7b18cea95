"""The benchmarks' arithmetic, and that they count every method alike."""

import numpy as np
import pytest

from benchmarks import __main__ as runner
from benchmarks import runs
from benchmarks.measures import COSTS, FITS, SECONDS
from benchmarks.meter import Meter
from benchmarks.suites import held_out, small
from benchmarks.tasks.small import TASKS
from benchmarks.tuners import peers

KEY = "task", 0


def made(curve, fits=500, seconds=10, **more):
    return {KEY: {"curve": curve, "fits": fits, "seconds": seconds} | more}


def test_regret_and_speed_up_on_a_worked_example():
    all_runs = {
        "optuna": made([[5, 0.1, 0.6], [250, 5, 0.8]]),
        "randomized": made([[5, 0.1, 0.9]], median=0.5),
        "stuck": made([[5, 0.1, 0.7]], share=0.5),
        "foldwise": made([[25, 0.2, 0.7], [100, 1, 0.8], [250, 2, 0.85]]),
    }
    by_fits, by_seconds = small.compared(all_runs, FITS), small.compared(all_runs, SECONDS)
    (curve,) = by_fits.curves("foldwise", [KEY])
    assert curve[COSTS.searchsorted([0.04, 0.05, 0.2, 1])] == pytest.approx([1, 0.5, 0.25, 0.125])
    assert by_fits.speed_up("foldwise", "optuna", [KEY]) == pytest.approx([2.5] * 3)
    assert by_seconds.speed_up("foldwise", "optuna", [KEY]) == pytest.approx([5] * 3)
    assert by_seconds.speed_up("foldwise", "stuck", [KEY]) == pytest.approx([5] * 3)
    assert by_fits.speed_up("stuck", "optuna", [KEY]) == (0, 0, 0)


LOSSES = held_out.compared(
    {
        "optuna": made([[5, 0.1, 0.7, 0.78], [9, 2, 0.75, 0.7996], [200, 5, 0.8, 0.8]]),
        # It passes Optuna, falls back, and passes it for good, on a machine half as fast.
        "foldwise": made(
            [[5, 0.4, 0.7, 0.81], [9, 0.8, 0.8, 0.79], [20, 2, 0.9, 0.82]], slowness=2
        ),
        "peer": made([[5, 0.2, 0.7, 0.7], [50, 2, 0.8, 0.79]]),
        "slow": made([]),
    }
)


def test_a_loss_is_in_percent_of_one_minus_the_auc_at_scaled_seconds():
    (curve,) = LOSSES.curves("foldwise", [KEY])
    at = COSTS.searchsorted([0.01, 0.02, 0.05, 0.1])
    assert curve[at] == pytest.approx([np.inf, -5, 5, -10])
    assert LOSSES.first_pick("foldwise", KEY) == 0.02
    assert LOSSES.lead("foldwise", "peer", [KEY], 0.5) == pytest.approx([15] * 3)
    assert LOSSES.lead("foldwise", "slow", [KEY], 0.5) is None


def test_a_speed_up_counts_from_where_the_loss_stays_within_the_margin():
    assert LOSSES.speed_up("foldwise", "optuna", [KEY]) == pytest.approx([2] * 3)
    assert LOSSES.speed_up("foldwise", "optuna", [KEY], margin=0) == pytest.approx([5] * 3)
    assert LOSSES.speed_up("peer", "optuna", [KEY]) == (0, 0, 0)


def test_the_tables_print_from_the_stored_runs(capsys):
    held_out.show(runs.read_all(held_out.STORED))
    assert "| diamonds |" in capsys.readouterr().out


def test_the_runner_lists_the_suites_and_reads_their_options(capsys):
    runner.main()
    assert "as_called          The headline" in capsys.readouterr().out
    given = runner.parser_for("held_out", held_out).parse_args(["--seeds", "3", "4"])
    assert (given.seeds, given.make) == ([3, 4], ())


@pytest.mark.parametrize("label", ["foldwise", "optuna", "optuna_wilcoxon", "randomized"])
def test_a_method_keeps_its_budget_and_its_pick_has_the_score_it_claims(label):
    task = TASKS["ad_data"]()
    meter = Meter(task, 0, most_fits=30)
    if label != "foldwise":
        meter.replay_encoder()
    small.METHODS[label](meter)
    # A pruned study finishes the trial that is running.
    assert 25 < meter.fits <= 30 + 4 * (label == "optuna_wilcoxon")
    pick = meter.picks[-1]
    assert pick.score == pytest.approx(task.cross_validate(pick.params, task.splits(0)), abs=1e-11)


@pytest.mark.filterwarnings("ignore")
def test_the_stored_runs_belong_to_these_tasks():
    stored = runs.read(small.STORED, "optuna")
    for name, make in TASKS.items():
        peers.optuna_tpe(meter := Meter(make(), 0, most_fits=1))
        # Versions of XGBoost draw different subsamples.
        rel = 0.1 if name in ("credit_data", "deliveries") else 0.02
        assert meter.picks[0].score == pytest.approx(stored[name, 0]["curve"][0][2], rel=rel), name
