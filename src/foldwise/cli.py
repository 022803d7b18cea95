"""The command line: `foldwise show` and `foldwise report`."""

import argparse
import datetime
import json
import math
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from foldwise import checks
from foldwise.analysis.origin import describe_origin
from foldwise.errors import SearchError
from foldwise.loading import load, load_all
from foldwise.results import Results
from foldwise.space import values as plain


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
    show.add_argument("--top", type=int, default=5, help="how many leaders (default: 5)")
    show.add_argument("--json", action="store_true", help="print a JSON list of the searches")
    report.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        if given.command == "report":
            results = load(given.store, given.name, id=given.id)
            print(f"Wrote {results.report(given.output)}")
        else:
            top = checks.whole("--top", given.top)
            searches = load_all(given.store, given.name, given.id)
            if given.json:
                print(json.dumps([_data(results, top) for results in searches], indent=2))
            else:
                print("\n\n".join(_text(results, top) for results in searches))
    except (SearchError, ValueError, OSError) as error:
        print(f"foldwise: {error}", file=sys.stderr)
        return 1
    return 0


def _leaders(results: Results, top: int) -> list[dict[str, Any]]:
    table = results.top(top)[["candidate", "mean", "std_err"]]
    return [
        row | {"params": results.rows[row["candidate"]].params} for row in table.to_dict("records")
    ]


def _text(results: Results, top: int) -> str:
    lines = [*describe_origin(results.record), repr(results)]
    # The summary of several objectives has listed the front.
    leaders = [] if results.snapshot.goal.other_objectives else _leaders(results, top)
    lines += ["Leaders:"] * bool(leaders)
    for row in leaders:
        error = "" if math.isnan(row["std_err"]) else f" ± {row['std_err']:.2g}"
        lines.append(
            f"{row['candidate']:>6}  {row['mean']:.6g}{error}  {plain.show(row['params'])}"
        )
    # A store may come from anyone, and its text must not drive the terminal.
    return "".join(c if c.isprintable() or c == "\n" else " " for c in "\n".join(lines))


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


def _data(results: Results, top: int) -> Any:
    goal = results.snapshot.goal
    return _json(
        {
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
    )


def _json(value: Any) -> Any:
    """JSON has no NaN or infinity, and only text for keys."""
    if isinstance(value, dict):
        return {str(key): _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_json, value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
