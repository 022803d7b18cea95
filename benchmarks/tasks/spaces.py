"""The default spaces of foldwise 0.2.0.

They are copied here so that stored runs stay valid when the defaults change.
"""

import foldwise as fw


def _log(low, high):
    return fw.Real(low, high, log=True)


XGBOOST = {
    "n_estimators": fw.Int(30, 1000, log=True),
    "learning_rate": _log(0.01, 0.3),
    "reg_lambda": _log(1e-3, 30),
    "reg_alpha": _log(1e-3, 10),
    "max_depth": fw.Int(2, 10),
    "min_child_weight": _log(0.1, 30),
    "subsample": fw.Real(0.5, 1),
    "colsample_bytree": fw.Real(0.3, 1),
}
LIGHTGBM = {
    "n_estimators": fw.Int(30, 1000, log=True),
    "learning_rate": _log(0.01, 0.3),
    "num_leaves": fw.Int(4, 128, log=True),
    "min_child_samples": fw.Int(2, 100, log=True),
    "colsample_bytree": fw.Real(0.3, 1),
    "reg_lambda": _log(1e-3, 30),
    "reg_alpha": _log(1e-3, 10),
    "subsample": fw.Real(0.5, 1),
    "subsample_freq": [1],
}
HIST_GRADIENT_BOOSTING = {
    "max_iter": fw.Int(30, 1000, log=True),
    "learning_rate": _log(0.01, 0.3),
    "max_leaf_nodes": fw.Int(4, 128, log=True),
    "min_samples_leaf": fw.Int(2, 100, log=True),
    "l2_regularization": _log(1e-3, 30),
    "max_features": fw.Real(0.2, 1),
}
FOREST = {
    "n_estimators": fw.Int(50, 500, log=True),
    "max_features": _log(0.05, 1),
    "min_samples_leaf": fw.Int(1, 30, log=True),
}
SVC = {"C": _log(1e-2, 1e3), "gamma": _log(1e-5, 1)}
LOGISTIC = {"C": _log(1e-4, 1e3)}
NEIGHBOURS = {
    "n_neighbors": fw.Int(1, 50, log=True),
    "weights": ["uniform", "distance"],
    "p": [1, 2],
}
MLP = {
    "hidden_layer_sizes": fw.Ordinal([(16,), (32,), (64,), (128,), (128, 64), (256, 128)]),
    "activation": ["relu", "tanh"],
    "alpha": _log(1e-6, 10),
    "learning_rate_init": _log(1e-4, 3e-2),
}
