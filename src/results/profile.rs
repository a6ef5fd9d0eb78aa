//! What `activation` finds.

use serde::Serialize;

/// What theory says of φ(G) for a standard normal G, and of the summand φ(X)φ(Y). It serialises to
/// an entry of the report's `results`. A value is `None` where it does not exist or failed its check.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProfileResult {
    /// Its name or expression.
    pub activation: String,
    /// μⱼ = E Heⱼ(G) φ(G), from j = 0.
    pub hermite: Vec<Option<f64>>,
    /// At place L, the root mean square of what the orders below L leave out.
    pub noise_levels: Vec<Option<f64>>,
    /// That of the noisy linear model, at L = 2.
    pub noise_level: Option<f64>,
    /// The p for which φ grows as |x|ᵖ.
    pub growth_degree: Option<f64>,
    /// The kind of tail that φ(G) has, in words.
    pub tail_class: &'static str,
    /// The α for which −ln P(|φ(G)| > t) grows as t^α.
    pub tail_order: Option<f64>,
    /// The α of the norms: the tail's order, or 2 if φ is bounded.
    pub orlicz_order: Option<f64>,
    /// The least s with E exp(|φ(G) / s|^α) ≤ 2.
    pub orlicz_norm: Option<f64>,
    /// The same for φ(G) less its mean.
    pub orlicz_norm_centred: Option<f64>,
    /// K, the summand's mean.
    pub kernel: Option<f64>,
    /// The summand's kind of tail.
    pub summand_tail_class: &'static str,
    /// The summand's tail order.
    pub summand_tail_order: Option<f64>,
    /// The α of the summand's norms.
    pub summand_orlicz_order: Option<f64>,
    /// The summand's Orlicz norm.
    pub summand_orlicz_norm: Option<f64>,
    /// The same for the summand less K.
    pub summand_orlicz_norm_centred: Option<f64>,
    /// The weights' standard deviation in a deep network. It bears only on the fields from here on.
    pub sigma: f64,
    /// The biases'.
    pub bias: f64,
    /// The variance that a unit input's pre-activations settle on; `None` if it grows without end.
    pub fixed_point: Option<f64>,
    /// σ² E φ′² there, by which each layer multiplies a small squared distance. A jump makes it infinite, and `None`.
    pub chi: Option<f64>,
    /// `ordered`, `critical` or `chaotic`, as `chi` is below 1, within 0.001 of it, or above.
    pub phase: Option<&'static str>,
    /// The σ at which `chi` is 1, for this bias.
    pub critical_sigma: Option<f64>,
}
