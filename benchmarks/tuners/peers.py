"""The other tuners on the task's own space, with no knowledge of its model."""

import logging
import math
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import optuna
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV

import foldwise as fw
from benchmarks.tuners import spaces


def _until_spent(meter, objective, sampler, pruner=None, most_trials=math.inf):
    study, n_trials = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner), 0
    while not meter.spent and n_trials < most_trials:
        study.optimize(objective, n_trials=1)
        n_trials += 1


def _every_fold(meter, sampler):
    space = fw.Space(meter.task.space)
    _until_spent(meter, lambda trial: meter.cross_validate(spaces.suggest(trial, space)), sampler)


def optuna_tpe(meter):
    _every_fold(meter, optuna.samplers.TPESampler(seed=meter.seed))


def optuna_gp(meter):
    import torch

    torch.set_num_threads(1)
    meter.restart()
    _every_fold(meter, optuna.samplers.GPSampler(seed=meter.seed))


def pruned_by_folds(meter, space, fit, most_trials=math.inf):
    """Run TPE with the Wilcoxon pruner. `fit(params, fold)` returns a score, and params to refit.

    Those params are numbers, such as the rounds that early stopping kept, and are averaged.
    """
    rng, n_folds = np.random.default_rng(meter.seed), len(meter.splits)

    def objective(trial):
        params, scores, chosen = spaces.suggest(trial, space), [], defaultdict(list)
        for fold in rng.permutation(n_folds).tolist():
            score, for_refit = fit(params, fold)
            scores.append(score)
            for name, value in for_refit.items():
                chosen[name].append(value)
            trial.report(score, fold)
            if len(scores) < n_folds and (score == -math.inf or trial.should_prune()):
                # Optuna's manual advises this over raising TrialPruned, so that TPE learns.
                return np.mean(scores)
        means = {name: round(np.mean(values)) for name, values in chosen.items()}
        meter.offer(params | means, np.mean(scores))
        return np.mean(scores)

    sampler = optuna.samplers.TPESampler(seed=meter.seed)
    _until_spent(meter, objective, sampler, optuna.pruners.WilcoxonPruner(), most_trials)


def optuna_wilcoxon(meter, most_trials=math.inf):
    space = fw.Space(meter.task.space)
    pruned_by_folds(meter, space, lambda *task: (meter.score(*task), {}), most_trials)


def optuna_wilcoxon_memory(meter):
    with tempfile.TemporaryDirectory() as folder:
        meter.pipeline.set_params(memory=folder)
        optuna_wilcoxon(meter, most_trials=100)


def _sklearn_search(meter, kind, **options):
    task = meter.task
    return kind(
        meter.pipeline,
        spaces.for_sklearn(fw.Space(task.space)),
        scoring=task.scoring,
        cv=meter.splits,
        refit=False,
        random_state=meter.seed,
        **options,
    ).fit(task.X, task.y)


def randomized(meter):
    count = meter.most_fits // meter.task.n_folds
    table = _sklearn_search(meter, RandomizedSearchCV, n_iter=count).cv_results_
    scores, seconds = np.nan_to_num(table["mean_test_score"], nan=-np.inf), meter.seconds
    meter.notes["median"] = float(np.median(scores))
    for i, score in enumerate(scores):
        meter.fits += meter.task.n_folds
        if score > scores[:i].max(initial=-np.inf):
            # The draws are independent, so each costs the same on average.
            meter.pick(table["params"][i], score, seconds * (i + 1) / count)


def halving(meter):
    """It has a pick only at its end, so each cost gets a search of its own."""
    for count in (7, 13, 33, 66):
        if 1.4 * count * meter.task.n_folds > meter.most_fits:
            break
        meter.restart()
        options = {"n_candidates": count, "min_resources": "exhaust"}
        search = _sklearn_search(meter, HalvingRandomSearchCV, **options)
        meter.fits, seconds = sum(search.n_candidates_) * meter.task.n_folds, meter.seconds
        score = meter.task.cross_validate(search.best_params_, meter.splits)
        meter.pick(search.best_params_, score, seconds)
    meter.notes["seconds"] = seconds


def flaml(meter):
    from flaml import tune

    space = fw.Space(meter.task.space)
    domains, cheap = spaces.for_flaml(space)
    meter.restart()
    tune.run(
        lambda given: {"score": meter.cross_validate(spaces.params_from(space, _reader(given)))},
        metric="score",
        mode="max",
        num_samples=meter.most_fits // meter.task.n_folds,
        verbose=0,
        config=domains,
        search_alg=_blend_search(domains, cheap, meter),
    )


def _blend_search(domains, cheap, meter):
    from flaml import BlendSearch

    return BlendSearch(
        metric="score",
        mode="max",
        space=domains,
        low_cost_partial_config=cheap,
        num_samples=meter.most_fits // meter.task.n_folds,
        seed=meter.seed,
    )


def _reader(given):
    return lambda key, parameter: given[key]


def smac(meter):
    from smac import HyperparameterOptimizationFacade as Facade
    from smac import Scenario
    from smac.runhistory import TrialValue

    logging.getLogger("smac").setLevel(logging.ERROR)
    space, folds, seen = fw.Space(meter.task.space), range(meter.task.n_folds), defaultdict(dict)
    meter.restart()
    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            spaces.for_smac(space, meter.seed),
            output_directory=Path(folder),
            deterministic=True,
            n_trials=meter.most_fits,
            instances=[str(fold) for fold in folds],
            instance_features={str(fold): [fold] for fold in folds},
            seed=meter.seed,
        )
        intensifier = Facade.get_intensifier(scenario, max_config_calls=meter.task.n_folds)
        tuner = Facade(scenario, intensifier=intensifier, logging_level=False)
        while not meter.spent:
            trial = tuner.ask()
            params, scores = spaces.params_from(space, _reader(trial.config)), seen[trial.config]
            scores[trial.instance] = meter.score(params, int(trial.instance))
            tuner.tell(trial, TrialValue(cost=min(-scores[trial.instance], 1e9)), save=False)
            if len(scores) == meter.task.n_folds:
                meter.offer(params, np.mean(list(scores.values())))


PEERS = {
    "optuna": optuna_tpe,
    "randomized": randomized,
    "optuna_wilcoxon": optuna_wilcoxon,
    "optuna_gp": optuna_gp,
    "flaml": flaml,
    "halving": halving,
    "optuna_wilcoxon_memory": optuna_wilcoxon_memory,
    "smac": smac,
}
