"""`kernel` and `sample_kernels`, against closed forms and plain NumPy networks."""

import numpy as np
import pytest
from scipy import stats

import widetail


def relu_limits(x, depth, sigma, bias):
    """The arc-cosine recursion of Cho and Saul, with the tangent kernel's beside it."""
    covariance = incoming = sigma**2 * x @ x.T + bias**2
    for _ in range(depth):
        scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        angle = np.arccos(np.clip(covariance / scale, -1, 1))
        nngp = scale * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
        ntk = nngp + (np.pi - angle) / (2 * np.pi) * incoming
        covariance, incoming = (sigma**2 * kernel + bias**2 for kernel in (nngp, ntk))
    return {"nngp": nngp, "ntk": ntk}


@pytest.mark.parametrize("kind", ["nngp", "ntk"])
def test_limits_and_the_axes_of_lists(points, kind):
    settings = {"sigma": 1.3, "bias": 0.2, "kernel": kind}
    found = widetail.kernel(points, activation=["tanh", "relu"], depth=iter([3, 1, 3]), **settings)
    expected = [relu_limits(points, depth, 1.3, 0.2)[kind] for depth in (3, 1, 3)]
    np.testing.assert_allclose(found[1], expected, rtol=1e-7)
    np.testing.assert_allclose(
        widetail.kernel(points[:2], points, depth=3, **settings), expected[0][:2], rtol=1e-7
    )
    assert widetail.kernel(inputs=points, depth=[2]).shape == (1, 6, 6)


def test_each_activation_keeps_its_place_and_its_own_critical_sigma(points):
    names = ["relu", "tanh", "abs", "relu"]
    together = widetail.kernel(points, activation=names, depth=2, sigma="critical")
    apart = [widetail.kernel(points, activation=name, depth=2, sigma="critical") for name in names]
    np.testing.assert_array_equal(together, apart)


def test_points_with_very_many_coordinates():
    x = np.random.default_rng(0).normal(size=(9, 2**21)).astype("f4")
    np.testing.assert_allclose(widetail.kernel(x, activation="x"), x.astype(float) @ x.T, atol=1e-6)


@pytest.mark.parametrize(("rows", "depth"), [(2, 1), (5, 1), (2, 3), (5, 3)])
def test_draws_have_the_law_of_networks_built_weight_by_weight(points, backend, rows, depth):
    """Sixteen Kolmogorov-Smirnov tests at 1e-5 each: a false alarm once in 6,000 seeds."""
    x, width, trials, rng = points[:rows], 6, 4000, np.random.default_rng(4)
    features = np.broadcast_to(x, (trials, *x.shape))
    for _ in range(depth):
        weights = rng.normal(size=(trials, features.shape[2], width))
        features = np.tanh(1.5 * features @ weights) / np.sqrt(width)
    plain = features @ features.transpose(0, 2, 1)
    draws = widetail.sample_kernels(
        x, activation="tanh", sigma=1.5, width=width, depth=depth, trials=trials, backend=backend
    )
    assert draws.shape == (trials, rows, rows)
    np.testing.assert_array_equal(draws, draws.transpose(0, 2, 1))
    for statistic in (lambda q: q[:, 0, -1], lambda q: np.linalg.eigvalsh(q)[:, -1]):
        assert stats.ks_2samp(statistic(draws), statistic(plain)).pvalue > 1e-5


@pytest.mark.parametrize("network", [{}, {"depth": 3, "kernel": "ntk", "bias": 0.1}])
def test_draws_are_the_trials_of_width(points, backend, network):
    settings = {"seed": 7, "backend": backend, **network}
    draws = widetail.sample_kernels(points, width=32, trials=1500, **settings)
    deviations = np.linalg.norm(draws - widetail.kernel(points, **network), axis=(1, 2))
    measured = widetail.width(inputs=points, widths=32, trials=1500, stat="frobenius", **settings)
    assert deviations.mean() == pytest.approx(measured[0].mean, rel=1e-5)
    first = widetail.sample_kernels(points, width=32, trials=3, threads=1, **settings)
    np.testing.assert_array_equal(first, draws[:3])
    np.testing.assert_array_equal(widetail.kernel(points, width=32, **settings), draws[0])


def test_a_network_of_layers(points):
    """A linear residual block doubles the kernel, and a width-16 one does so on average."""
    network, gram = "dense, L*residual(dense)", points @ points.T
    limits = widetail.kernel(points, network=network, depth=[1, 3])
    np.testing.assert_allclose(limits, [2 * gram, 8 * gram], rtol=1e-12)
    draws = widetail.sample_kernels(points, network=network, depth=1, width=16, trials=4000)
    # At 5 standard errors, correct code fails under once in 10,000 streams.
    assert (abs(draws.mean(0) - 2 * gram) < 5 * stats.sem(draws)).all()
    report = widetail.width(network=network, depth=1, widths=16, trials=100)
    assert report[0].network == network
    with pytest.raises(ValueError, match="`network=`, column 8: unknown layer 'layrnorm'"):
        widetail.kernel(points, network="dense, layrnorm")
