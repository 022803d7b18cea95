"""Scale foldwise's seconds to the machine of the peers' runs: `python -m headline.scale FOLDER`.

Call it on the machine that has just made foldwise's runs. It repeats Optuna's first stored run on
each task, and divides by how much longer that takes here. A run is scaled only once.
"""

import functools
import sys
from pathlib import Path

from headline import run
from headline.peers import PEERS
from headline.regret import YARDSTICK


@functools.cache
def slowness(task):
    stored = run.read(run.STORED, YARDSTICK)[task, 0]
    return round(run.make(PEERS[YARDSTICK], task, 0)["seconds"] / stored["seconds"], 3)


def scaled(result):
    if "slowness" in result:
        return result
    factor = slowness(result["task"])
    curve = [[fits, round(seconds / factor, 3), score] for fits, seconds, score in result["curve"]]
    seconds = round(result["seconds"] / factor, 3)
    return result | {"slowness": factor, "seconds": seconds, "curve": curve}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for path in folder.glob("foldwise*.jsonl"):
        results = [scaled(result) for result in run.read(folder, path.stem).values()]
        path.unlink()
        for result in results:
            run.keep(folder, path.stem, result)
