import json

import pytest
from sequences import CASES, FILE, sequence

RECORDED = json.loads(FILE.read_text())


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_seeded_search_hands_out_the_recorded_tasks(case):
    assert sequence(*case) == RECORDED[" ".join(map(str, case))]
