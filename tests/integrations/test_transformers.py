import pytest
import torch
import transformers
from tiny import X, Y, epochs_by_rank, grid, note_epoch, on_two_ranks, steps_of

from foldwise.integrations.transformers import ReportCallback

ROWS = [{"x": x, "labels": y} for x, y in zip(X, Y, strict=True)]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(1, 1)

    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(self.layer(x), labels)}


def train(rate, trial, monitor="eval_loss", more=(), valid=ROWS, **options):
    fixed = {"use_cpu": True, "save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    options = {"eval_strategy": "epoch", "num_train_epochs": 4, "learning_rate": rate} | options
    trainer = transformers.Trainer(
        Model(),
        transformers.TrainingArguments(str(trial.dir), **fixed, **options),
        train_dataset=ROWS,
        eval_dataset=valid,
        callbacks=[ReportCallback(trial, monitor), *more],
    )
    trainer.train()
    return trainer.evaluate(ROWS)["eval_loss"]


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, [1, 2]),
        ({"eval_on_start": True, "monitor": "loss"}, [1, 2]),
        ({"eval_strategy": "steps", "eval_steps": 2}, [0.5, 1, 1.5, 2]),
        ({"valid": {"a": ROWS[:4], "b": ROWS}, "monitor": "eval_b_loss"}, [1, 2]),
    ],
)
def test_it_reports_the_evaluations_during_training_and_prunes(options, steps):
    results = grid(lambda params, trial: train(params["rate"], trial, **options))
    whole, pruned = steps_of(results)
    assert (whole[-1], pruned) == (4, steps)
    assert results.curves().value[len(whole) - 1] == pytest.approx(results.best_score)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"monitor": "f1"}, "'f1' is not logged.*eval_loss"), ({"eval_strategy": "no"}, "eval_strat")],
)
def test_a_metric_that_never_comes_ends_the_search(options, message):
    with pytest.raises(TypeError, match=message):
        grid(lambda params, trial: train(0.1, trial, **options), error_score=float("nan"))


def test_two_ranks_end_together():
    class Noting(transformers.TrainerCallback):
        def on_epoch_begin(self, args, state, control, **_):
            note_epoch(args.output_dir, args.process_index)

    def on_rank(rate, trial):
        loss = train(rate, trial, more=[Noting()], ddp_backend="gloo")
        (trial.dir / f"loss-{torch.distributed.get_rank()}").write_text(str(loss))

    def objective(params, trial):
        on_two_ranks(on_rank, params["rate"], trial)
        return float((trial.dir / "loss-0").read_text())

    assert epochs_by_rank(grid(objective)) == [[4, 4], [2, 2]]


def test_an_objective_may_import_the_library_itself():
    def objective(params):
        from transformers import set_seed

        return set_seed(0) or params["rate"]

    assert grid(objective, store="a.db").best_score == 1e-4
