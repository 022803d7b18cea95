"""The tasks of seeded `SearchCV` runs, for each kind of level and for a blend.

`python tests/support/model_sequences.py` names the runs whose tasks differ from
`model_sequences.json`, and with `--write` records them anew. The path of a Bayes search follows the
last digits of its scores, so this is for comparing two commits on one computer, and is not in the
test suite.
"""

import json
import sys
import warnings
from pathlib import Path

from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.space.values import show

FILE = Path(__file__).with_suffix(".json")
X, y = make_classification(300, 8, n_informative=5, weights=[0.7], flip_y=0.1, random_state=0)
BOOSTER = LGBMClassifier(verbose=-1, n_jobs=1)
THRESHOLDS = {"threshold": fw.Real(0, 1), "estimator__C": fw.Real(1e-3, 100, log=True)}
RUNS = {
    "booster": (XGBClassifier(n_jobs=1), {}),
    "booster in a grid": (
        BOOSTER,
        {"space": {"n_estimators": [5, 20, 80], "num_leaves": [4, 8]}, "strategy": "grid"},
    ),
    "booster under annealing": (BOOSTER, {"strategy": "anneal"}),
    "early stopping": (
        HistGradientBoostingClassifier(random_state=0),
        {"early_stopping_rounds": 5},
    ),
    "forest": (
        ExtraTreesClassifier(random_state=0),
        {"space": {"n_estimators": fw.Int(10, 120), "min_samples_leaf": fw.Int(1, 30)}},
    ),
    "threshold": (
        FixedThresholdClassifier(LogisticRegression()),
        {"space": THRESHOLDS, "scoring": "f1"},
    ),
    "threshold under a limit": (
        FixedThresholdClassifier(LogisticRegression()),
        {"space": THRESHOLDS, "scoring": "precision", "subject_to": {"recall": (0.8, None)}},
    ),
    "blend": (BOOSTER, {"blend": True, "scoring": "neg_log_loss"}),
    "selection rule": (SVC(), {"refit": fw.select_one_std_err("C")}),
}


def sequence(model, options):
    """A line for each candidate and each task, and then the winner."""
    lines = []

    def note(event):
        if isinstance(event, fw.events.Proposed):
            lines.append(f"{event.candidate}: {show(event.params)}")
        elif isinstance(event, fw.events.Issued):
            levels = f"{len(event.levels)} levels to {event.levels[-1]:g}"
            lines.append(f"{event.candidate} on fold {event.fold}, {levels}")
        elif isinstance(event, fw.events.BaselineScored):
            lines.append(f"baseline on fold {event.fold}")

    options = {"scoring": "roc_auc", "cv": 3, "max_fits": 36, "random_state": 0} | options
    with warnings.catch_warnings(action="ignore"):
        search = fw.SearchCV(model, callbacks=[note], **options).fit(X, y)
    return [*lines, f"winner: {show(search.best_params_)}"]


if __name__ == "__main__":
    now = {name: sequence(*run) for name, run in RUNS.items()}
    if "--write" in sys.argv:
        FILE.write_text(json.dumps(now, indent=1) + "\n")
    recorded = json.loads(FILE.read_text())
    changed = [name for name in now if now[name] != recorded.get(name)]
    print(f"Changed: {', '.join(changed) or 'none'}")
    sys.exit(bool(changed))
