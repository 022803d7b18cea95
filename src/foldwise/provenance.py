"""What a search ran on, as plain data for a later reader.

Models and functions are given by name alone, since their settings may hold passwords or keys.
"""

import platform
import sys
from typing import Any

from foldwise.fingerprint.packages import installed


def versions() -> dict[str, str]:
    """Of Python, and of each installed package that has been imported and states one."""
    found = {"python": platform.python_version()}
    packages = {name for name in list(sys.modules) if "." not in name and not name.startswith("_")}
    for name in sorted(packages - sys.stdlib_module_names):
        version = getattr(sys.modules.get(name), "__dict__", {}).get("__version__")
        if isinstance(version, str) and installed(name):
            found[name] = version
    return found


def name_of(value: Any) -> str:
    """The name of a function, or of an object's class, with the steps of a pipeline."""
    if isinstance(steps := getattr(value, "steps", None), list) and hasattr(value, "named_steps"):
        return f"{type(value).__name__}({', '.join(name_of(step) for _, step in steps)})"
    if isinstance(value, str):
        return value
    return str(getattr(value, "__name__", type(value).__name__))
