"""The tables and the plot of docs/benchmarks.md."""

from matplotlib.figure import Figure
from tasks import DEVELOPMENT, ENSEMBLES, SET_ASIDE, TASKS

from foldwise.report import canvas
from headline.regret import COSTS, UNITS, YARDSTICK

GROUPS = {"Set-aside tasks": SET_ASIDE, "Development tasks": DEVELOPMENT}
OURS, UNSHARED = "foldwise", "foldwise_no_sharing"
NAMES = {
    OURS: "foldwise",
    YARDSTICK: "Optuna TPE",
    "optuna_gp": "Optuna GP",
    "optuna_wilcoxon": "TPE + Wilcoxon",
    "optuna_wilcoxon_memory": "TPE + Wilcoxon + `memory=`",
    "flaml": "FLAML",
    "smac": "SMAC3",
    "randomized": "RandomizedSearchCV",
    "halving": "HalvingRandomSearchCV",
}
_SHOWN = (0.1, 0.2, 0.5, 1)


def print_table(title, header, rows):
    if rows := list(rows):
        print(f"\n{title}\n")
        for cells in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(str, cells)), "|")


def as_times(values):
    middle, low, high = (f"{value:.1f}" if value else "never" for value in values)
    return f"{middle} ({low} to {high})"


def _signed(values):
    return "{:+.3f} ({:+.3f} to {:+.3f})".format(*values).replace("-", "\N{MINUS SIGN}")


def _means(regrets, method, keys, unit):
    means = regrets.curves(method, keys, unit).mean(axis=0)[COSTS.searchsorted(_SHOWN)]
    return " / ".join(f"{mean:.3f}" for mean in means).replace("-", "\N{MINUS SIGN}")


def show(regrets):
    def ran(tasks, *methods):
        return all(m in regrets.runs for m in methods) and regrets.keys(tasks, *methods)

    def speed_ups(method, peer, tasks):
        return [as_times(regrets.speed_up(method, peer, tasks, unit)) for unit in UNITS]

    def added(method, tasks, cost, unit):
        """Blank if some run had stopped by then, which would count against it."""
        runs, yardstick = regrets.runs[method], regrets.runs[YARDSTICK]
        if any(runs[k][unit] < 0.9 * cost * yardstick[k][unit] for k in ran(tasks, OURS, method)):
            return ""
        return _signed(regrets.gain(OURS, method, tasks, cost, unit))

    for title, tasks in GROUPS.items():
        methods = [method for method in NAMES if ran(tasks, method, OURS)]
        print_table(
            f"{title}: mean regret at cost {_SHOWN}",
            ["Method", "Runs", "By fits", "By seconds"],
            (
                [NAMES[m], len(keys := ran(tasks, m))]
                + [_means(regrets, m, keys, u) for u in UNITS]
                for m in methods
            ),
        )
        print_table(
            f"{title}: foldwise against each peer",
            ["Peer", "Speed-up in fits", "In seconds", "Gain on fresh folds", "On held-out rows"],
            (
                [NAMES[peer], *speed_ups(OURS, peer, tasks)]
                + [
                    _signed(regrets.lasting_gain(OURS, peer, tasks, f))
                    for f in ("fresh", "held_out")
                ]
                for peer in methods[1:]
            ),
        )
    print_table(
        "Speed-up over Optuna TPE, by task",
        ["Task", "In fits", "In seconds", "In fits, none shared"],
        (
            [name, *speed_ups(OURS, YARDSTICK, tasks)]
            + (speed_ups(UNSHARED, YARDSTICK, tasks)[:1] if ran(tasks, UNSHARED) else [""])
            for name, tasks in ({t: [t] for t in TASKS} | GROUPS | {"All": TASKS}).items()
            if ran(tasks, OURS)
        ),
    )
    print_table(
        "Regret added by each change from the defaults",
        ["Change", "Runs", "At 0.1 of the fits", "At 0.3 of the fits", "At 0.1 of the seconds"],
        (
            [method.removeprefix("foldwise_"), len(ran(tasks, OURS, method))]
            + [added(method, tasks, *at) for at in ((0.1, "fits"), (0.3, "fits"), (0.1, "seconds"))]
            for method in regrets.runs
            if ran(tasks := ENSEMBLES if method == UNSHARED else TASKS, OURS, method)
            and method.startswith("foldwise_")
        ),
    )


def plot(regrets, path):
    colours = canvas.BLACK, canvas.BLUE, canvas.GREEN, canvas.RED, canvas.ORANGE, canvas.PURPLE
    lines = OURS, YARDSTICK, "optuna_gp", "optuna_wilcoxon", "flaml", "randomized"
    figure = Figure((9, 6.6), layout="constrained")
    for row, (title, tasks) in zip(figure.subplots(2, 2, sharey=True), GROUPS.items(), strict=True):
        for ax, unit in zip(row, UNITS, strict=True):
            for method, colour, dashes in zip(
                lines, colours, ["-", "-", "--", ":", "-.", "--"], strict=True
            ):
                if method in regrets.runs and (keys := regrets.keys(tasks, method)):
                    mean = regrets.curves(method, keys, unit).mean(axis=0)
                    width = 2.4 if method == OURS else 1.4
                    ax.plot(COSTS, mean, dashes, c=colour, lw=width, label=NAMES[method])
            ax.set(xscale="log", xlim=(0.02, 1), ylim=(-0.02, 0.5), title=title)
            ax.set(xlabel=f"{unit}, as a share of 100 Optuna trials", ylabel="mean regret")
            ax.set_xticks(ticks := [0.02, 0.05, 0.1, 0.2, 0.5, 1], map(str, ticks))
            ax.spines[["top", "right"]].set_visible(False)
            ax.grid(alpha=0.25)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
