"""Make the runs that a folder lacks, on one core. It can be stopped and continued."""

import sys
import time
import warnings
from pathlib import Path

from headline import run
from threadpoolctl import threadpool_limits

from held_out import ours, peers
from held_out.meter import Meter
from held_out.tasks import DEVELOPMENT, LARGE, SET_ASIDE, TASKS

STORED = Path(__file__).parent / "runs"
YARDSTICK = peers.optuna_default
#: The share of default Optuna's seconds that the other methods get: on the set-aside tasks, on the
#: development and the large ones, and in an ablation.
SHARE, SHORT_SHARE, ABLATION_SHARE = 0.5, 0.2, 0.1
#: The tasks and the seed of each round of runs.
ROUNDS = ((SET_ASIDE, 0), (SET_ASIDE, 1), (LARGE, 0), (DEVELOPMENT, 0), (DEVELOPMENT, 1))


def of_peers():
    """Each method, task, seed and share. The yardstick comes first, as it sets the others' time."""
    for names, seed in ROUNDS:
        share = SHARE if names is SET_ASIDE else SHORT_SHARE
        for name in names:
            yield YARDSTICK, name, seed, None
            yield peers.optuna_expert, name, seed, share
            if peers.flaml_learner(TASKS[name]()):
                yield peers.flaml_automl, name, seed, share
            if name in LARGE:
                yield peers.halving, name, seed, share


def of_foldwise():
    for names, seed in ROUNDS:
        share = SHARE if names is SET_ASIDE else SHORT_SHARE
        yield from ((ours.DEFAULT, name, seed, share) for name in names)


def of_ablations():
    for method, names in ours.ABLATIONS.items():
        yield from ((method, name, 0, ABLATION_SHARE) for name in names)


PLANS = {"peers": of_peers, "foldwise": of_foldwise, "ablations": of_ablations}


def slowness(task, yardstick):
    """How much longer some of the yardstick's fits take here and now than they did in its run."""
    meter, before = Meter(task, yardstick["seed"]), time.process_time()
    for params, _, _ in yardstick["timed_fits"]:
        # JSON has turned the tuples into lists.
        meter.score({k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}, 0)
    return (time.process_time() - before) / sum(fit[1] for fit in yardstick["timed_fits"])


def make(method, name, seed, share, yardstick):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        task = TASKS[name]()
        # The first fit in a process pays for imports, which are no method's fault.
        Meter(task, seed).score({}, 0)
        result, most_seconds = {"task": name, "seed": seed}, None
        if yardstick:
            result["share"] = share
            result["slowness"] = round(slowness(task, yardstick), 3)
            most_seconds = share * yardstick["seconds"] * result["slowness"]
        meter = Meter(task, seed, most_seconds)
        method(meter)
        return result | meter.result()


def record(folder, plan, tasks):
    for method, name, seed, share in plan:
        yardstick = run.read(folder, YARDSTICK.__name__).get((name, seed))
        is_due = name in tasks and (name, seed) not in run.read(folder, method.__name__)
        if is_due and (yardstick or method is YARDSTICK):
            result = make(method, name, seed, share, yardstick)
            run.keep(folder, method.__name__, result)
            print(method.__name__, name, seed, f"{result['seconds']:.0f} s", file=sys.stderr)
