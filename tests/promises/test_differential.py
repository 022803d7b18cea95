import library_params
import pytest
from differential import check
from random_searches import ORDER

from foldwise.models import ADAPTERS

POOLS = {
    "sklearn": library_params.SCIKIT_LEARN,
    "xgboost": library_params.XGBOOST,
    "lightgbm": library_params.LIGHTGBM,
    "catboost": library_params.CATBOOST,
}
#: These need a GPU or a folder, exclude a param that every model gets, or are drawn with the table.
NOT_IN_A_POOL = {"gpu_device_id", "gpu_platform_id", "gpu_use_dp", "train_dir"}
NOT_IN_A_POOL |= {"logging_level", "silent", "max_bin"}
NOT_IN_A_POOL |= {"cat_features", "class_names", "class_weights"}


@pytest.mark.parametrize("seed", range(len(ORDER)))
def test_scores_and_outputs_on_new_rows_are_those_of_plain_fits(seed):
    assert check(seed)["searches"]


@pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.library)
def test_every_param_that_is_called_safe_is_drawn(adapter):
    assert set(adapter.safe_params) - NOT_IN_A_POOL <= POOLS[adapter.library].keys()
