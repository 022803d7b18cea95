"""Draw a small search of XGBoost as candidates by folds by levels, from its events."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from xgboost import XGBClassifier

import foldwise as fw

events = []
search = fw.SearchCV(
    XGBClassifier(n_jobs=1),
    scoring="neg_log_loss",
    n_iter=8,
    cv=4,
    baseline=False,
    callbacks=[events.append],
    random_state=0,
).fit(*load_breast_cancer(return_X_y=True))

sizes = {e.candidate: e.levels.values for e in events if isinstance(e, fw.events.Proposed)}
fits = [event for event in events if isinstance(event, fw.events.Scored)]
complete = {event.candidate for event in events if isinstance(event, fw.events.Finished)}
(winner,) = (event for event in events if isinstance(event, fw.events.Chosen))

n_levels = max(map(len, sizes.values()))
losses = np.full((search.n_splits_, len(sizes), n_levels), np.nan)
for fit in fits:
    for score in fit.scores:
        level = sizes[fit.candidate].index(score.level)
        losses[fit.fold, fit.candidate, level] = -score.metrics["neg_log_loss"]

figure, axes = pyplot.subplots(1, len(losses), figsize=(10, 3.6), sharey=True, layout="constrained")
low, high = np.nanquantile(losses, [0, 0.9])
for fold, ax in enumerate(axes):
    mesh = ax.pcolormesh(losses[fold], cmap="viridis_r", vmin=low, vmax=high, ec="white", lw=0.6)
    ax.plot(sizes[winner.candidate].index(winner.level) + 0.5, winner.candidate + 0.5, "k*", ms=9)
    ticks = np.arange(0, n_levels, 5)
    ax.set_xticks(ticks + 0.5, [sizes[0][i] for i in ticks])
    ax.set(title=f"fold {fold}", xlabel="level: trees", facecolor="0.93")
labels = [f"{i}: {'complete' if i in complete else 'dropped'}" for i in sizes]
axes[0].set_yticks(np.arange(len(sizes)) + 0.5, labels)
axes[0].set(ylabel="candidate", ylim=(len(sizes), 0))
figure.colorbar(mesh, ax=axes, label="log loss", extend="max", pad=0.01)
figure.savefig("levels.png", dpi=100)
print("Wrote levels.png")
