import dataclasses

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import foldwise as fw
from foldwise.surrogate.acquisition import Surface, ascend
from foldwise.surrogate.gp import GP, Data, Warp, fit_theta

THETA = np.log([0.3, 0.8, 1.5, 1.7, 0.02, 0.3])


@pytest.fixture(params=[0.0, 0.9], ids=["flat", "quadratic_mean"])
def data(request):
    rng = np.random.default_rng(0)
    x = rng.random((25, 3))
    x[:, 2] = rng.integers(3, size=25) / 3
    y = np.sin(5 * x[:, 0]) + x[:, 1] + (x[:, 2] == 0) + 0.1 * rng.normal(size=25)
    return Data(x, y, np.array([False, False, True]), rng.random(25), request.param)


def one_hot(x):
    """Two different categories lie at distance 1 in these coordinates."""
    return np.hstack([x[:, :2], np.eye(3)[np.rint(x[:, 2] * 3).astype(int)] / np.sqrt(2)])


def test_the_gp_agrees_with_scikit_learn(data):
    kernel = ConstantKernel(1.7) * Matern([0.3, 0.8, 1.5, 1.5, 1.5], nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.02 + 0.3 * data.noise_scale, optimizer=None)
    theirs.fit(one_hot(data.x), data.y)
    ours = GP(dataclasses.replace(data, quadratic_mean=0.0), THETA, np.zeros(2))
    new = data.x[::-1] * [0.9, 0.7, 1]
    np.testing.assert_allclose(ours.predict(new), theirs.predict(one_hot(new), True), atol=1e-8)
    assert ours.log_likelihood()[0] == pytest.approx(theirs.log_marginal_likelihood_value_)


def test_the_estimated_trend_is_the_likeliest(data):
    best = optimize.minimize(lambda trend: -GP(data, THETA, trend).log_likelihood()[0], [0, 0.9])
    assert GP(data, THETA).trend == pytest.approx(best.x, abs=1e-4)


def test_the_likelihood_gradient_matches_finite_differences(data):
    numeric = optimize.approx_fprime(THETA, lambda t: GP(data, t).log_likelihood()[0], 1e-6)
    np.testing.assert_allclose(GP(data, THETA).log_likelihood()[1], numeric, atol=1e-4)


def test_prediction_gradients_match_finite_differences(data):
    gp, x = GP(data, THETA), np.array([[0.4, 0.6, 1 / 3], [0.9, 0.1, 0]])
    *here, d_mean, d_deviation = gp.predict_with_gradients(x)
    for i in (0, 1):
        numeric = (np.array(gp.predict(x + 1e-6 * np.eye(3)[i])) - here) / 1e-6
        np.testing.assert_allclose([d_mean[:, i], d_deviation[:, i]], numeric, atol=1e-4)
    assert not d_mean[:, 2].any()


@pytest.mark.parametrize(
    "acquisition", [fw.ExpectedImprovement(), fw.ProbabilityOfImprovement(), fw.ConfidenceBound()]
)
def test_acquisition_gradients_match_finite_differences(acquisition):
    gain, deviation = np.array([-90, -3, -0.4, 0, 0.3, 4]), np.full(6, 0.7)
    _, by_gain, by_deviation = acquisition.utility(gain, deviation, 1)
    for exact, step in ((by_gain, (1e-6, 0)), (by_deviation, (0, 1e-6))):
        up, down = (
            acquisition.utility(gain + s * step[0], deviation + s * step[1], 1)[0] for s in (1, -1)
        )
        np.testing.assert_allclose(exact, (up - down) / 2e-6, rtol=1e-5, atol=1e-8)


def test_acquisition_check_values():
    mean, deviation = [0.90, 0.89], [0.02, 0.005]
    ei, pi = fw.ExpectedImprovement(), fw.ProbabilityOfImprovement()
    assert ei(mean, deviation, 0.8659) == pytest.approx([0.034461, 0.024100], abs=1e-6)
    assert pi(mean, deviation, 0.8659) == pytest.approx([0.955903, 0.999999], abs=1e-6)
    assert fw.ConfidenceBound(0.1)(0.9, 0.02, 0.8659) == pytest.approx(0.902)
    book = [0.8679, 0.8671], [0.0004317, 0.0039301]
    assert ei(*book, 0.8679) == pytest.approx([0.000172, 0.001200], abs=1e-6)
    assert ei(*book, 0.867864) == pytest.approx([0.000190, 0.001216], rel=0.01)


