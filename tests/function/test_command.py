"""Real programs as objectives."""

import json
import sys
import textwrap
import threading
import time
from pathlib import Path

import psutil
import pytest
import systems
from helpers import python, wait_for

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore:.*candidates failed")
LOSS = r"loss=(\S+)"
#: It leaves a child in a session of its own, as torchrun does, and notes both process numbers.
LAUNCHER = """
    import os, subprocess, sys, time
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]
    child = subprocess.Popen(sleeper, start_new_session=True)
    x = float(sys.argv[1])
    with open(f"pids-{x}", "w") as file:
        print(os.getpid(), child.pid, file=file)
    for epoch in range(1, 11):
        print(f"loss={x + 1 / epoch}")
    time.sleep(120 * (x > 0))
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(code, *arguments, pattern=LOSS):
    Path("train.py").write_text(textwrap.dedent(code), encoding="utf-8")
    return fw.Command([sys.executable, "-S", "train.py", *arguments], pattern)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_ended(n_runs):
    pids = [int(pid) for path in Path().glob("pids-*") for pid in path.read_text().split()]
    assert len(pids) == 2 * n_runs
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_each_match_is_a_report_and_the_last_is_the_score():
    code = r"""
        import sys, time
        print("loss=mean, a heading")
        print("loss=3", file=sys.stderr)
        sys.stdout.buffer.write(b"\xff\rloss=2\rloss=0.")
        sys.stdout.flush()
        time.sleep(0.1)
        print(sys.argv[1], end="")
    """
    results = fw.minimize(command(code, "{x}"), {"x": [25]})
    assert results.best_score == 0.25
    assert results.curves()["value"].tolist() == [3, 2, 0.25]
    assert b"a heading" in (results.best_dir / "output.txt").read_bytes()


def test_arguments_arrive_as_they_are_and_inactive_params_are_left_out():
    code = "import json, sys; print(json.dumps(sys.argv[1:])); print('loss=1')"
    text = "a b; echo $HOME > x {n}"
    space = {"t.x": [text], "kind": ["p", "q"], "n": fw.Choice([0.123456], when={"kind": "q"})}
    arguments = "{t.x}", "--n", "{n:.2f}", "--m={n}", "{{{fold}}}", "{dir}"
    results = fw.minimize(command(code, *arguments), space, strategy="grid", folds=1)
    folders = results.folds()["dir"].map(Path)
    got = [json.loads((each / "output.txt").read_text().splitlines()[0]) for each in folders]
    assert got == [
        [text, "{0}", str(folders[0])],
        [text, "--n", "0.12", "--m=0.123456", "{0}", str(folders[1])],
    ]


def test_pruning_and_a_normal_exit_end_every_process():
    options = {"strategy": "grid", "pruning": "asha"}
    results = fw.minimize(command(LAUNCHER, "{x}"), {"x": [0, 5]}, **options)
    assert results.table().status.tolist() == ["complete", "dropped"]
    assert_all_ended(2)


def test_a_timeout_ends_every_process():
    options = {"strategy": "grid", "pruning": None, "fit_timeout": 3}
    results = fw.minimize(command(LAUNCHER, "{x}"), {"x": [0, 5]}, **options)
    assert results.table().status.tolist() == ["complete", "failed"]
    assert_all_ended(2)


def test_ctrl_c_ends_every_process():
    def interrupt():
        deadline, path = time.monotonic() + 60, Path("pids-5.0")
        while not (path.exists() and path.read_text()) and time.monotonic() < deadline:
            time.sleep(0.01)
        systems.interrupt()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        fw.minimize(command(LAUNCHER, "{x}"), {"x": [5]}, on_interrupt="raise")
    assert_all_ended(1)


def test_an_exit_code_or_no_match_is_a_failure_that_says_why():
    code = """
        import sys
        print("loss=1" if sys.argv[1] != "silent" else "")
        sys.exit("No such layer" if sys.argv[1] == "crash" else 0)
    """
    space = {"how": ["well", "crash", "silent"]}
    errors = fw.minimize(command(code, "{how}"), space, strategy="grid").folds()["error"]
    assert errors[1].startswith("CalledProcessError: No such layer")
    assert "printed no number" in errors[2]


def test_a_store_resumes_until_the_script_changes():
    code, options = "import sys; print(f'loss={int(sys.argv[1]) % 3}')", {"store": "s.db"}
    first = fw.minimize(command(code, "{x}"), {"x": [1, 2, 3]}, **options)
    again = fw.minimize(command(code, "{x}"), {"x": [1, 2, 3]}, **options)
    assert (again.id, again.best_params) == (first.id, {"x": 3})
    with pytest.warns(fw.FoldwiseWarning, match="train.py"):
        edited = fw.minimize(command(code.replace("3", "2"), "{x}"), {"x": [1, 2, 3]}, **options)
    assert edited.best_params == {"x": 2}


@pytest.mark.parametrize(
    ("arguments", "pattern", "message"),
    [
        ("train {rate}", LOSS, "arguments must be a list"),
        (["train", 3], LOSS, "arguments must be a list"),
        (["train", "{rat}"], LOSS, "{rat}, which is no param.*rate"),
        (["train", "{rate"], LOSS, "brace"),
        (["train"], LOSS, "never uses the param 'rate'"),
        (["train", "{rate}"], "loss", "one group"),
        (["train", "{rate}"], "(", "regular expression"),
    ],
)
def test_a_bad_command_is_refused_before_any_run(arguments, pattern, message):
    with pytest.raises(ValueError, match=message):
        fw.minimize(fw.Command(arguments, pattern), {"rate": fw.Real(0, 1)})
    assert not list(Path().iterdir())


@pytest.mark.parametrize("line", ["loss=1, accuracy=0.5", r"loss=\033[32m1\033[0m", "[loss=1]."])
def test_a_number_is_read_through_colours_and_punctuation(line):
    code = f"print('loss=5'); print('{line}'); print('Saved loss=0.2.ckpt')"
    assert fw.minimize(command(code), {}).best_score == 1


def test_a_conditional_param_may_not_take_others_out_of_the_arguments():
    space = {"kernel": ["rbf", "poly"], "degree": fw.Int(2, 3, when={"kernel": "poly"})}
    with pytest.raises(ValueError, match="'degree' can be inactive"):
        fw.minimize(command("", "kernel={kernel},degree={degree}"), space)


def test_a_program_names_its_steps_and_goes_on_from_its_previous_folder():
    code = """
        import pathlib, sys
        folder, *resume = sys.argv[1:]
        done = int(pathlib.Path(resume[1], "epoch").read_text()) if resume else 0
        for epoch in range(done + 1, 5):
            print(f"step {10 * epoch} loss={1 / epoch}")
            if epoch == 3 and not resume:
                sys.exit(137)
            pathlib.Path(folder, "epoch").write_text(str(epoch))
    """
    pattern = r"step (?P<step>\d+) loss=(\S+)"
    results = fw.minimize(
        command(code, "{dir}", "--resume", "{previous_dir}", pattern=pattern), {"x": [1]}
    )
    assert results.curves().step.tolist() == [10, 20, 30, 40]
    assert (results.best_dir / "output.txt").read_text().startswith("step 30")


def test_killing_a_serial_search_ends_its_program():
    command(LAUNCHER)
    script = """import foldwise as fw
fw.minimize(fw.Command([sys.executable, "-S", "train.py", "{x}"], "loss=(.+)"), {"x": [1]})"""
    with python(script) as search:
        wait_for(lambda: Path("pids-1.0").exists() and Path("pids-1.0").read_text())
        search.kill()
    assert_all_ended(1)


def test_a_program_with_nothing_left_to_do_scores_what_it_printed_before():
    code = "import sys; sys.argv[1:] or (print('loss=3 loss=2'), sys.exit(137))"
    assert fw.minimize(command(code, "{previous_dir}"), {"x": [1]}).best_score == 2
