import os

import pytest

os.environ |= {"KERAS_BACKEND": "torch", "HF_HUB_OFFLINE": "1"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
