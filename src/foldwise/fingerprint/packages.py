"""Tell the user's own modules from those that come with Python or an installed package."""

import functools
import importlib.metadata
import json
import site
import sys
import sysconfig
from pathlib import Path


@functools.cache
def _site_folders() -> tuple[str, ...]:
    return (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib"))


def _top_level_names(distribution: importlib.metadata.Distribution) -> set[str]:
    record = distribution.read_text("RECORD") or ""
    return {line.partition("/")[0].partition(".")[0] for line in record.splitlines()}


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """Return the top-level modules installed in a folder, as by `pip install --target`."""
    distributions = importlib.metadata.distributions(path=[str(folder)])
    return {name for distribution in distributions for name in _top_level_names(distribution)}


def is_installed_file(top: str, file: str) -> bool:
    """Return whether a file of the top-level module `top` was put there by an installer."""
    if file.startswith(_site_folders()):
        return True
    path = Path(file)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return True
    folders = [p.parent for p in (path, *path.parents) if p.name.partition(".")[0] == top]
    return any(top in _installed_in(folder) for folder in folders)


def installed(module: str) -> bool:
    """Return whether a module comes with Python or an installed package, and is not the user's."""
    top = module.partition(".")[0]
    if top == "__main__":
        return False
    # Some modules import more, or warn, when asked for an attribute that they lack.
    variables = getattr(sys.modules.get(module), "__dict__", {})
    file = variables.get("__file__") or next(iter(variables.get("__path__", [])), "")
    return top == "foldwise" or _installed(top, str(file))


@functools.cache
def _installed(top: str, file: str) -> bool:
    # A user's module may have the name of one in the standard library, such as `profile`.
    if top in sys.stdlib_module_names and (not file or file.startswith(sys.base_prefix)):
        return True
    return bool(file) and is_installed_file(top, file)


@functools.cache
def installed_from_folders() -> set[str]:
    """Return the packages that were installed from a local folder, as by `pip install .`."""
    names: set[str] = set()
    for distribution in importlib.metadata.distributions():
        if "dir_info" in json.loads(distribution.read_text("direct_url.json") or "{}"):
            names |= _top_level_names(distribution)
    return names - {"foldwise"}
