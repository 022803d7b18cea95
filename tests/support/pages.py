"""Run the examples of the README and the manual, and put their output and pictures into the pages.

A page's `python` blocks run as one script. A `text` block right after one is its output, and so is
one right after a `sh` block of foldwise commands. Give the names of pages to redo only those.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
_BLOCK = re.compile(
    r"```(?P<kind>python|sh(?=\nfoldwise [^`]*```\n\n```text))\n(?P<code>.*?)```\n"
    r"(?:\n```text\n(?P<output>.*?)```\n)?",
    re.DOTALL,
)
PAGES = {
    page.name: page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if _BLOCK.search(page.read_text(encoding="utf-8"))
}


def blocks_of(page):
    return list(_BLOCK.finditer(page.read_text(encoding="utf-8")))


def _as_python(block):
    if block["kind"] == "python":
        return block["code"]
    return f"import foldwise.cli\nassert foldwise.cli.main({block['code'].split()[1:]}) == 0\n"


def printed_by(code, folder, variables):
    """Run code in this process, as a notebook's cell is run."""
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return printed.getvalue()


def outputs_of(page, folder):
    """What each block prints."""
    variables = {"__name__": "__main__"}
    with mock.patch.dict(os.environ, MLFLOW_DISABLE_TELEMETRY="true"):
        return [printed_by(_as_python(block), folder, variables) for block in blocks_of(page)]


def _photograph(report):
    """The first screen of a report, as Chromium shows it."""
    options = ["--headless", "--hide-scrollbars", "--disable-background-networking"]
    options += [f"--user-data-dir={report.parent}", "--window-size=1240,1420"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--no-sandbox")
    options.append(f"--screenshot={report.with_suffix('.png')}")
    subprocess.run(["chromium", *options, report.as_uri()], check=True, capture_output=True)


def refresh(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for block, output in reversed(
            list(zip(blocks_of(page), outputs_of(page, folder), strict=True))
        ):
            if block["output"] is not None:
                lines = "".join(f"{line.rstrip()}\n" for line in output.strip("\n").splitlines())
                text = text[: block.start("output")] + lines + text[block.end("output") :]
        for image in re.findall(r"images/([\w-]+\.png)", text):
            if (report := (folder / image).with_suffix(".html")).exists():
                _photograph(report)
            if (folder / image).exists():
                shutil.copy(folder / image, IMAGES)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if names := sys.argv[1:]:
        for page_name in names:
            refresh(PAGES[page_name])
    else:
        # What one page has imported would otherwise show among the versions on the next.
        for page_name in PAGES:
            subprocess.run([sys.executable, __file__, page_name], check=True)
        subprocess.run([sys.executable, ROOT / "examples" / "levels.py"], cwd=IMAGES, check=True)
