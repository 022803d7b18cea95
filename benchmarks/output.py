"""The tables and plots of a comparison."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.measures import COSTS, mean_with_interval
from foldwise.report import canvas

OURS = "foldwise"
OUT = Path(__file__).parent / "out"
SHOWN_COSTS = (0.02, 0.05, 0.1, 0.2, 0.5, 1)
_COLOURS = canvas.BLACK, canvas.BLUE, canvas.GREEN, canvas.ORANGE, canvas.PURPLE, canvas.RED
_DASHES = "-", "-", "--", ":", "-.", "--"


def print_table(title, header, rows):
    if rows := list(rows):
        print(f"\n{title}\n")
        for cells in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(str, cells)), "|")


def signed(value, decimals=2):
    text = f"{value:+.{decimals}f}".replace("-", "\N{MINUS SIGN}")
    return text if np.isfinite(value) else "none"


def signed_interval(values, decimals=2):
    return "{} ({} to {})".format(*(signed(v, decimals) for v in values)) if values else "none"


def as_times(values):
    return "{} ({} to {})".format(*(f"{value:.1f}" if value else "never" for value in values))


def print_comparison(
    title, comparison, groups, names, decimals=2, costs=SHOWN_COSTS, medians=False
):
    """Print each method's mean loss by cost, and the speed-up of foldwise over it.

    `groups` has the tasks under each heading, and `names` has each method's name.
    """

    def cell(losses):
        median = f" ({signed(np.median(losses), decimals)})" if medians else ""
        return signed(losses.mean(), decimals) + median

    def rows():
        for group, tasks in groups.items():
            for method, name in names.items():
                if keys := comparison.keys(tasks, method, OURS):
                    last = comparison.last_cost(method, keys)
                    curves = comparison.curves(method, keys)
                    cells = [cell(curves[:, COSTS.searchsorted(c)]) for c in costs if c <= last]
                    cells += [""] * (len(costs) - len(cells))
                    if method == OURS:
                        yield group, name, len(keys), *cells, ""
                    else:
                        speed_up = as_times(comparison.speed_up(OURS, method, keys))
                        yield "", name, len(keys), *cells, speed_up

    header = ["Tasks", "Method", "Runs", *(f"At {cost}" for cost in costs), "Our speed-up"]
    print_table(title, header, rows())


def print_leads(title, comparison, groups, names, costs):
    """Print foldwise's mean loss at each of some named costs, and its lead over each method."""

    def rows():
        for group, tasks in groups.items():
            for method, name in names.items():
                if keys := comparison.keys(tasks, method, OURS):
                    curves = comparison.curves(method, keys)
                    losses = [curves[:, COSTS.searchsorted(cost)] for cost in costs.values()]
                    if method == OURS:
                        cells = [signed_interval(mean_with_interval(v, keys), 3) for v in losses]
                        yield group, name, len(keys), *cells, ""
                        continue
                    leads = (comparison.lead(OURS, method, keys, cost) for cost in costs.values())
                    pairs = zip(losses, leads, strict=True)
                    cells = [f"{v.mean():.3f}; {signed_interval(lead, 3)}" for v, lead in pairs]
                    yield (
                        "",
                        name,
                        len(keys),
                        *cells,
                        as_times(comparison.speed_up(OURS, method, keys, of=method)),
                    )

    print_table(title, ["Tasks", "Method", "Runs", *costs, "Our speed-up"], rows())


def plot(panels, names, label, limits, file):
    """Draw mean loss against cost. `panels` has a comparison and its tasks under each title."""
    panels = {title: each for title, each in panels.items() if each[0].keys(each[1], OURS)}
    figure = Figure((9, 6.4), layout="constrained")
    axes = figure.subplots(2, (len(panels) + 1) // 2).ravel()
    for ax, (title, (comparison, tasks)) in zip(axes, panels.items(), strict=False):
        for method, colour, dashes in zip(names, _COLOURS, _DASHES, strict=False):
            if keys := comparison.keys(tasks, method):
                shown = comparison.last_cost(method, keys) >= COSTS
                mean = comparison.curves(method, keys).mean(axis=0)[shown]
                width = 2.4 if method == OURS else 1.4
                ax.plot(COSTS[shown], mean, dashes, c=colour, lw=width, label=names[method])
        ax.set(xscale="log", xlim=(0.005, 1), ylim=limits, title=title)
        ax.set_xticks(ticks := [0.01, 0.05, 0.2, 1], map(str, ticks))
        ax.axhline(0, c=canvas.BLACK, lw=0.6)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    figure.supxlabel("cost, as a share of 100 Optuna trials", size="medium")
    figure.supylabel(label, size="medium")
    lines = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    for ax in axes[len(panels) :]:
        ax.set_axis_off()
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / file, dpi=100)
    print(f"\nThe plot is {OUT / file}")
