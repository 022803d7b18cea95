"""Run the examples of the README and the manual, and put their output and pictures into the pages.

A page's `python` blocks run as one script. A `text` block right after one is its output, and so is
one right after a `sh` block of foldwise commands. Give the names of pages to redo only those.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
IMAGES = ROOT / "docs" / "images"
_BLOCK = re.compile(
    r"```(?P<kind>python|sh(?=\nfoldwise [^`]*```\n\n```text))\n(?P<code>.*?)```\n"
    r"(?:\n```text\n(?P<output>.*?)```\n)?",
    re.DOTALL,
)
_END_OF_BLOCK = "\f"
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


def outputs_of(page, folder):
    """What each block prints."""
    script = "".join(f"{_as_python(b)}print(end={_END_OF_BLOCK!r})\n" for b in blocks_of(page))
    env = os.environ | {"OMP_NUM_THREADS": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
    # As in a notebook, the processes that Dask starts then have no script to import again.
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "FoldwiseWarning" not in done.stderr, done.stderr
    return done.stdout.split(_END_OF_BLOCK)[:-1]


def _photograph(report):
    """The first screen of a report, as Chromium shows it."""
    options = ["--headless", "--hide-scrollbars", "--disable-background-networking"]
    options += [f"--user-data-dir={report.parent}", "--window-size=1240,1180"]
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
    for page_name in sys.argv[1:] or PAGES:
        refresh(PAGES[page_name])
    if not sys.argv[1:]:
        subprocess.run([sys.executable, ROOT / "examples" / "levels.py"], cwd=IMAGES, check=True)
