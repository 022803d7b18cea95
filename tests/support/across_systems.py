"""Begin some searches on one system, and finish them on another with the same library versions.

Run `across_systems.py begin` in an empty folder, and then `across_systems.py finish` in a copy.
"""

import sys
import warnings
from pathlib import Path

from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import foldwise as fw

X, Y = load_wine(return_X_y=True, as_frame=True)


def train(params, trial):
    target = float(Path("data", "target.txt").read_text())
    (trial.dir / "model.txt").write_text(str(params["λ"]))
    for epoch in range(1, 21):
        trial.report(loss := (params["λ"] - target) ** 2 + 1 / epoch)
    return loss


def searches(n_iter):
    options = {"n_iter": n_iter, "store": "s.db", "random_state": 0}
    yield fw.minimize(train, {"λ": fw.Real(0, 1)}, name="function", initial=[{"λ": 0.3}], **options)
    models = {"svm": make_pipeline(StandardScaler(), SVC()), "trees": LGBMClassifier(verbose=-1)}
    for name, model in models.items():
        search = fw.SearchCV(model, name=name, cv=3, n_jobs=1, save_predictions=True, **options)
        yield search.fit(X, Y).results_


if __name__ == "__main__":
    warnings.simplefilter("error", fw.FoldwiseWarning)
    if sys.argv[1] == "begin":
        Path("data").mkdir()
        Path("data", "target.txt").write_text("0.3")
        print("Begun:", [results.n_fits for results in searches(6)])
    else:
        begun = [fw.load("s.db", id=id) for id in (1, 2, 3)]
        assert list(begun[0].record.problem.files) == ["data/target.txt"]
        finished = list(searches(9))
        for old, new in zip(begun, finished, strict=True):
            assert new.id == old.id and new.n_fits > old.n_fits
            assert old.folds().score.isin(new.folds().score).all()
        assert finished[0].best_dir.is_relative_to(Path.cwd().resolve())
        assert (finished[0].best_dir / "model.txt").read_text() == "0.3"
        print("Finished:", [results.n_fits for results in finished])
