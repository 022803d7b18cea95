"""Fill the HTML templates. Jinja escapes every value that goes into them."""

from typing import Any

import jinja2
import pandas as pd

from foldwise.analysis.summary import Summary
from foldwise.space import values as plain

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("foldwise.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float) and (value != value or name == "mean"):
        return "" if value != value else f"{value:.6g}"
    return plain.label(value)


def render(template: str, summary: Summary, leaders: pd.DataFrame, **more: Any) -> str:
    columns = ["candidate", "mean", "std_err"]
    columns += [name for name in leaders.columns if name.startswith("param_")]
    columns = [name for name in columns if leaders[name].notna().any()]
    cells = [[_cell(name, value) for value in leaders[name].tolist()] for name in columns]
    return _TEMPLATES.get_template(template).render(
        summary=summary,
        columns=[name.removeprefix("param_") for name in columns],
        rows=list(zip(*cells, strict=True)),
        **more,
    )


def fragment(summary: Summary, leaders: pd.DataFrame) -> str:
    """The summary as a notebook shows it."""
    return render("summary.html", summary, leaders)
