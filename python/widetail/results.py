"""Each function's results. The fields are those of the command line's ``report.json``.

A number that is unknown, or that belongs to another kind of run, is `None`, and in an array NaN.
A field that ends in ``_se`` is a standard error, and intervals are 95%. When a few rare networks
account for most of a mean, a small run misses them. The exact value then stands in with an error
of 0, or else the mean is `None` and has a lower bound that ends in ``_low``.
"""

from dataclasses import dataclass

from ._records import Columns, Flags, Floats, Integers, Record, Words

__all__ = [
    "ActivationResult",
    "BoundCurve",
    "Covariance",
    "Curve",
    "FitResult",
    "Gaps",
    "Ladder",
    "Levels",
    "PredictResult",
    "Quantiles",
    "RidgeResult",
    "SignalCurve",
    "SignalResult",
    "TailCurve",
    "TailResult",
    "ToleranceResult",
    "TrainCurve",
    "TrainResult",
    "WidthCurve",
    "WidthResult",
]


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Columns):
    """The probability P that a deviation reaches each threshold `t`, with its interval."""

    t: Floats
    count: Integers
    log10_p: Floats
    log10_p_low: Floats
    log10_p_high: Floats
    log10_p_exact: Floats
    log10_p_rounding: Floats


@dataclass(frozen=True, eq=False, repr=False)
class TailCurve(Curve):
    """With the points that the slope is fitted through, and the local slope.

    In finite networks, `networks` counts those that have a neuron at or above each threshold.
    """

    networks: Floats
    in_fit: Flags
    local_slope: Floats
    local_slope_se: Floats
    local_slope_exact: Floats


@dataclass(frozen=True, eq=False, repr=False)
class WidthCurve(Curve):
    """With the concentration paper's bound on log₁₀ P, and Hoeffding's."""

    log10_bound: Floats
    log10_hoeffding: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Quantiles(Columns):
    """The quantiles of a deviation that the trials can support."""

    level: Floats
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False, repr=False)
class BoundCurve(Columns):
    """The deviations that the bounds promise are passed with each probability at most."""

    log10_p: Floats
    t: Floats
    t_hoeffding: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Covariance(Columns):
    """Second moments of the outputs f, and of y = f + noise, at the points `i` and `j`."""

    i: Integers
    j: Integers
    f: Floats
    f_se: Floats
    f_low: Floats
    f_limit: Floats
    y: Floats
    y_se: Floats
    y_low: Floats
    y_limit: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Ladder(Columns):
    """How often each width that was tried missed the tolerance."""

    width: Integers
    count: Integers
    failure: Floats
    failure_low: Floats
    failure_high: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Gaps(Columns):
    """A model's test error less each other model's."""

    against: Words
    gap: Floats
    gap_se: Floats


@dataclass(frozen=True, eq=False, repr=False)
class TailResult(Record):
    """The tail of Z = |φ(X)φ(Y) - K| for one activation.

    `slope` is the least-squares slope of ln(-ln P) on ln t. `slope_exact` is the same fit to the
    exact law, and `slope_limit` is the tail's order, which both tend to. `slope_deep` is the fit
    over the deepest two decades of P. In a finite network, Z is one neuron's in the last state.
    """

    activation: str
    network: str | None
    label: str | None
    depth: int | None
    width: int | None
    trials: int | None
    limit_size: float | None
    overflow: str | None
    samples: int
    kernel_exact: float
    kernel_estimate: float | None
    kernel_se: float | None
    kernel_estimate_low: float | None
    kernel_rounding: float | None
    kernel_shift: float | None
    slope: float | None
    slope_se: float | None
    slope_exact: float | None
    slope_deep: float | None
    slope_deep_se: float | None
    slope_deep_exact: float | None
    slope_limit: float | None
    tail_class: str
    exact_is_comparison: bool
    method: str
    functions: str
    rho: float | None
    sigma: float
    bias: float
    curve: TailCurve


@dataclass(frozen=True, eq=False, repr=False)
class _Setup(Record):
    """The network that a result of `width` is of, and the bound that applies to it."""

    activation: str
    network: str
    label: str | None
    stat: str
    trials: int
    depth: int
    bias: float
    kernel: str
    rho: float | None
    sigma: float
    relative: bool
    limit_size: float | None
    tail_class: str | None
    tail_order: float | None
    bound: str | None
    bound_constant: float | None
    bound_is_measured: bool | None
    summand_tail_order: float | None
    summand_orlicz_norm: float | None


