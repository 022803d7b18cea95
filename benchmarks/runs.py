"""Keep runs as lines of JSON, in a file for each method, so that a benchmark can be continued."""

import json
import sys
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def lines(folder, method):
    path = Path(folder, f"{method}.jsonl")
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def read(folder, method):
    """Return a method's runs, by task and seed."""
    return {(run["task"], run["seed"]): run for run in lines(folder, method)}


def read_all(folder):
    return {path.stem: read(folder, path.stem) for path in sorted(Path(folder).glob("*.jsonl"))}


def keep(folder, method, run):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Path(folder, f"{method}.jsonl").open("a") as file:
        print(json.dumps(run, separators=(",", ":")), file=file)


def stored(folder, method, keys, make):
    """Return the runs of these tasks and seeds. `make(task, seed)` makes each that is lacking."""
    for task, seed in keys:
        if (task, seed) not in read(folder, method):
            keep(folder, method, {"task": task, "seed": seed} | make(task, seed))
            print(method, task, seed, file=sys.stderr)
    runs = read(folder, method)
    return {key: runs[key] for key in keys}
