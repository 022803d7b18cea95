"""Check the path of a report or an animation before the work, and write it atomically."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from foldwise import system
from foldwise.report import Destination


def destination(path: Destination) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must be the path of the file to write; got {path!r}.")
    target = Path(path).expanduser()
    if (target.exists() and not target.is_file()) or not target.parent.is_dir():
        raise ValueError(f"Cannot write {target}. Give the path of a file in a folder that exists.")
    if target.is_file():
        with target.open("rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                raise ValueError(f"{target} is a database, and would be lost. Give another path.")
    return target


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path that then replaces the target. An error leaves the target intact."""
    target = target.resolve()
    # The draft lies right beside the target, to get the same permissions as any new file there.
    draft = target.with_name(f".foldwise-{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        system.replace_file(draft, target)
    finally:
        draft.unlink(missing_ok=True)