@dataclass(frozen=True, eq=False, repr=False)
class WidthResult(_Setup):
    """The deviation of one activation's kernel from its limit, at one depth and width.

    `mean` is the mean absolute deviation, and `limit_size` the same statistic of the limit. For one
    entry, `shift` is the mean of Q - K, and `spread` is Q's own standard deviation. The fields from
    `kurtosis` to `covariance` are for ``stat="output"``.
    """

    width: int
    mean: float | None
    mean_se: float | None
    mean_low: float | None
    rms: float | None
    rms_se: float | None
    rms_low: float | None
    rounding: float | None
    rms_exact: float | None
    quantile_99: float | None
    slope: float | None
    slope_se: float | None
    slope_exact: float | None
    exact_is_comparison: bool
    method: str
    quantiles: Quantiles
    curve: WidthCurve
    kernel_exact: float | None
    shift: float | None
    shift_se: float | None
    shift_low: float | None
    spread: float | None
    spread_se: float | None
    spread_low: float | None
    kurtosis: float | None
    kurtosis_se: float | None
    kurtosis_low: float | None
    kurtosis_exact: float | None
    ks_distance: float | None
    y_kurtosis: float | None
    y_kurtosis_se: float | None
    y_kurtosis_low: float | None
    y_kurtosis_exact: float | None
    y_ks_distance: float | None
    ks_margin: float | None
    covariance: Covariance | None
    sampled_curve: WidthCurve | None
    last_t: float | None
    last_log10_p: float | None
    bound_99: float | None
    hoeffding_99: float | None
    bound_curve: BoundCurve
    rate: float | None
    rate_se: float | None
    gaussian_coefficient: float | None
    weibull_coefficient: float | None
    weibull_order: float | None
    crossover: float | None
    overflow: str | None


@dataclass(frozen=True, eq=False, repr=False)
class ToleranceResult(_Setup):
    """The smallest width at which one activation meets a tolerance, at 95% confidence.

    No width below `required_width_low` meets it. `failure_high` bounds the probability of
    missing it at `required_width`. `clt_width` is what a Gaussian
    deviation would need, and `bound_width` what the concentration paper's bound asks for.
    """

    required_width: int | None
    required_width_low: int
    tolerance: float
    failure: float
    failure_high: float | None
    clt_width: float | None
    bound_width: float | None
    hoeffding_width: float | None
    ladder: Ladder


@dataclass(frozen=True, eq=False, repr=False)
class RidgeResult(Record):
    """One model with one activation at one setting: dimension `n`, `m` rows and `k` features.

    `beats_linear` compares it with plain ridge on the same rows, and is `None` if undecided.
    `verdict` says only whether the noisy linear surrogate matches the features.
    """

    n: int
    m: int
    k: int
    theta: float | None
    alpha: float | None
    lambda_: float
    teacher: str | None
    flip: float | None
    input_noise: float | None
    activation: str
    model: str
    trials: int
    train_mean: float | None
    train_se: float | None
    train_mse_mean: float | None
    train_mse_se: float | None
    test_mean: float | None
    test_se: float | None
    eta_mean: float | None
    eta_se: float | None
    correlation: float | None
    gap: float | None
    gap_se: float | None
    train_gap: float | None
    train_gap_se: float | None
    relative_gap: float | None
    verdict: str | None
    matching_degree: int | None
    test_theory: float | None
    test_theory_se: float | None
    covariance_gap: float | None
    covariance_gap_se: float | None
    cross_gap: float | None
    cross_gap_se: float | None
    trials_in_f64: int
    gaps: Gaps
    linear_test_mean: float | None
    linear_test_se: float | None
    linear_gap: float | None
    linear_gap_se: float | None
    beats_linear: bool | None
    constant_test_mean: float | None
    constant_test_se: float | None
    beats_constant: bool | None
    linear_accuracy_mean: float | None
    linear_accuracy_se: float | None
    accuracy_mean: float | None
    accuracy_se: float | None
    overflow: str | None
    lambda_tuned: float | None
    bias_tuned: float | None
    coefficients: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class ActivationResult(Record):
    """What theory says of φ(G) for a standard normal G, and of the summand φ(X)φ(Y).

    `hermite` starts at μ₀. The fields from `sigma` on are of a deep network, whose `phase` is
    ``"ordered"``, ``"critical"`` or ``"chaotic"``.
    """

    activation: str
    hermite: Floats
    noise_levels: Floats
    noise_level: float | None
    growth_degree: float | None
    tail_class: str
    tail_order: float | None
    orlicz_order: float | None
    orlicz_norm: float | None
    orlicz_norm_centred: float | None
    kernel: float | None
    summand_tail_class: str
    summand_tail_order: float | None
    summand_orlicz_order: float | None
    summand_orlicz_norm: float | None
    summand_orlicz_norm_centred: float | None
    sigma: float
    bias: float
    fixed_point: float | None
    chi: float | None
    phase: str | None
    critical_sigma: float | None


