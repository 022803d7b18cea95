"""Make the runs that a folder lacks, then print its tables and draw its plot."""

import argparse
from pathlib import Path

from headline import run

from held_out import record, tables
from held_out.losses import Losses
from held_out.tasks import TASKS

OUT = Path(__file__).parent.parent / "out"


def main():
    parser = argparse.ArgumentParser("python -m held_out", description=__doc__)
    parser.add_argument("--folder", type=Path, default=record.STORED, help="where runs are kept")
    parser.add_argument(
        "--make", nargs="*", choices=record.PLANS, default=[], help="the kinds of run to make"
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, metavar="TASK")
    given = parser.parse_args()
    for kind in given.make:
        record.record(given.folder, record.PLANS[kind](), given.tasks)

    labels = (path.stem for path in given.folder.glob("*.jsonl"))
    losses = Losses({label: run.read(given.folder, label) for label in labels})
    tables.show(losses)
    OUT.mkdir(exist_ok=True)
    tables.plot(losses, OUT / "held_out.png")
    print(f"\nThe plot is {OUT / 'held_out.png'}")


if __name__ == "__main__":
    main()
