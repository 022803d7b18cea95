import functools
import warnings

import matplotlib
import numpy as np
import pytest
from helpers import MIXED, NAMES, ODD, flaky, loss, odd_search, python
from matplotlib import pyplot
from PIL import Image
from scipy import stats

import foldwise as fw

matplotlib.use("agg")
KINDS = ["performance", "parameters", "marginals", "surrogate", "path", "race", "importance"]


@pytest.fixture(autouse=True)
def closed_figures():
    # The tests of other files leave figures open, and any test here may follow one of them.
    pyplot.close("all")
    yield
    pyplot.close("all")


@functools.cache
def searched(strategy, objective=loss, n_iter=30):
    with warnings.catch_warnings(action="ignore"):
        return fw.minimize(
            objective, MIXED, folds=4, strategy=strategy, n_iter=n_iter, random_state=0
        )


def marks(ax, *labels):
    points = [c.get_offsets() for c in ax.collections if c.get_label() in labels]
    return np.ma.filled(np.vstack(points))


@pytest.mark.parametrize("strategy", NAMES)
def test_every_kind_can_be_made_for_every_strategy(strategy):
    results = searched(strategy, loss if "grid" in strategy else flaky)
    for kind in KINDS:
        figure = results.plot(kind)
        assert figure.axes[0].has_data()


def test_performance_shows_the_scores_their_intervals_and_the_best_so_far():
    results = searched("random")
    ax, table = results.plot().axes[0], results.table().query("status == 'complete'")
    np.testing.assert_allclose(marks(ax, "complete"), table[["candidate", "mean"]])
    np.testing.assert_allclose(ax.lines[0].get_ydata()[:-1], table["mean"].cummin().unique())
    bars = next(c for c in ax.collections if c.get_label() == "95% interval").get_segments()
    expected = stats.t.interval(0.95, 3, table["mean"], table["std_err"])
    np.testing.assert_allclose(np.array(bars)[:, :, 1].T, expected)


def test_a_walk_shows_its_outcomes():
    results = searched("anneal")
    ax = results.plot().axes[0]
    for outcome, rows in results.table().groupby("outcome"):
        assert marks(ax, outcome)[:, 0].tolist() == rows["candidate"].tolist()


def test_log_axes_categories_and_conditions():
    results = searched("random")
    rate, kind, degree = results.plot("marginals", ["rate", "kind", "degree"]).axes
    assert (rate.get_xscale(), degree.get_xscale()) == ("log", "linear")
    assert [label.get_text().strip("'") for label in kind.get_xticklabels()] == ["a", "b", "None"]
    assert len(marks(degree, "complete", "dropped")) == results.table()["param_degree"].count()
    assert degree.get_xlabel() == "degree (if active)"


def test_the_surrogates_map_is_the_function():
    space = {"x": fw.Real(0, 1), "y": fw.Real(1e-2, 1, log=True)}
    results = fw.minimize(lambda p: (p["x"] - 0.8) ** 2 + p["y"], space, strategy=fw.Grid(7))
    mean = results.plot("surrogate", ["x", "y"]).axes[0].collections[0].get_array()
    truth = (np.linspace(0, 1, 50) - 0.8) ** 2 + np.geomspace(1e-2, 1, 50)[:, None]
    np.testing.assert_allclose(mean, truth, atol=0.04)


def test_a_swarm_has_a_trail_for_each_particle():
    results = searched("swarm")
    trails = results.plot("path", ["x", "rate"]).axes[0].collections[0].get_segments()
    for trail, (_, rows) in zip(trails, results.table().groupby("particle"), strict=True):
        np.testing.assert_allclose(trail, rows[["param_x", "param_rate"]])


def test_acceptance_before_any_search_follows_the_formula():
    mesh = fw.Anneal(cooling_coef=0.02).plot("acceptance", n_iter=10).axes[0].collections[0]
    edges = mesh.get_coordinates()[:, 0, 1]
    drops = np.sqrt(edges[1:] * edges[:-1])
    np.testing.assert_allclose(mesh.get_array(), np.exp(-0.02 * np.outer(drops, range(1, 11))))