@dataclass(frozen=True, eq=False, repr=False)
class SignalCurve(Curve):
    """The share of a state's values at which |h|/rms reaches `t`, and the points of the slope."""

    in_fit: Flags


@dataclass(frozen=True, eq=False, repr=False)
class SignalResult(Record):
    """One layer at one setting. Each statistic is taken in one network, and then averaged.

    A field that ends in ``_spread`` is the standard deviation between networks. `cosine_gap` is
    one less the cosine, with all its digits. `Report.to_frame` adds a column for each swept key.
    Where a mean is `None`, read ``_median``, or the lower bound ``_low``.
    The kurtosis and the tails are those within a network, after dividing by its own rms.
    """

    setting: str | None
    label: str | None
    network: str
    width: int
    tokens: int
    layer: int
    trials: int
    rms: float | None
    rms_se: float | None
    rms_spread: float | None
    rms_low: float | None
    rms_median: float | None
    rms_median_low: float | None
    rms_median_high: float | None
    cosine: float | None
    cosine_se: float | None
    cosine_spread: float | None
    cosine_gap: float | None
    cosine_gap_se: float | None
    cosine_gap_low: float | None
    cosine_gap_median: float | None
    cosine_gap_median_low: float | None
    cosine_gap_median_high: float | None
    peak: float | None
    peak_se: float | None
    peak_spread: float | None
    peak_low: float | None
    peak_median: float | None
    peak_median_low: float | None
    peak_median_high: float | None
    kurtosis: float | None
    kurtosis_se: float | None
    kurtosis_spread: float | None
    kurtosis_low: float | None
    kurtosis_median: float | None
    kurtosis_median_low: float | None
    kurtosis_median_high: float | None
    entropy: float | None
    entropy_se: float | None
    entropy_spread: float | None
    entropy_low: float | None
    entropy_median: float | None
    entropy_median_low: float | None
    entropy_median_high: float | None
    entropy_uniform: float | None
    gradient: float | None
    gradient_se: float | None
    gradient_spread: float | None
    gradient_low: float | None
    gradient_median: float | None
    gradient_median_low: float | None
    gradient_median_high: float | None
    loss: float | None
    loss_se: float | None
    loss_spread: float | None
    loss_low: float | None
    loss_median: float | None
    loss_median_low: float | None
    loss_median_high: float | None
    logit: float | None
    logit_se: float | None
    logit_spread: float | None
    logit_low: float | None
    logit_median: float | None
    logit_median_low: float | None
    logit_median_high: float | None
    load: float | None
    load_se: float | None
    load_spread: float | None
    load_low: float | None
    load_median: float | None
    load_median_low: float | None
    load_median_high: float | None
    gradient_total: float | None
    gradient_total_se: float | None
    gradient_total_spread: float | None
    gradient_total_low: float | None
    gradient_total_median: float | None
    gradient_total_median_low: float | None
    gradient_total_median_high: float | None
    slope: float | None
    slope_se: float | None
    slope_normal: float | None
    order: float | None
    order_se: float | None
    order_normal: float | None
    curve: SignalCurve


@dataclass(frozen=True, eq=False, repr=False)
class TrainCurve(Curve):
    """The share of neurons at which the summand reaches `t`, and the points of the slope."""

    in_fit: Flags


@dataclass(frozen=True, eq=False, repr=False)
class TrainResult(Record):
    """One recorded step, at one setting and width. Each statistic is averaged over the networks.

    A field that ends in ``_spread`` is the standard deviation between networks. Where some networks
    have `diverged`, or rare ones account for most of a mean, the mean is `None`: read ``_median``,
    or the lower bound ``_low``. Only the first and last steps have a `curve`, `slope` and `order`.
    """

    setting: str | None
    network: str
    label: str | None
    activation: str | None
    depth: int | None
    sigma: float
    bias: float
    scaling: str
    richness: float
    rate: float
    momentum: float
    width: int
    step: int
    trials: int
    diverged: float
    diverged_low: float
    diverged_high: float
    loss: float | None
    loss_se: float | None
    loss_spread: float | None
    loss_low: float | None
    loss_median: float | None
    loss_median_low: float | None
    loss_median_high: float | None
    loss_lazy: float | None
    test_loss: float | None
    test_loss_se: float | None
    test_loss_spread: float | None
    test_loss_low: float | None
    test_loss_median: float | None
    test_loss_median_low: float | None
    test_loss_median_high: float | None
    movement: float | None
    movement_se: float | None
    movement_spread: float | None
    movement_low: float | None
    movement_median: float | None
    movement_median_low: float | None
    movement_median_high: float | None
    kernel_change: float | None
    kernel_change_se: float | None
    kernel_change_spread: float | None
    kernel_change_low: float | None
    kernel_change_median: float | None
    kernel_change_median_low: float | None
    kernel_change_median_high: float | None
    alignment: float | None
    alignment_se: float | None
    alignment_spread: float | None
    alignment_low: float | None
    alignment_median: float | None
    alignment_median_low: float | None
    alignment_median_high: float | None
    movement_exponent: float | None
    movement_exponent_se: float | None
    slope: float | None
    slope_se: float | None
    order: float | None
    order_se: float | None
    curve: TrainCurve


