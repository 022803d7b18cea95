"""Between two real processes: no changed problem gives a stale winner, and no other restarts."""

import json
import subprocess
import sys

import edits
import pytest
from edits import EDITS, FILES

CASES = [(kind, name) for kind in EDITS for name in EDITS[kind]]
pytestmark = pytest.mark.xdist_group("edits")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folders = {case: tmp_path_factory.mktemp("edit") for case in CASES}

    def run_all():
        subprocess.run([sys.executable, edits.__file__, *folders.values()], check=True)
        return {case: json.loads((folders[case] / "report").read_text()) for case in CASES}

    for (kind, _), folder in folders.items():
        for name, text in (FILES[kind] | {"environment": "{}"}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    before = run_all()
    for (kind, name), folder in folders.items():
        edit = EDITS[kind][name]
        assert edit.old in FILES[kind][edit.file]
        (folder / edit.file).write_text(FILES[kind][edit.file].replace(edit.old, edit.new, 1))
        (folder / "environment").write_text(json.dumps(edit.environment))
    return before, run_all()


@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_an_edit(case, reports):
    before, after = (report[case] for report in reports)
    assert "error" not in before | after, (before | after)["error"]
    assert after["best_score"] == pytest.approx(after["true_score"], rel=1e-12)
    if (named := EDITS[case[0]][case[1]].named) is None:
        assert (after["id"], after["n_calls"], after["warnings"]) == (1, 1, [])
        assert after["best_score"] == before["best_score"]
    else:
        (warning,) = after["warnings"]
        assert named in warning and "id=1" in warning
        assert after["id"] == 2 and after["guides"] >= 4
