"""The experiments. Each passes its keywords on as they are, and the compiled part reads them."""

from collections.abc import Iterable
from typing import Any

from ._keywords import (
    DEVICE,
    FIGURES,
    NETWORK,
    OUT,
    PACING,
    POINTS,
    SEED,
    SHARD,
    Answer,
    Backend,
    Columns,
    Data,
    DecimalMark,
    KernelKind,
    Names,
    Number,
    Numbers,
    PathLike,
    Precision,
    Sampler,
    Stat,
    Time,
    WeightLaw,
    documenting,
)
from ._report import Report
from ._runtime import call
from .results import ActivationResult, RidgeResult, TailResult, ToleranceResult, WidthResult


def run(function: str, keywords: dict[str, Any]) -> Report[Any]:
    return Report(call(function, keywords), keywords)


@documenting(NETWORK, POINTS, SEED, DEVICE, PACING, SHARD, OUT, FIGURES)
def tail(
    activation: Names | None = None,
    *,
    samples: Number | None = None,
    window: Numbers | None = None,
    down_to: Number | None = None,
    inputs: Data | None = None,
    pair: Numbers | None = None,
    rho: Numbers | None = None,
    dim: Number | None = None,
    sigma: Numbers | None = None,
    bias: Number = 0,
    weights: WeightLaw = "gaussian",
    precision: Precision = "f32",
    sampler: Sampler = None,
    rows: Number | None = None,
    normalize: bool = False,
    array: str | None = None,
    header: Answer | None = None,
    index_column: Answer | None = None,
    decimal: DecimalMark = None,
    encoding: str | None = None,
    drop_columns: Columns = None,
    seed: int = 0,
    backend: Backend = "auto",
    device: int | str | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    svg_text: bool = False,
    quiet: bool = False,
) -> Report[TailResult]:
    """How heavy is one neuron's contribution to the kernel?

    Parameters
    ----------
    activation
        One or a list: names such as ``"relu"``, or expressions such as ``"x*tanh(x)"``. By default
        x² to x⁵. `rho` and `sigma` take lists too, and the run sweeps their product.
    samples
        Neurons to draw: 5e7, or 1e8 with `down_to`, or as many as `time` allows.
    window
        The two percentiles to fit the slope between (95 and 99.9995).
    down_to
        Follow the curve down to this probability, as far as 1e-300.
    inputs, pair
        Points, one a row, as any array-like or a file's path; the two rows to use (0 and 1).

    Returns
    -------
    A `Report`, with a `results.TailResult` for each setting and activation.

    Examples
    --------
    >>> result = widetail.tail("relu", rho=0.9, samples=1e7)[0]
    >>> abs(result.slope - result.slope_exact) < 5 * result.slope_se
    True
    """
    return run("tail", locals())


@documenting(NETWORK, POINTS, SEED, DEVICE, PACING, SHARD, OUT, FIGURES)
def width(
    activation: Names | None = None,
    *,
    widths: Numbers | None = None,
    trials: Number | None = None,
    depth: Numbers | None = None,
    kernel: KernelKind = "nngp",
    stat: Stat = "auto",
    tolerance: Number | None = None,
    failure: Number | None = None,
    relative: bool = False,
    at: Numbers | None = None,
    down_to: Number | None = None,
    readout_scale: Number | None = None,
    output_noise: Number | None = None,
    inputs: Data | None = None,
    pair: Numbers | None = None,
    rho: Numbers | None = None,
    dim: Number | None = None,
    sigma: Numbers | None = None,
    bias: Number = 0,
    weights: WeightLaw = "gaussian",
    precision: Precision = "f32",
    sampler: Sampler = None,
    rows: Number | None = None,
    normalize: bool = False,
    array: str | None = None,
    header: Answer | None = None,
    index_column: Answer | None = None,
    decimal: DecimalMark = None,
    encoding: str | None = None,
    drop_columns: Columns = None,
    seed: int = 0,
    backend: Backend = "auto",
    device: int | str | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    svg_text: bool = False,
    quiet: bool = False,
) -> Report[WidthResult | ToleranceResult]:
    """How far is a width-N kernel Q from its limit K? How wide must it be?

    Parameters
    ----------
    activation
        One or a list of names or expressions. `rho` and `sigma` take lists too.
    widths, trials
        The widths to try (16, 64, 256 and 1024), and the networks to draw (1e5, or 1e3 for a whole
        matrix).
    depth, kernel
        One number of hidden layers or a list (1); the last layer's kernel, or the tangent kernel.
    stat
        What to measure: one entry of Q - K, a norm of it, or the network's output. ``"auto"`` is
        one entry, but the operator norm for a `tolerance` on over two points with no `pair`.
    tolerance, failure
        Find the smallest width whose deviation stays below `tolerance`, except with the
        probability `failure` (0.05). ``"10%"`` is relative to the limit's size.
    relative
        Deviations, `at` and `tolerance` are shares of the limit's size.
    at, down_to
        The survival curve's thresholds; for one entry, the probability to follow it down to.
    readout_scale, output_noise
        With ``stat="output"``: the readout's scale (1), and the standard deviation of added noise.
    inputs, pair
        Points, one a row, as any array-like or a file's path; the two rows of one entry (0 and 1).

    Returns
    -------
    A `Report`, with a `results.WidthResult` for each setting, activation, depth and width. With a
    `tolerance`, it has a `results.ToleranceResult` for each setting, activation and depth.

    Examples
    --------
    >>> narrow, wide = widetail.width("tanh", widths=[16, 1600], trials=1e4)
    >>> round(narrow.rms / wide.rms)
    10
    >>> 150 < widetail.width("erf", tolerance=0.06)[0].required_width < 300
    True
    """
    return run("width", locals())


