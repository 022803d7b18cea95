import pytest
from differential import ORDER, check


@pytest.mark.parametrize("seed", range(len(ORDER)))
def test_every_score_is_a_plain_fits_and_best_params_rebuild_the_winner(seed):
    assert check(seed) > 0
