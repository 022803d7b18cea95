"""The command line: `foldwise show` and `foldwise report`."""

import argparse
import datetime
import json
import math
import statistics
import sys
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from foldwise import checks
from foldwise.analysis.fronts import leaders_of
from foldwise.analysis.provenance import describe_origin
from foldwise.errors import SearchError
from foldwise.loading import has_search, load, load_all
from foldwise.results import Results
from foldwise.text import print_line, printable

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
#: `--watch` shares the CPU with the search, so it sleeps this many times as long as it works.
_SLEEP_RATIO = 10


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "foldwise", description="Read the searches in a store, even while they run."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    show = commands.add_parser("show", help="print each search's progress and leaders")
    report = commands.add_parser("report", help="write one search as an HTML file")
    for command, default in ((show, "all"), (report, "the one run last")):
        command.add_argument("store", help="the SQLite file given as store=")
        command.add_argument("--id", type=int, help="the id of a search, as show lists it")
        command.add_argument("--name", help=f"the name of a search (default: {default})")
        command.add_argument(
            "--watch",
            action="store_true",
            help="follow the search that was run last, until it ends",
        )
        command.add_argument(
            "--every", type=float, default=2, metavar="SECONDS", help="for --watch (default: 2)"
        )
    show.add_argument("--top", type=int, default=5, help="how many leaders (default: 5)")
    show.add_argument("--json", action="store_true", help="print a JSON list of the searches")
    report.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        checks.number("--every", given.every, 0, 1e6, ends="(]")
        if given.command == "show":
            checks.whole("--top", given.top)
        if given.watch:
            _watch(given)
        elif given.command == "show":
            _output(given, load_all(given.store, given.name, given.id))
        else:
            _output(given, [load(given.store, given.name, id=given.id)])
    except (SearchError, ValueError, OSError) as error:
        print(f"foldwise: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _output(given: argparse.Namespace, searches: list[Results]) -> None:
    if given.command == "report":
        text = f"Wrote {searches[0].report(given.output)}"
    elif given.json:
        # With --watch, each update is one line of JSON.
        data = _json_safe([_data(results, given.top) for results in searches])
        text = json.dumps(data, indent=None if given.watch else 2)
    else:
        text = "\n\n".join(_text(results, given.top) for results in searches)
        if given.watch:
            text = _CLEAR_SCREEN + text if sys.stdout.isatty() else f"{text}\n"
    print_line(text)


def _watch(given: argparse.Namespace) -> None:
    """Show the latest search again whenever its log grows, until it ends."""
    if not has_search(given.store, given.name, given.id):
        named = "" if given.name is None else f" named {given.name!r}"
        print(f"Waiting for a search{named} in {given.store}. Ctrl-C stops.", file=sys.stderr)
    while not has_search(given.store, given.name, given.id):
        time.sleep(given.every)
    shown = None
    while True:
        start = time.monotonic()
        (results,) = load_all(given.store, given.name, given.id, limit=1)
        if (state := (results.id, len(results.record.view.log))) != shown:
            _output(given, [results])
            shown = state
        # An interrupted search may resume, as a job queue does after each job.
        if results.stop_reason not in (None, "interrupted"):
            return
        time.sleep(max(given.every, _SLEEP_RATIO * (time.monotonic() - start)))


def _text(results: Results, top: int) -> str:
    origin = [f"{heading}: {line}" for heading, line in describe_origin(results.record).items()]
    lines = [f"Search {results.id}", *map(printable, origin), repr(results)]
    leaders = leaders_of(results.snapshot, top)
    # With several objectives, the summary already lists the Pareto front.
    if leaders.rows and not results.snapshot.goal.other_objectives:
        table = [list(map(printable, row)) for row in (leaders.columns, *leaders.rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["Leaders:", *("  ".join(map(str.rjust, row, widths)) for row in table)]
    return "\n".join(lines)


def _leaders(results: Results, top: int) -> list[dict[str, Any]]:
    columns = ["candidate", "iteration", "mean", "std_err"]
    rows = results.table().loc[results.snapshot.leaders(top), columns].to_dict("records")
    return [row | {"params": results.rows[row["candidate"]].params} for row in rows]


def _front(results: Results) -> list[dict[str, Any]]:
    rows = {i: results.rows[i] for i in results.snapshot.front}
    return [
        {
            "candidate": i,
            "means": {name: statistics.fmean(row.scores(name)) for name in results.metrics},
            "params": row.params,
        }
        for i, row in rows.items()
    ]


def _data(results: Results, top: int) -> dict[str, Any]:
    goal = results.snapshot.goal
    return {
        "id": results.id,
        "provenance": results.provenance,
        "name": results.name,
        "strategy": results.record.strategy.text,
        "metric": results.metric,
        "direction": results.direction,
        "objectives": dict(goal.objectives) if goal.metric else {},
        "limits": list(map(str, goal.limits)),
        "n_folds": results.n_folds,
        "n_candidates": len(results),
        "n_fits": results.n_fits,
        "seconds": results.record.checkpoint.seconds,
        "statuses": Counter(row.status for row in results.rows),
        "stop_reason": results.stop_reason,
        "failures": results.failures(),
        "best_score": results.best_score if results.has_winner else None,
        "best_params": results.best_params if results.has_winner else None,
        "baseline_score": results.baseline_score,
        "blend_score": results.blend_score,
        "leaders": _leaders(results, top),
        "front": _front(results),
    }


def _json_safe(value: Any) -> Any:
    """Convert what JSON lacks: NaN, infinity, dates, and keys that are not strings."""
    if isinstance(value, dict):
        return {str(key): _json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json_safe, value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