def test_decay_check_values_and_schedules():
    decay = fw.ExponentialDecay(0.1, 0)
    assert [decay(1), decay(6)] == pytest.approx([0.1, 0.0367879], abs=1e-7)
    assert fw.ExpectedImprovement(decay)(1, 0.2, 0.9, 6) == fw.ExpectedImprovement(decay(6))(
        1, 0.2, 0.9
    )


def test_without_uncertainty_the_improvement_is_the_gain():
    assert fw.ExpectedImprovement()([1.5, 0.5], [0, 0], 1) == pytest.approx([0.5, 0])


def test_log_improvement_is_right_where_the_improvement_underflows():
    z = -60.0
    scaled = integrate.quad(lambda t: t * np.exp(z * t - t * t / 2), 0, 1)[0]
    ours = fw.ExpectedImprovement().utility(np.array(z), np.array(1.0), 1)[0]
    assert ours == pytest.approx(stats.norm.logpdf(z) + np.log(scaled), abs=1e-8)


def test_a_pending_point_keeps_the_mean_and_loses_its_uncertainty(data):
    gp, x = GP(data, THETA), np.array([[1.0, 1.0, 0.0], [0.5, 0.2, 0.0]])
    before, after = gp.predict(x), gp.fantasize(x[:1]).predict(x)
    np.testing.assert_allclose(after[0], before[0])
    assert after[1][0] < np.sqrt(0.02) < before[1][0]


def test_an_inert_dimension_gets_a_long_lengthscale():
    x = np.random.default_rng(0).random((50, 2))
    theta = fit_theta(Data(x, np.sin(8 * x[:, 0]), np.zeros(2, bool), np.zeros(50)))
    assert theta[1] > theta[0] + np.log(10)


def test_identical_points_do_not_break_the_factorisation():
    data = Data(np.full((30, 1), 0.5), np.ones(30), np.zeros(1, bool), np.zeros(30))
    gp = GP(data, np.log([1, 1, 1e-300, 1]))
    assert gp.predict(np.array([[0.5]]))[0] == pytest.approx(1)


def test_ascent_finds_the_maximum_that_a_fine_grid_finds():
    x = np.array([[0.0], [0.3], [0.5], [1.0]])
    data = Data(x, np.array([-1, 0.8, 1, -1]), np.zeros(1, bool), np.zeros(4))
    gp, grid = GP(data, np.log([0.3, 1, 1e-6, 1])), np.linspace(0, 1, 10001)[:, None]

    def utility(mean, deviation):
        return fw.ExpectedImprovement().utility(mean[0] - 1, deviation[0], 1)

    surface = Surface([gp], utility)
    starts = np.array([[0.1], [0.35], [0.47], [0.8]])
    tops = ascend(surface, starts, np.ones((4, 1), bool))
    best = [points[surface(points).argmax()] for points in (tops, grid)]
    assert best[0] == pytest.approx(best[1], abs=2e-3)


def test_the_warp_keeps_order_and_inverts():
    scores = np.array([-1e9, -3, 0.5, 0.9, 0.91, 0.92])
    warp, probes = Warp(scores), np.append(scores, 5)
    assert (np.diff(warp(probes)) > 0).all()
    np.testing.assert_allclose(warp.inverse(warp(probes))[1:], probes[1:])


def test_how_far_a_few_scores_diverged_does_not_flatten_the_others():
    ordinary = -np.linspace(0.1, 0.5, 20)
    near, far = (Warp(np.append(ordinary, [-size] * 3))(ordinary) for size in (1e3, 1e200))
    np.testing.assert_allclose(far, near)
    assert np.ptp(far) > 1
