"""What further params add to a booster's default space, on held-out rows at equal fits.

The tables are those of the priors, with their text as pandas categories.
"""

import functools

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.pipeline import Pipeline
from xgboost import XGBClassifier, XGBRegressor

import foldwise as fw
from benchmarks import output, runs
from benchmarks.measures import mean_with_interval, percent_above
from benchmarks.meter import Meter
from benchmarks.priors.tables import SOURCES, raw
from benchmarks.tasks.task import RMSE, Task
from benchmarks.tuners.ours import foldwise

STORED = runs.RESULTS / "extra_params"
MOST_ROWS, N_FITS = 2500, 75
MODELS = {
    "lightgbm": ((LGBMRegressor, LGBMClassifier), {"verbose": -1}),
    "xgboost": ((XGBRegressor, XGBClassifier), {"enable_categorical": True}),
}
#: For each library, the params to add, and whether they are for tables with categories alone.
ADDITIONS = {
    "lightgbm extra_trees": ({"extra_trees": [True, False]}, False),
    "lightgbm categories": (
        {
            "min_data_per_group": fw.Int(2, 200, log=True),
            "cat_smooth": fw.Real(1, 100, log=True),
        },
        True,
    ),
    "xgboost categories": (
        {
            "max_cat_to_onehot": fw.Int(4, 256, log=True),
            "max_cat_threshold": fw.Int(2, 64, log=True),
        },
        True,
    ),
}


@functools.cache
def table(name):
    X, y = raw(SOURCES[name])
    words = X.select_dtypes(exclude=["number", "bool"])
    X = X.astype(dict.fromkeys(words, "category")).rename(columns=lambda c: c.replace(":", "_"))
    return X, y, bool((words.nunique() > 4).any())


def make_run(library, added, name, seed):
    (X, y, _), source, (kinds, fixed) = table(name), SOURCES[name], MODELS[library]
    model = Pipeline([("m", kinds[source.has_classes](n_jobs=1, random_state=0, **fixed))])
    space = fw.default_space(model) | {f"m__{param}": values for param, values in added.items()}
    scoring = "neg_log_loss" if source.has_classes else RMSE
    task = Task(X, y, min(source.rows, MOST_ROWS), model, space, scoring, 3)
    foldwise(baseline=False)(meter := Meter(task, seed, most_fits=N_FITS))
    pick = meter.picks[-1]
    chosen = {param: pick.params[f"m__{param}"] for param in added}
    return {"seconds": meter.seconds, "score": pick.score, "held_out": pick.held_out()} | chosen


def main(additions=tuple(ADDITIONS), tables=14, seeds=1):
    rows = []
    for label in additions:
        library, (added, needs_categories) = label.split()[0], ADDITIONS[label]
        names = [name for name in SOURCES if table(name)[2] or not needs_categories][:tables]
        keys = [(name, seed) for seed in range(seeds) for name in names]
        plain, wider = (
            runs.stored(STORED, method, keys, functools.partial(make_run, library, params))
            for method, params in ((library, {}), (label.replace(" ", "_"), added))
        )
        rows.append([label, len(keys)])
        for field in ("score", "held_out"):
            added_loss = [percent_above(wider[key][field], plain[key][field]) for key in keys]
            mean = output.signed_interval(mean_with_interval(added_loss, keys))
            rows[-1].append(f"{mean}, median {output.signed(np.median(added_loss))}")
    output.print_table("The change in loss, in percent", ["Added", "Runs", "CV", "Held out"], rows)
