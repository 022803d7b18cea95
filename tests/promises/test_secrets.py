"""No key or password reaches a store, a report, the terminal or an error. All are dummies."""

import dataclasses
import functools
import re
import subprocess
import sys

import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw
from foldwise.redaction import redact

SECRET = "DUMMY-s3cret-Value"


@dataclasses.dataclass
class Client:
    model: str
    login: str = SECRET


def everything_shown(results, folder, capsys):
    results.report(folder / "report.html")
    files = [path.read_bytes().decode("latin-1") for path in folder.iterdir() if path.is_file()]
    return "".join([repr(results), results._repr_html_(), *capsys.readouterr(), *files])


@pytest.mark.parametrize(
    "form",
    [
        "api_key={}",
        "Embedder(apiKey='{}', size=1)",
        '{{"password": "{}"}}',
        "['train', '--hf-token', '{}']",
        "train --token={} --lr 1",
        "train --secret {}",
        "postgresql://user:{}@localhost/db",
        "https://localhost/data?x=1&access_token={}&y=2",
        "Authorization: Bearer {}",
        "ValueError: token: {}",
        "sk-{}",
        "redis://:{}@localhost/db",
        "[('api_keys', '{}')]",
        "DB_PASS={}",
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(form):
    assert redact(form.format(SECRET)) in (
        form.format("***"),
        "***",
        re.sub(r"\w*:{}", "***", form),
    )


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100000000, tokenizer='bert-base-uncased', pad_token='<|endoftext|>'",
        "sort_key='learning_rate', token_pattern='(?u)[A-Z0-9]+', api_key=None",
        "hf_bert_base_uncased_finetuned_sst2_english or sk-learn-random-forest-v2",
        "Reset your password: click the link",
        "KeyError: 'Column_12345'",
        "Basic configuration at http://localhost:5000/runs/a@b",
    ],
)
def test_harmless_text_stays(text):
    assert redact(text) == text


def test_a_secret_of_the_environment_is_known_anywhere(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", SECRET)
    assert redact(f"401 for {SECRET}.") == "401 for ***."
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    assert redact("postgres-replica") == "postgres-replica"


@pytest.mark.filterwarnings("ignore:.*candidates failed")
def test_errors_and_notes_keep_no_secret(tmp_path, capsys):
    def objective(params):
        if params["x"] == 1:
            subprocess.run([sys.executable, "-S", "-c", "raise SystemExit(3)", SECRET], check=True)
        if params["x"] == 2:
            raise ValueError(f"no access to s3://me:{SECRET}@bucket")
        return {"loss": params["x"], "config": {"api_key": SECRET, "layers": 2}}

    results = fw.minimize(objective, {"x": [1, 2, 3]}, store=tmp_path / "s.db", verbose=2)
    shown = everything_shown(results, tmp_path, capsys)
    assert SECRET not in shown and "exit status 3" in shown
    assert results.folds().config.dropna().tolist() == [{"api_key": "***", "layers": 2}]


def test_a_told_error_keeps_no_secret(tmp_path):
    with fw.Tuner({"x": [1, 2]}, direction="minimize", store=tmp_path / "s.db", name="q") as tuner:
        tuner.tell(tuner.ask(), error=f"login --password {SECRET} failed")
    assert SECRET.encode() not in (tmp_path / "s.db").read_bytes()


def test_choices_are_labelled_by_what_tells_them_apart(tmp_path, capsys):
    space = {"client": [Client("Large-V2"), Client("Small-V1")], "x": fw.Real(0, 1)}
    options = {"n_iter": 12, "store": tmp_path / "s.db", "verbose": 2, "strategy": "random"}
    results = fw.minimize(lambda p: p["x"] + ("Small" in p["client"].model), space, **options)
    assert SECRET not in everything_shown(results, tmp_path, capsys)
    assert results.best_params["client"] is space["client"][0]
    label = "Client(model='Large-V2', login=...)"
    assert fw.load(tmp_path / "s.db").best_params["client"] == label and label in repr(results)


def test_a_step_of_a_pipeline_keeps_its_secret(tmp_path, capsys):
    def embed(X, size, api_key):
        return X[:, :size]

    steps = [
        FunctionTransformer(embed, kw_args={"size": 1, "api_key": SECRET}),
        FunctionTransformer(functools.partial(embed, size=4, api_key=SECRET)),
    ]
    pipeline = Pipeline([("embed", steps[0]), ("model", LogisticRegression(max_iter=999))])
    search = fw.SearchCV(pipeline, {"embed": steps}, cv=2, store=tmp_path / "s.db")
    search.fit(*load_iris(return_X_y=True))
    assert SECRET not in everything_shown(search.results_, tmp_path, capsys)


def test_a_plain_secret_in_the_space_is_not_stored_and_its_scores_are_reused(tmp_path, capsys):
    def search(values):
        space = {"x": values, "api_key": [SECRET], "source": [f"ftp://me:{SECRET}@localhost"]}
        return fw.minimize(lambda p: p["x"], space, strategy="grid", store=store, verbose=2), space

    store = tmp_path / "s.db"
    search([1, 2])
    results, space = search([1, 2, 3])
    assert results.n_fits == 1 and results.best_params["api_key"] == SECRET
    assert SECRET not in everything_shown(results, tmp_path, capsys)
    assert fw.load(store).best_params == {"x": 1, "api_key": "***", "source": "ftp://***@localhost"}
    assert fw.load(store, space=space).best_params == results.best_params


def test_a_bad_worker_env_is_described_without_its_values():
    with pytest.raises(ValueError, match=r"got \[{'LOGIN': str, 'GPU': int}\]"):
        fw.minimize(len, {"x": [1]}, worker_env=[{"LOGIN": SECRET, "GPU": 0}])
