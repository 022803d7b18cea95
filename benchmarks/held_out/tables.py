"""The tables and the plot of docs/benchmarks.md."""

import numpy as np
from headline.tables import as_times, print_table
from matplotlib.figure import Figure

from foldwise.report import canvas
from held_out.losses import COSTS, CROSS_VALIDATION, HELD_OUT, YARDSTICK
from held_out.ours import ABLATIONS
from held_out.tasks import BOOSTED, DEVELOPMENT, LARGE, SET_ASIDE, TASKS

OURS = "foldwise"
NAMES = {
    OURS: "foldwise",
    YARDSTICK: "Optuna",
    "optuna_expert": "Optuna, expert",
    "flaml_automl": "FLAML",
    "halving": "Halving",
}
GROUPS = {
    "Set aside, boosted": SET_ASIDE.keys() & BOOSTED,
    "Set aside, others": SET_ASIDE.keys() - BOOSTED,
    "Large": LARGE,
    "Development, boosted": DEVELOPMENT.keys() & BOOSTED,
    "Development, others": DEVELOPMENT.keys() - BOOSTED,
}
_SHOWN = (0.02, 0.05, 0.1, 0.2, 0.5)


def _percent(value):
    return f"{value:+.2f}".replace("-", "\N{MINUS SIGN}") if np.isfinite(value) else "none"


def _lead(values):
    return "{} ({} to {})".format(*map(_percent, values)) if values else "no answer"


def _within_run(cells, last_cost):
    return [cell if cost <= last_cost else "" for cell, cost in zip(cells, _SHOWN, strict=True)]


def _loss_rows(losses):
    for title, tasks in GROUPS.items():
        for method, name in NAMES.items():
            if keys := losses.keys(tasks, method):
                curves = losses.curves(method, keys)[:, COSTS.searchsorted(_SHOWN)]
                pairs = zip(curves.mean(axis=0), np.median(curves, axis=0), strict=True)
                cells = [f"{_percent(mean)} ({_percent(median)})" for mean, median in pairs]
                cells = _within_run(cells, losses.last_cost(method, keys))
                speed_up = as_times(losses.speed_up(method, keys))
                yield title if method == OURS else "", name, len(keys), *cells, speed_up


def _peer_rows(losses):
    for title, tasks in GROUPS.items():
        for peer in list(NAMES)[1:]:
            if keys := losses.keys(tasks, OURS, peer):
                cost = losses.last_cost(OURS, keys)
                speed_up = as_times(losses.speed_up_over(OURS, peer, keys))
                lead = _lead(losses.lead(OURS, peer, keys, cost))
                group = title if peer == YARDSTICK else ""
                yield group, NAMES[peer], len(keys), speed_up, cost, lead


def _task_rows(losses):
    for task in TASKS:
        if keys := losses.keys([task], OURS):
            seconds = np.mean([losses.runs[YARDSTICK][key]["seconds"] for key in keys])
            first = max(losses.first_answer(OURS, key) for key in keys)
            means = losses.curves(OURS, keys).mean(axis=0)[COSTS.searchsorted(_SHOWN)]
            speed_up = losses.speed_up(OURS, keys)[0]
            cells = (
                *_within_run(map(_percent, means), losses.last_cost(OURS, keys)),
                f"{speed_up:.0f}" if speed_up else "never",
            )
            yield task, len(keys), f"{seconds:.0f}", f"{first:.1%}", *cells


def _ablation_rows(losses):
    for method, tasks in ABLATIONS.items():
        label = method.__name__
        if keys := losses.keys(tasks, OURS, label):
            firsts = [np.mean([losses.first_answer(m, k) for k in keys]) for m in (label, OURS)]
            leads = [
                _lead(losses.lead(OURS, label, keys, cost, rows))
                for rows, cost in (
                    (CROSS_VALIDATION, 0.05),
                    (CROSS_VALIDATION, 0.1),
                    (HELD_OUT, 0.1),
                )
            ]
            name = label.removeprefix("foldwise_")
            yield name, len(keys), "{:.1%} for {:.1%}".format(*firsts), *leads


def show(losses):
    costs = [f"At {cost}" for cost in _SHOWN]
    print_table(
        "Mean (median) held-out loss, in percent above that of Optuna's 100 trials",
        ["Tasks", "Method", "Runs", *costs, "Speed-up"],
        _loss_rows(losses),
    )
    print_table(
        "Against each peer",
        ["Tasks", "Peer", "Runs", "Speed-up over it", "At cost", "Our lead"],
        _peer_rows(losses),
    )
    print_table(
        "By task",
        ["Task", "Seeds", "Optuna's seconds", "First answer", *costs, "Speed-up"],
        _task_rows(losses),
    )
    print_table(
        "The loss added by each change",
        ["Change", "Runs", "First answer", "CV at 0.05", "CV at 0.1", "Held out at 0.1"],
        _ablation_rows(losses),
    )


def plot(losses, path):
    colours = canvas.BLACK, canvas.BLUE, canvas.GREEN, canvas.ORANGE, canvas.PURPLE
    figure = Figure((9, 6.4), layout="constrained")
    groups = {title: tasks for title, tasks in GROUPS.items() if losses.keys(tasks, OURS)}
    axes = figure.subplots(2, (len(groups) + 1) // 2).ravel()
    for ax, (title, tasks) in zip(axes, groups.items(), strict=False):
        for method, colour, dashes in zip(NAMES, colours, ["-", "-", "--", ":", "-."], strict=True):
            if keys := losses.keys(tasks, method):
                shown = losses.last_cost(method, keys) >= COSTS
                mean = losses.curves(method, keys).mean(axis=0)[shown]
                width = 2.4 if method == OURS else 1.4
                ax.plot(COSTS[shown], mean, dashes, c=colour, lw=width, label=NAMES[method])
        ax.set(xscale="log", xlim=(0.005, 1), ylim=(-1.5, 4), title=title)
        ax.set_xticks(ticks := [0.01, 0.05, 0.2, 1], map(str, ticks))
        ax.axhline(0, c=canvas.BLACK, lw=0.6)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    figure.supxlabel("seconds, as a share of 100 Optuna trials", size="medium")
    figure.supylabel("held-out loss, % above Optuna's last pick", size="medium")
    lines = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, frameon=False)
    for ax in axes[len(groups) :]:
        ax.set_axis_off()
    figure.savefig(path, dpi=100)