@documenting(POINTS, SEED, DEVICE, PACING, SHARD, OUT, FIGURES)
def ridge(
    inputs: Data | None = None,
    labels: Data | None = None,
    *,
    activation: Names | None = None,
    model: Names | None = None,
    train: Numbers | None = None,
    features: Numbers | None = None,
    lambda_: Numbers | None = None,
    intercept: bool = False,
    trials: Number | None = None,
    test_samples: Number | None = None,
    label_column: int | str | None = None,
    classes: str | Iterable[object] | None = None,
    flip: Numbers | None = None,
    input_noise: Numbers | None = None,
    raw: bool = False,
    label_array: str | None = None,
    label_header: Answer | None = None,
    dim: Numbers | None = None,
    theta: Numbers | None = None,
    alpha: Numbers | None = None,
    spike: Numbers | Iterable[Numbers] | None = None,
    teacher: Names | None = None,
    theory: bool = False,
    moment_gaps: bool = False,
    rows: Number | None = None,
    normalize: bool = False,
    array: str | None = None,
    header: Answer | None = None,
    index_column: Answer | None = None,
    decimal: DecimalMark = None,
    encoding: str | None = None,
    drop_columns: Columns = None,
    seed: int = 0,
    backend: Backend = "auto",
    device: int | str | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    svg_text: bool = False,
    quiet: bool = False,
    **reserved: Numbers,
) -> Report[RidgeResult]:
    """Do random features beat a linear model here?

    `activation`, `model`, `teacher` and the numeric settings take lists, and the run sweeps their
    product.

    Parameters
    ----------
    inputs, labels
        Rows, and a number, word or boolean for each, as array-likes or files' paths. Without them
        the data are spiked Gaussians.
    label_column
        The column of `inputs` that holds the labels: a name, or a number from 0 or from -1.
    classes
        The labels to keep as classes, or ``"all"``, or ``"none"`` to fit them as values. Words,
        booleans, categories and a few whole numbers are classes unless you say so here.
    activation, model
        The features' activation (relu), and any of ``"rfm-best"`` (the default on your own data),
        ``"rfm"``, ``"rfm-tuned"``, ``"kernel"``, ``"noisy-linear"``, ``"noisy-poly-L"``,
        ``"oracle-linear"`` and ``"oracle-cubic"``.
    train, features, lambda_, intercept
        Training rows, features, the penalty (0.01), and whether to fit an unpenalised intercept.
        ``**{"lambda": 1}`` works too.
    trials, test_samples
        Independent draws (50), and the rows to test each on.
    flip, input_noise, raw
        The probability of flipping a label, noise on the inputs, and no standardising.
    label_array, label_header
        Where the labels are in a file: which array, and whether it has a header.
    dim, theta, alpha, spike, teacher
        Synthetic data: the dimension (400), the spike's size (√dim) and alignment (1), or several
        spikes as ``(theta, alpha)``, and the teacher's activation (relu).
    theory, moment_gaps
        For synthetic data, add the deterministic equivalent; add the surrogates' moment gaps.

    Returns
    -------
    A `Report`, with a `results.RidgeResult` for each setting, activation and model.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(800, 2))
    >>> xor = x[:, 0] * x[:, 1] > 0
    >>> widetail.ridge(x, xor, trials=10)[0].beats_linear
    True
    """
    keywords = dict(locals())
    for name, value in keywords.pop("reserved").items():
        if name != "lambda" or lambda_ is not None:
            raise TypeError(f"ridge() got an unexpected keyword argument {name!r}")
        keywords["lambda_"] = value
    return run("ridge", keywords)


@documenting(OUT, FIGURES)
def activation(
    activation: Names,
    *,
    rho: Number | None = None,
    sigma: Number | None = None,
    bias: Number = 0,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    svg_text: bool = False,
    quiet: bool = False,
) -> Report[ActivationResult]:
    """Hermite coefficients, tail order, Orlicz norms and the edge of chaos.

    Parameters
    ----------
    activation
        One or a list of names or expressions in x.
    rho
        The correlation of the summand's two pre-activations (0.5).
    sigma, bias
        Standard deviations of the weights (1, or ``"critical"``) and the biases in the deep
        network whose phase is found.

    Returns
    -------
    A `Report`, with a `results.ActivationResult` for each activation.

    Examples
    --------
    >>> relu = widetail.activation("relu")[0]
    >>> relu.hermite[:3].round(4), round(relu.critical_sigma**2, 6)
    (array([0.3989, 0.5   , 0.3989]), 2.0)
    """
    return run("activation", locals())
