"""The experiments. Each passes its keywords on as they are, and the compiled part reads them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ._keywords import (
    Answer,
    Backend,
    Columns,
    Data,
    DecimalMark,
    KernelKind,
    Legend,
    Names,
    Networks,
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
from ._prediction import Prediction
from ._report import Report
from ._runtime import call
from .results import ActivationResult, RidgeResult, TailResult, ToleranceResult, WidthResult


def run(function: str, keywords: dict[str, Any], points: str = "inputs") -> Report[Any]:
    if isinstance(networks := keywords.get("network"), Mapping):
        keywords = keywords | {"network": [f"{name}={text}" for name, text in networks.items()]}
    outcome = call(function, keywords, points=points)
    matrices = outcome.take_matrices()
    return Prediction(outcome, keywords, matrices) if matrices else Report(outcome, keywords)


def run_labelled(function: str, keywords: dict[str, Any]) -> Report[Any]:
    """For a function whose `x` and `y` are other names for `inputs` and `labels`."""
    points = "x" if keywords["inputs"] is None else "inputs"
    for short, name in (("x", "inputs"), ("y", "labels")):
        if (given := keywords.pop(short)) is not None:
            if keywords[name] is not None:
                raise ValueError(f"`{short}=` and `{name}=` are two names for one thing; give one")
            keywords[name] = given
    return run(function, keywords, points)


@documenting("tail")
def tail(
    activation: Names | None = None,
    *,
    samples: Number | None = None,
    network: Networks | None = None,
    depth: Numbers | None = None,
    width: Numbers | None = None,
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
    device: int | str | Sequence[int | str] | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[TailResult]:
    """How heavy is one neuron's contribution to the kernel?

    Returns
    -------
    A `Report`, with a `results.TailResult` for each setting, activation and depth.

    Examples
    --------
    >>> result = widetail.tail("relu", rho=0.9, samples=1e7)[0]
    >>> abs(result.slope - result.slope_exact) < 5 * result.slope_se
    True
    >>> shallow, deep = widetail.tail(depth=[1, 10], width=16, samples=1e6)
    >>> deep.slope < shallow.slope
    True
    """
    return run("tail", locals())


@documenting("width")
def width(
    activation: Names | None = None,
    *,
    widths: Numbers | None = None,
    trials: Number | None = None,
    network: Networks | None = None,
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
    device: int | str | Sequence[int | str] | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[WidthResult | ToleranceResult]:
    """How far is a width-N kernel Q from its limit K? How wide must it be?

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


@documenting("ridge")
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
    device: int | str | Sequence[int | str] | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
    **reserved: Numbers,
) -> Report[RidgeResult]:
    """Do random features beat a linear model here?

    `activation`, `model`, `teacher` and the numeric settings take lists, and the run sweeps their
    product. Without `inputs`, the data are spiked Gaussians. ``**{"lambda": 1}`` works too.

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


@documenting("activation")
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
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[ActivationResult]:
    """Hermite coefficients, tail order, Orlicz norms and the edge of chaos.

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
