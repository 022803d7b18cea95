"""Make the peers' runs that a folder lacks, on one core. It can be stopped and continued."""

import argparse
import sys
import warnings
from pathlib import Path

from headline import run
from threadpoolctl import threadpool_limits

from held_out import peers
from held_out.meter import Meter
from held_out.tasks import LARGE, MEDIUM, TASKS

STORED = Path(__file__).parent / "runs"
YARDSTICK = peers.optuna_default
#: The share of default Optuna's seconds that the other peers get.
SHARE = 0.5


def plan():
    """Each peer, task and seed. The yardstick comes before the runs that it sets a time for."""
    for seed, names in ((0, MEDIUM), (0, LARGE), (1, MEDIUM)):
        yield from ((YARDSTICK, name, seed) for name in names)
        for name in names:
            yield peers.optuna_expert, name, seed
            if peers.flaml_learner(TASKS[name]()):
                yield peers.flaml_automl, name, seed
            if name in LARGE:
                yield peers.halving, name, seed


def make(method, name, seed, most_seconds=None):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        task = TASKS[name]()
        # The first fit in a process pays for imports, which are no method's fault.
        Meter(task, seed).score({}, 0)
        meter = Meter(task, seed, most_seconds)
        method(meter)
        return {"task": name, "seed": seed} | meter.result()


def main():
    parser = argparse.ArgumentParser("python -m held_out.record_peers", description=__doc__)
    parser.add_argument("--folder", type=Path, default=STORED, help="where the runs are kept")
    folder = parser.parse_args().folder
    for method, name, seed in plan():
        if (name, seed) in run.read(folder, method.__name__):
            continue
        most_seconds = None
        if method is not YARDSTICK:
            most_seconds = SHARE * run.read(folder, YARDSTICK.__name__)[name, seed]["seconds"]
        result = make(method, name, seed, most_seconds)
        run.keep(folder, method.__name__, result)
        print(method.__name__, name, seed, f"{result['seconds']:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
