"""Give the content of arrays and tables for hashing, whatever their layout in memory."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_BLOCK = 1 << 21


def _library(item: Any) -> str:
    return str(type(item).__module__).partition(".")[0]


def _is_tensor(item: Any) -> bool:
    return isinstance(item, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_table(item: Any) -> bool:
    return (
        isinstance(item, np.ndarray | pd.DataFrame | pd.Series | pd.Index)
        or sparse.issparse(item)
        or (_library(item) == "polars" and hasattr(item, "to_numpy"))
        or (_library(item) == "xgboost" and hasattr(item, "get_data"))
        or _is_tensor(item)
    )


def parts(item: Any) -> Iterator[Any]:
    if isinstance(item, np.ndarray):
        yield from _array(item)
        yield getattr(item, "mask", None)
    elif sparse.issparse(item):
        # Some models sort the indices of their input in place.
        rows = item.tocsr(copy=True)
        rows.sum_duplicates()
        yield from (rows.shape, rows.data, rows.indices, rows.indptr)
    elif isinstance(item, pd.DataFrame):
        yield item.index
        for name, column in item.items():
            yield name
            yield from _column(column)
    elif isinstance(item, pd.Series | pd.Index):
        yield getattr(item, "index", None)
        yield from _column(item)
    elif _is_tensor(item):
        yield from _tensor(item)
    elif _library(item) == "polars":
        for column in item.get_columns() if hasattr(item, "get_columns") else [item]:
            yield from (column.name, str(column.dtype))
            yield from _array(column.to_numpy())
    else:
        yield from (item.get_data(), item.get_label(), item.get_weight(), item.get_base_margin())


def _tensor(tensor: Any) -> Iterator[Any]:
    # A pickle of a PyTorch tensor holds its memory address, which differs in every process.
    torch = sys.modules["torch"]
    yield from (str(tensor.dtype), tuple(tensor.shape))
    if tensor.is_meta:
        return
    tensor = tensor.detach().cpu()
    if tensor.layout != torch.strided:
        tensor = tensor.to_sparse().coalesce()
        yield tensor.indices().numpy()
        tensor = tensor.values()
    # The values are hashed as bytes, since numpy lacks some of PyTorch's dtypes.
    yield from _array(tensor.resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy())


def _array(array: np.ndarray) -> Iterator[Any]:
    yield from (str(array.dtype), array.shape)
    if array.dtype.hasobject:
        yield array.ravel().tolist()
    elif array.size:
        array = np.atleast_1d(np.asarray(array))
        rows = max(1, _BLOCK * len(array) // array.size)
        for start in range(0, len(array), rows):
            yield np.ascontiguousarray(array[start : start + rows]).ravel().view(np.uint8).data


def _column(column: Any) -> Iterator[Any]:
    yield str(column.dtype)
    if isinstance(column.dtype, pd.CategoricalDtype):
        yield from (column.array.categories, column.array.ordered)
        yield from _array(column.array.codes)
    else:
        yield from _array(column.to_numpy())
