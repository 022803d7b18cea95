"""Run a benchmark. Its options are the parameters of its `main`."""

import argparse
import ast
import contextlib
import importlib
import inspect
import sys
import warnings
from pathlib import Path

import optuna
from threadpoolctl import threadpool_limits

from benchmarks.tuners import without

SUITES = {path.stem: path for path in sorted(Path(__file__).parent.glob("suites/[a-z]*.py"))}


def parser_for(name, suite):
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}", description=suite.__doc__)
    for option in inspect.signature(suite.main).parameters.values():
        flag, default = f"--{option.name}", option.default
        if isinstance(default, bool):
            parser.add_argument(flag, action="store_true")
        elif isinstance(default, tuple):
            kind = type(default[0]) if default else str
            parser.add_argument(flag, nargs="*", type=kind, default=default, help="%(default)s")
        else:
            parser.add_argument(flag, type=type(default), default=default, help="%(default)s")
    parser.add_argument(
        "--set", nargs="*", default=[], metavar="NAME=VALUE", help="other constants for foldwise"
    )
    return parser


def main(name="", *arguments):
    if name not in SUITES:
        for known, path in SUITES.items():
            # A suite is not imported here, since it may need a library that is not installed.
            print(f"{known:18}", ast.get_docstring(ast.parse(path.read_text())).splitlines()[0])
        return
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    options = vars(parser_for(name, suite).parse_args(arguments))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    uses_all_cores = getattr(suite, "USES_ALL_CORES", False)
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.nullcontext() if uses_all_cores else threadpool_limits(1),
        without.other_constants(options.pop("set")),
    ):
        suite.main(**options)


if __name__ == "__main__":
    main(*sys.argv[1:])
