"""Write a store with many features, and the tables that every later release must read from it.

`python tests/support/write_store.py NAME` writes `stores/NAME.db`. Run it once for each new format.
"""

import sys

from helpers import NETWORK, ROOT, train
from old_searches import X, queue_tuner, y
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw

store = ROOT / "tests" / "stores" / f"{sys.argv[1]}.db"
assert not store.exists()

with queue_tuner(store, 1) as tuner:
    tasks = [tuner.ask() for _ in range(3)]
    tuner.tell(tasks[0], 1)
with queue_tuner(store, 100) as tuner:
    tuner.ask()
with queue_tuner(store, 1) as tuner:
    tuner.tell(tasks[1], 2)
options = {"store": store, "random_state": 0, "n_iter": 6}
fw.minimize(train, NETWORK, name="runs", **options)
fw.SearchCV(DecisionTreeRegressor(random_state=0), cv=2, name="blend", blend=True, **options).fit(
    X, y
)
sizes = {"n_estimators": fw.Int(10, 100), "min_samples_leaf": fw.Int(1, 9)}
fw.SearchCV(ExtraTreesRegressor(random_state=0), sizes, cv=2, name="forest", **options).fit(X, y)

for name in ("lab", "runs", "blend", "forest"):
    for kind in ("table", "folds"):
        frame = getattr(fw.load(store, name), kind)()
        frame.to_csv(
            store.with_name(f"{store.stem}-{name}-{kind}.csv"), index=False, float_format="%.12g"
        )
