import re
import subprocess

from helpers import ROOT, python

import foldwise as fw


def test_importing_loads_nothing_that_only_some_users_need():
    script = "import foldwise, sys; print(*sys.modules)"
    loaded = python(script, stdout=subprocess.PIPE, text=True).communicate()[0].split()
    assert "foldwise.results" in loaded
    assert not {"matplotlib", "jinja2", "distributed", "xgboost", "lightgbm"} & set(loaded)


def test_the_reference_has_every_public_name():
    listed = re.findall(r"::: foldwise\.(\w+)\n", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert sorted(listed) == sorted(fw.__all__)


def test_the_latest_release_in_the_changelog_is_this_version():
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert re.search(r"## (\d.*)", changelog)[1] == fw.__version__