@dataclass(frozen=True, eq=False, repr=False)
class Levels(Columns):
    """The tail above each of some quantiles, which starts at `threshold` and has `count` values."""

    level: Floats
    threshold: Floats
    count: Integers
    order: Floats
    order_se: Floats
    order_low: Floats
    order_high: Floats
    order_normal: Floats
    index: Floats
    index_se: Floats


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Record):
    """One array or column. Sizes are distances from `centre`, and `samples` counts the finite ones.

    `order` is the α of P(size > t) ≈ exp(-t^α) above the quantile `level`: 1 for an exponential
    tail, and 0 for a power law, whose index is then `index`. `skipped` says why there is no fit.
    `rms` and `kurtosis` are `None` where the tail is too heavy for the sample to settle them.
    """

    file: str | None
    name: str
    shape: str
    samples: int
    nan: int
    infinite: int
    zeros_left_out: int
    skipped: str | None
    scaled_by: str | None
    centre: float | None
    rms: float | None
    rms_se: float | None
    rms_low: float | None
    kurtosis: float | None
    kurtosis_se: float | None
    kurtosis_low: float | None
    sample_rms: float | None
    sample_kurtosis: float | None
    peak: float | None
    peak_ratio: float | None
    peak_ratio_change: float | None
    peak_index: Integers
    outlier_rows: Integers
    outlier_columns: Integers
    order_rest: float | None
    order_rest_se: float | None
    error_int8: float | None
    error_int8_rows: float | None
    error_fp8: float | None
    error_int4_blocks: float | None
    error_int8_normal: float | None
    error_int8_rows_normal: float | None
    error_fp8_normal: float | None
    error_int4_blocks_normal: float | None
    slope: float | None
    slope_se: float | None
    slope_normal: float | None
    level: float | None
    order: float | None
    order_se: float | None
    order_low: float | None
    order_high: float | None
    order_normal: float | None
    index: float | None
    index_se: float | None
    verdict: str
    verdict_level: float | None
    levels: Levels
    curve: SignalCurve


@dataclass(frozen=True, eq=False, repr=False)
class PredictResult(Record):
    """One `model`: a network's ``"limit"``, plain ridge as ``"linear"``, or a ``"finite"`` width.

    Errors are mean squared errors. ``loo_`` leaves out each training row, and ``test_`` is on the
    new points that have labels. `distance` and `agreement` compare finite networks with the limit.
    """

    model: str
    network: str | None
    activation: str | None
    depth: int | None
    sigma: float | None
    bias: float | None
    width: int | None
    trials: int | None
    train: int
    test: int
    noise: float
    variance_scale: float | None
    loo_error: float | None
    loo_error_se: float | None
    loo_accuracy: float | None
    loo_accuracy_se: float | None
    loo_log_loss: float | None
    loo_log_loss_se: float | None
    loo_coverage: float | None
    loo_coverage_se: float | None
    test_error: float | None
    test_error_se: float | None
    test_accuracy: float | None
    test_accuracy_se: float | None
    test_log_loss: float | None
    test_log_loss_se: float | None
    test_coverage: float | None
    test_coverage_se: float | None
    linear_gap: float | None
    linear_gap_se: float | None
    beats_linear: bool | None
    beats_constant: bool | None
    constant_gap: float | None
    constant_gap_se: float | None
    constant_error: float | None
    constant_error_se: float | None
    constant_accuracy: float | None
    constant_accuracy_se: float | None
    constant_log_loss: float | None
    constant_log_loss_se: float | None
    outside: int | None
    distance: float | None
    distance_se: float | None
    distance_spread: float | None
    agreement: float | None
    agreement_se: float | None
    error_spread: float | None
    accuracy_spread: float | None
    limit_noise: float | None
    limit_error: float | None
    limit_accuracy: float | None
    classes: Words
    outputs: Words
