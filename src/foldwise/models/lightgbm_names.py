"""The names of LightGBM's params."""

import contextlib
import ctypes
import ctypes.util
import functools
import json
from pathlib import Path

#: From LightGBM's manual, for the params that foldwise reads, sets or knows to be safe: the main
#: name, and then the aliases in their order of priority.
_GROUPS = """
    bagging_fraction bagging sub_row subsample;
    bagging_freq subsample_freq;
    bagging_seed bagging_fraction_seed;
    bin_construct_sample_cnt subsample_for_bin;
    boosting boost boosting_type;
    categorical_feature cat_column cat_feature categorical_column categorical_features;
    data_random_seed data_seed;
    device_type device;
    early_stopping_round early_stopping n_iter_no_change early_stopping_rounds;
    enable_bundle bundle is_enable_bundle;
    eval_at map_at ndcg_at map_eval_at ndcg_eval_at;
    extra_trees extra_tree;
    feature_contri fc fp feature_contrib feature_penalty;
    feature_fraction sub_feature colsample_bytree;
    feature_fraction_bynode colsample_bynode sub_feature_bynode;
    histogram_pool_size hist_pool_size;
    is_enable_sparse sparse is_sparse enable_sparse;
    is_unbalance unbalance unbalanced_sets;
    lambda_l1 reg_alpha l1_regularization;
    lambda_l2 lambda reg_lambda l2_regularization;
    learning_rate eta shrinkage_rate;
    linear_tree linear_trees;
    max_bin max_bins;
    max_delta_step max_leaf_output max_tree_output;
    metric metrics metric_types;
    min_data_in_leaf min_data min_samples_leaf min_child_samples min_data_per_leaf;
    min_gain_to_split min_split_gain;
    min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight min_sum_hessian_per_leaf;
    monotone_constraints mc monotonic_cst monotone_constraint;
    monotone_constraints_method mc_method monotone_constraining_method;
    monotone_penalty mc_penalty ms_penalty monotone_splits_penalty;
    neg_bagging_fraction neg_bagging neg_sub_row neg_subsample;
    num_class num_classes;
    num_iterations n_iter nrounds max_iter num_tree num_round num_trees num_rounds n_estimators
        num_iteration num_boost_round;
    num_leaves max_leaf num_leaf max_leaves max_leaf_nodes;
    num_threads n_jobs nthread nthreads num_thread;
    objective app loss application objective_type;
    pos_bagging_fraction pos_bagging pos_sub_row pos_subsample;
    seed random_seed random_state;
    verbosity verbose;
"""
#: For each name, all of its group.
ALIASES = {name: group.split() for group in _GROUPS.split(";") for name in group.split()}
#: The shared library is in the package or, if conda installed it, among the environment's.
_SUFFIXES, _LIBRARY_NAMES = (".so", ".dll", ".dylib"), ("_lightgbm", "lib_lightgbm")


@functools.cache
def listed_aliases() -> dict[str, list[str]] | None:
    """Return each main name with its aliases, which only the C API lists. None if that fails."""
    import lightgbm

    files = Path(lightgbm.__file__).parent.glob("*/lib_lightgbm.*")
    in_package = [str(file) for file in files if file.suffix in _SUFFIXES]
    for path in in_package or filter(None, map(ctypes.util.find_library, _LIBRARY_NAMES)):
        text, length = ctypes.create_string_buffer(1 << 20), ctypes.c_int64()
        with contextlib.suppress(OSError, AttributeError, ValueError):
            dump = ctypes.CDLL(path).LGBM_DumpParamAliases
            dump(ctypes.c_int64(len(text)), ctypes.byref(length), text)
            return json.loads(text.value)
    return None
