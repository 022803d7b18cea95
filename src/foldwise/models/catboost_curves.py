"""Watch the validation curve of a CatBoost model, which predicts only once its fit has ended.

A metric of one's own is shown the running sums of the trees. They round in another way than
`predict` does, so they only decide where the fit ends, and the scores are worked out afterwards.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from foldwise.models.adapter import Rows
from foldwise.models.curves import Curve

#: The losses that have one target. For a regressor, what turns a sum of trees into a prediction.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(["Logloss", "MultiClass", "MultiClassOneVsAll"], np.asarray),
    **dict.fromkeys(["RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq"], np.asarray),
    **dict.fromkeys(["Poisson", "Tweedie"], np.exp),
}


def fit_watched(model: Any, rows: Rows, curve: Curve, loss: str, classes: np.ndarray | None) -> int:
    """Fit until the curve should end, and return the size that was reached."""
    latest: dict[str, Any] = {"size": curve.sizes[-1]}

    def predict(method: str, X: Any, size: int) -> np.ndarray:
        sums = latest["sums"]
        if classes is None:
            return LINKS[loss](sums[:, 0])
        if sums.shape[1] == 1:
            sums = np.column_stack([np.zeros(len(sums)), sums])
        if method == "predict":
            return classes[sums.argmax(axis=1)]
        return (special.softmax if method == "predict_proba" else special.log_softmax)(sums, 1)

    # CatBoost copies this object, so it keeps nothing in itself.
    class Metric:
        def evaluate(self, sums: Any, target: Any, weights: Any) -> tuple[float, float]:
            # In each round the validation rows come last.
            if latest.get("round", 0) + 1 in curve.sizes:
                latest["sums"] = np.column_stack(sums)
            return 0.0, 1.0

        def get_final_error(self, error: float, weight: float) -> float:
            return error

        def is_max_optimal(self) -> bool:
            return True

    class Callback:
        def after_iteration(self, info: Any) -> bool:
            size = latest["round"] = info.iteration
            if size in curve.sizes and curve.should_end and curve.should_end(size, predict):
                latest["size"] = size
            return bool(size < latest["size"])

    # The labels are needed only for CatBoost's own metrics, so the true ones stay out of the fit.
    labels = np.repeat(np.ravel(rows.y)[:1], np.shape(curve.validation_X)[0])
    model.set_params(eval_metric=Metric(), metric_period=1)
    with warnings.catch_warnings():
        # It tries to compile the metric, and says so when it cannot.
        warnings.filterwarnings("ignore", "(?s).*(numba|optimiz)")
        model.fit(
            rows.X,
            rows.y,
            eval_set=(curve.validation_X, labels),
            use_best_model=False,
            callbacks=[Callback()],
            **rows.keywords,
        )
    return int(latest["size"])
