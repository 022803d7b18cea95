import itertools

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit

import foldwise as fw
from foldwise.core.blobs import Splits


def test_splits_come_back_as_they_were():
    rows = np.zeros(50)
    given = [*ShuffleSplit(3, random_state=0).split(rows), (np.array([7, 7, 0]), np.array([], int))]
    splits = Splits.of(given)
    np.testing.assert_equal(list(Splits(splits.digest, splits.blob)), given)
    assert splits == Splits.of(given) != Splits.of(given[::-1])


def test_many_folds_of_many_rows_are_kept_small():
    splits = Splits.of(KFold(100, shuffle=True, random_state=0).split(np.zeros(20_000)))
    assert len(splits) == 100 and len(splits.blob.read()) < 100 * 20_000 * 8 / 50


def test_too_many_folds_are_refused_before_any_is_drawn():
    class NeverDrawn(LeaveOneOut):
        def split(self, X, y=None, groups=None):
            pytest.fail("the splits were drawn")

    with pytest.raises(ValueError, match="10,000 splits"):
        fw.SearchCV(Ridge(), cv=NeverDrawn()).fit(np.zeros((100_000, 1)), np.zeros(100_000))
    with pytest.raises(ValueError, match="10,000 splits"):
        fw.SearchCV(Ridge(), cv=itertools.repeat(([0], [1]))).fit(np.eye(2), [0, 1])
