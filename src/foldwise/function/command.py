"""`Command`: any program as an objective."""

import collections
import contextlib
import os
import re
import string
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from foldwise import checks, system
from foldwise.backends import janitor
from foldwise.function.trial import Trial, last_value
from foldwise.space import Space

OUTPUT_FILE = "output.txt"
#: The placeholders that need no param of that name.
_OF_TRIAL = "dir", "previous_dir", "fold"
_POLL_SECONDS = 0.01
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
#: A group such as (\S+) also takes the punctuation that follows a number.
_PUNCTUATION = ".,;:|)]}'\""
#: An error quotes this many of the last lines of output.
_LAST_LINES = 20


class Command:
    r"""An objective that runs a program, and reads its scores from what it prints.

    Each match of `pattern` is a report, and the last is the score. All output goes to `output.txt`
    in the run's folder. When the run ends for any reason, so do all processes that it started.

    Parameters
    ----------
    arguments
        The program and its arguments, which no shell reads. "{rate}" or "{rate:.3g}" stands for a
        param, "{dir}" for the run's folder, "{previous_dir}" for that of an attempt that was cut
        off, and "{fold}" for its fold. Write a brace as "{{".
    pattern
        A regular expression for a line of stdout or stderr, whose one group is the number. A
        second group may give the step, if it is named so: `(?P<step>...)`.
    cwd
        The folder to run it in. None is the present one.

    Examples
    --------
    >>> command = Command(["python", "train.py", "--lr", "{rate}"], pattern=r"val_loss=(\S+)")
    """

    def __init__(
        self,
        arguments: Sequence[str | os.PathLike[str]],
        pattern: str | re.Pattern[str],
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        is_list = isinstance(arguments, list | tuple) and len(arguments) > 0
        if not (is_list and all(isinstance(each, str | os.PathLike) for each in arguments)):
            raise ValueError(
                'arguments must be a list of strings, such as ["python", "train.py", "{rate}"].'
            )
        # A path is never a template, whatever braces it has.
        self.arguments = [
            each if isinstance(each, str) else re.sub("[{}]", r"\g<0>\g<0>", os.fspath(each))
            for each in arguments
        ]
        self._names = list(map(_names_in, self.arguments))
        try:
            self.pattern = re.compile(pattern)
        except (re.error, TypeError) as error:
            raise ValueError(f"pattern must be a regular expression: {error}.") from None
        if self.pattern.groups != 1 + ("step" in self.pattern.groupindex):
            raise ValueError(
                r'pattern must have one group around the number, as in r"loss=(\S+)"; '
                f"got {self.pattern.pattern!r}."
            )
        if cwd is not None and not os.path.isdir(cwd):
            raise ValueError(f"cwd must be a folder; got {cwd!r}.")
        self.cwd = None if cwd is None else os.fspath(cwd)

    @property
    def fingerprint(self) -> Any:
        """What tells this command from another in a store. The files that it names count too."""
        return self.arguments, self.pattern.pattern, self.pattern.flags, self.cwd

    def check(self, space: Space) -> None:
        """Refuse a placeholder that is no param, and a param that the program would never get."""
        used = {name for names in self._names for name in names}
        for name in sorted(used - {*space.names, *_OF_TRIAL}):
            raise ValueError(
                f"The command has {{{name}}}, which is no param. "
                f"{checks.suggest(name, space.names)} For a brace itself, write it twice."
            )
        for names in (set(names) for names in self._names if len(set(names)) > 1):
            for name in sorted(names & {*space.names}):
                if any(name not in family or family[name].when for family in space.families):
                    raise ValueError(
                        f"The param {name!r} can be inactive, and its argument is then left out. "
                        "Give it an argument that has no other placeholder."
                    )
        if any("previous_dir" in names and len(set(names)) > 1 for names in self._names):
            raise ValueError(
                "The argument with {previous_dir} is left out when there is no such folder. Give "
                "it no other placeholder."
            )
        for i, dimension in enumerate(space.dimensions):
            is_searched = dimension.name is not None and dimension.parameter.size != 1
            if is_searched and dimension.name not in used and i not in space.parents:
                raise ValueError(
                    f"The command never uses the param {dimension.name!r}. Add "
                    f'"{{{dimension.name}}}" to its arguments, or take it out of the space.'
                )

    def __call__(self, params: Mapping[str, Any], fold: int = 0, *, trial: Trial) -> float:
        values: dict[str, Any] = {"dir": trial.dir, "fold": fold}
        if any("previous_dir" in names for names in self._names) and trial.previous_dir:
            values["previous_dir"] = trial.previous_dir
        arguments = self._filled(values | dict(params))
        # A program that goes on from its last checkpoint may have nothing left to print.
        path, score = trial.dir / OUTPUT_FILE, last_value(trial)
        last_lines: collections.deque[str] = collections.deque(maxlen=_LAST_LINES)
        with _running(arguments, self.cwd, path) as process:
            for line in _lines(path, process):
                last_lines.append(line)
                for score, step in self._reports_in(line):
                    trial.report(score, step)
        if process.returncode:
            tail = "".join(last_lines)
            raise subprocess.CalledProcessError(process.returncode, arguments, stderr=tail)
        if score is None:
            raise ValueError(
                f"The command printed no number that matches {self.pattern.pattern!r}; see {path}."
            )
        return score

    def _reports_in(self, line: str) -> Iterator[tuple[float, float | None]]:
        place_of_step = self.pattern.groupindex.get("step")
        for match in self.pattern.finditer(_COLOUR.sub("", line)):
            step = _as_number(match[place_of_step]) if place_of_step else None
            # A log line may match without holding a number, as a table's heading does.
            if (value := _as_number(match[2 if place_of_step == 1 else 1])) is not None:
                yield value, int(step) if step is not None and step.is_integer() else step

    def _filled(self, values: Mapping[str, Any]) -> list[str]:
        """Return the arguments. One that names an inactive param is left out, with its flag."""
        filled: list[str] = []
        follows_flag = False
        for argument, names in zip(self.arguments, self._names, strict=True):
            if all(name in values for name in names):
                filled.append(
                    "".join(
                        text + ("" if name is None else format(values[name], style or ""))
                        for text, name, style, _ in string.Formatter().parse(argument)
                    )
                )
            elif follows_flag and argument.startswith("{"):
                filled.pop()
            follows_flag = bool(_FLAG.fullmatch(argument))
        return filled


def _names_in(argument: str) -> list[str]:
    try:
        return [name for _, name, _, _ in string.Formatter().parse(argument) if name is not None]
    except ValueError:
        raise ValueError(
            "One of the command's arguments has a brace with no partner. Write it twice."
        ) from None


def _as_number(text: str | None) -> float | None:
    try:
        return float((text or "").rstrip(_PUNCTUATION))
    except ValueError:
        return None


@contextlib.contextmanager
def _running(arguments: list[str], cwd: str | None, path: Path) -> Iterator[subprocess.Popen]:
    """Start a program, and at the end kill all that is left of it."""
    # Every process that the run starts inherits this variable, by which it is found and ended.
    mark = f"FOLDWISE_COMMAND_{uuid.uuid4().hex.upper()}"
    # A Python program would otherwise hold its lines back until it is too late to prune it.
    env = os.environ | {mark: "1", "PYTHONUNBUFFERED": "1"}
    # The janitor ends the program if this process is killed.
    process, guard = None, janitor.start(mark)
    try:
        # A file is used in place of a pipe, which a leftover process could keep open for ever.
        with path.open("wb") as output:
            process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=cwd, env=env
            )
        yield process
    finally:
        if process is not None and process.poll() is None:
            system.kill_group(process.pid)
            process.wait()
        # Ctrl-C may have come inside `Popen`. The second search finds a child that was started
        # during the first.
        for _ in range(2):
            system.kill_marked(mark)
        with guard:
            guard.kill()


def _lines(path: Path, process: subprocess.Popen) -> Iterator[str]:
    """Yield each whole line as a process writes it, and at its end whatever is left."""
    with path.open(encoding="utf-8", errors="replace") as output:
        unfinished, has_ended = "", False
        while not has_ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            has_ended = process.returncode is not None
            *lines, unfinished = (unfinished + output.read()).split("\n")
            yield from (line + "\n" for line in lines)
        yield unfinished
