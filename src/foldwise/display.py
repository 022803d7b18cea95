"""Show a search as it runs: a bar with the best score so far, or a line per candidate."""

import math
import sys

from tqdm.auto import tqdm

from foldwise.history import Candidate
from foldwise.space import values as plain
from foldwise.tuner import Engine


class Display:
    """`verbose`: 0 is silent, 1 a bar, 2 a line per candidate, None a bar if interactive."""

    def __init__(self, engine: Engine, verbose: int | None) -> None:
        if verbose is None:
            verbose = int("ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty()))
        self._engine, self._bar = engine, None
        self._by_candidate = engine.options.n_iter is not None
        if verbose == 1:
            total = engine.options.n_iter or engine.most_fits
            self._bar = tqdm(
                total=None if total == math.inf else total,
                initial=self._done(),
                unit="candidate" if self._by_candidate else "fit",
            )
        elif verbose >= 2:
            engine.on_candidate = self._print

    def _done(self) -> int:
        history, progress = self._engine.history, self._engine.progress
        if not self._by_candidate:
            return history.n_told - progress.fits_before
        open_ = sum(history.candidates[id].origin == "proposed" for id in history.pending)
        return max(progress.iteration - progress.iterations_before - open_, 0)

    def update(self) -> None:
        if self._bar is not None:
            if (results := self._engine.results).has_winner:
                self._bar.set_postfix_str(f"best {results.best_score:.6g}", refresh=False)
            self._bar.update(self._done() - self._bar.n)

    def _print(self, candidate: Candidate) -> None:
        history = self._engine.history
        outcomes = [candidate.outcome(fit) for fit in candidate.fits.values() if fit.arrival]
        if candidate.status == "failed":
            result = next(outcome.error for outcome in outcomes if outcome.error).partition("\n")[0]
        else:
            score = history.sign * float(history.estimates(candidate.id))
            result = f"{history.metric} {'about ' * (candidate.status == 'dropped')}{score:.6g}"
            result += f" ({len(outcomes)}/{history.n_folds} folds)" * (history.n_folds > 1)
        best = " *" if history.leader and history.leader.host == candidate.id else ""
        notes = {name: note for name, note in candidate.notes.items() if note is not None}
        parts = [
            result + best,
            plain.show(history.space.params(candidate.point)),
            plain.show(notes),
        ]
        print(f"{candidate.iteration:>4} {candidate.status:<8}", " | ".join(filter(None, parts)))

    def close(self) -> None:
        self.update()
        if self._bar is not None:
            self._bar.close()
