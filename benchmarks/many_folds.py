"""Peak memory for 100 folds of a million rows, with a model that needs none. Linux only.

Pass "foldwise" or "sklearn".
"""

import resource
import sys

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV, KFold

import foldwise as fw

X, y = np.zeros((1_000_000, 1)), np.random.default_rng(0).normal(size=1_000_000)
grid, cv = {"strategy": ["mean"]}, KFold(100, shuffle=True, random_state=0)
if sys.argv[1] == "foldwise":
    fw.SearchCV(DummyRegressor(), grid, strategy="grid", cv=cv).fit(X, y)
else:
    GridSearchCV(DummyRegressor(), grid, cv=cv).fit(X, y)
print(f"{sys.argv[1]}: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