@pytest.mark.parametrize(
    "annealer", [fw.Anneal(cooling_coef=np.float64(0.05)), fw.DiscreteAnneal(t0=4, alpha=0.9)]
)
def test_a_loaded_walk_shows_its_own_cooling(annealer, tmp_path):
    fw.minimize(loss, MIXED, strategy=annealer, n_iter=25, store=tmp_path / "s.db", random_state=0)
    after = fw.load(tmp_path / "s.db").plot("acceptance").axes[0].collections[0].get_array()
    before = annealer.plot(n_iter=after.shape[1]).axes[0].collections[0].get_array()
    np.testing.assert_allclose(after, before)


def test_one_panel_takes_ax_and_mistakes_are_refused():
    results, (figure, axes) = searched("anneal"), pyplot.subplots(1, 7)
    kinds = ["performance", "race", "path", "importance", "acceptance", "marginals", "parameters"]
    for ax, kind in zip(axes, kinds, strict=True):
        assert results.plot(kind, "x" if kind in kinds[5:] else None, ax=ax) is figure
        assert ax.has_data()
    for arguments, message in [
        ({"kind": "marginals", "ax": axes[0]}, "ax takes one panel"),
        ({"kind": "marginal"}, "marginals"),
        ({"kind": "path", "params": ["x", "n", "rate"]}, "from 1 to 2"),
        ({"kind": "path", "params": "rat"}, "rate"),
    ]:
        with pytest.raises(ValueError, match=message):
            results.plot(**arguments)
    with pytest.raises(ValueError, match="Only an annealer"):
        searched("random").plot("acceptance")
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.filterwarnings("ignore:Glyph", "error:.*constrained_layout")
@pytest.mark.parametrize("kind", KINDS)
def test_odd_names_stay_text(kind):
    figure = odd_search().plot(kind, ODD[:2] if kind == "path" else None)
    # Bad mathematics raises only when it is drawn.
    figure.canvas.draw()
    texts = [text.get_text() for text in figure.findobj(matplotlib.text.Text)]
    assert any(r"\$" in text for text in texts)


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm"])
def test_an_animation_has_a_frame_for_each_iteration(strategy, tmp_path):
    path = searched(strategy, n_iter=6).animate(tmp_path / "search.gif", params=["x", "rate"])
    with Image.open(path) as gif:
        assert (gif.format, gif.n_frames) == ("GIF", 4)
    assert not pyplot.get_fignums()


def test_a_notebook_draws_a_plot_once_whether_or_not_it_is_the_cells_value():
    script = """
from IPython.core.interactiveshell import InteractiveShell
shell, pictures = InteractiveShell.instance(), []
shell.enable_gui = lambda gui: None
shell.display_formatter.active_types = shell.display_formatter.format_types
shell.display_pub.publish = lambda data, *more, **keywords: pictures.append("image/png" in data)
shell.displayhook.write_format_data = shell.display_pub.publish
shell.run_cell("%matplotlib inline")
shell.run_cell("import foldwise as fw; results = fw.minimize(lambda p: p['x'], {'x': [1, 2]})")
for cell in ("results.plot()", "figure = results.plot()"):
    pictures.clear()
    shell.run_cell(cell)
    assert sum(pictures) == 1, (cell, pictures)
"""
    assert python(script).wait() == 0


def test_expected_improvement_is_in_the_metrics_units():
    def gains(unit):
        results = fw.minimize(
            lambda p: unit * np.sin(9 * p["x"]), {"x": fw.Real(0, 1)}, strategy=fw.Grid(5)
        )
        return results.plot("surrogate").axes[2].lines[0].get_ydata()

    np.testing.assert_allclose(gains(1000), 1000 * gains(1), rtol=1e-2, atol=1e-3)
    assert gains(1).max() > 1e-3
