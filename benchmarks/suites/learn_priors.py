"""Learn the priors from the recorded fits, and write them into the package."""

import json

from benchmarks.priors import learn
from benchmarks.priors.families import FAMILIES


def main(families=tuple(FAMILIES)):
    for name in families:
        tables = {ceiling: list(learn.tables(name, ceiling)) for ceiling in learn.ceilings(name)}
        text = json.dumps(learn.as_data(name, tables), separators=(",", ":"))
        (learn.DATA / f"{name}.json").write_text(text + "\n")
