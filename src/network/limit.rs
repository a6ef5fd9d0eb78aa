//! A state of an infinitely wide network, and what is noted on the way through its layers.
//!
//! See Lee et al., *Deep Neural Networks as Gaussian Processes* (2018), Jacot, Gabriel and Hongler, *Neural Tangent
//! Kernel* (2018), and for other layers than dense ones Yang, *Tensor Programs II* (2020).

use std::fmt;
use std::sync::Arc;

use super::entries::Entries;
use crate::compute::network::MAX_LAYERS;
use crate::compute::network::model::Diagonal;
use crate::error::{Result, bad_input, quoted, require};
use crate::message::{Message, message};
use crate::report::brief;
use crate::setting::{BIAS, DEPTH, SIGMA, SIGMA_CRITICAL};
use crate::watch::Watch;

/// Beyond this or its inverse, quadratures run out of f64.
const LARGEST_VARIANCE: f64 = 1e250;

#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Count(usize),
    /// Of N.
    Multiple(f64),
}

impl Width {
    pub fn at(self, n: usize) -> usize {
        match self {
            Self::Count(count) => count,
            // A third of 3 is 1, however the third was rounded.
            Self::Multiple(multiple) => ((multiple * n as f64 * (1.0 + 1e-12)) as usize).max(1),
        }
    }
}

impl fmt::Display for Width {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Count(count) => count.fmt(out),
            Self::Multiple(1.0) => out.write_str("N"),
            Self::Multiple(multiple) => write!(out, "{}N", brief(multiple)),
        }
    }
}

#[derive(Clone)]
pub struct Limit {
    pub width: Width,
    /// The dense layers so far.
    pub depth: usize,
    pub is_gaussian: bool,
    /// K: the mean product of two columns.
    pub kernel: Entries,
    /// T: the tangent kernel of one neuron, in the weights so far. `None` if it is not wanted.
    pub tangent: Option<Entries>,
    /// Each point's mean neuron. They are 0 in a plain chain, which has no use for them.
    pub means: Vec<f64>,
    /// K − mmᵀ, where the state is so nearly constant that the subtraction would lose it.
    pub covariances: Option<Entries>,
}

/// What 1 stands for at each point of a finite network, in a state and in the gradient in it. Any positive units would
/// give the same network.
pub struct Units {
    pub state: Vec<f64>,
    /// Gradients are multiplied by this, and by the root of the state's width.
    pub gradient: Vec<f64>,
}

/// The roots of variances, or 1 in place of 0.
pub fn units_of(variances: &Entries) -> Vec<f64> {
    variances.stds().into_iter().map(|std| if std > 0.0 { std } else { 1.0 }).collect()
}

impl Limit {
    pub fn units(&self) -> Units {
        Units { state: units_of(&self.kernel), gradient: units_of(self.tangent.as_ref().unwrap_or(&self.kernel)) }
    }

    /// K − mmᵀ, as well as it is known.
    pub fn centred(&self) -> Entries {
        self.covariances.clone().unwrap_or_else(|| self.kernel.clone().plus_outer(-0.5, &self.means, &self.means))
    }

    /// The NNGP kernel, or the tangent kernel of a readout from this state.
    pub fn read_out(&self) -> std::borrow::Cow<'_, Entries> {
        match &self.tangent {
            Some(tangent) => std::borrow::Cow::Owned(tangent.clone().plus(&self.kernel)),
            None => std::borrow::Cow::Borrowed(&self.kernel),
        }
    }
}

/// One pass through a network's layers.
pub struct Walk<'a> {
    pub watch: &'a Watch,
    /// The inputs' kernel is their inner products over this.
    pub input_dim: usize,
    /// N, where a layer's scale depends on it.
    pub width: usize,
    pub needs_means: bool,
    /// One layer's limit may be whatever f64 holds. A deep one must leave room for more quadratures.
    pub is_deep: bool,
    /// As in [`Entries::resolved_to`] and [`Entries::activated`].
    pub resolution: f64,
    pub followed_gap: f64,
    /// Whether `activations` and `has_rough_slope` are wanted.
    pub is_surveying: bool,

    /// The layers that it is in, from the outermost.
    pub inside: Vec<Arc<str>>,
    /// Why the network has no limit. The rules then still give each state a usual size.
    pub obstacle: Option<Message>,
    /// The layers so far that draw random numbers.
    pub draws: usize,
    /// Whether two columns with one point in them can differ.
    pub has_masks: bool,
    /// Whether a column depends on the others.
    pub mixes_columns: bool,
    pub has_experts: bool,
    /// For each activation so far, each point's entries.
    pub activations: Vec<Vec<Diagonal>>,
    /// Whether any of those has no closed form, and whether the slope of such a one jumps.
    pub needs_quadrature: bool,
    pub has_rough_slope: bool,
}

impl<'a> Walk<'a> {
    pub fn new(watch: &'a Watch) -> Self {
        Self {
            watch,
            input_dim: 1,
            width: 1,
            needs_means: true,
            is_deep: true,
            resolution: 0.0,
            followed_gap: 0.0,
            is_surveying: false,
            inside: Vec::new(),
            obstacle: None,
            draws: 0,
            has_masks: false,
            mixes_columns: false,
            has_experts: false,
            activations: Vec::new(),
            needs_quadrature: false,
            has_rough_slope: false,
        }
    }

    /// The layer that it is at.
    pub fn layer(&self) -> String {
        quoted(self.inside.last().map_or("the network", |text| text))
    }

    /// Each layer that draws needs a number in the counter.
    pub fn require_numbers(&self) -> Result<()> {
        require!(
            self.draws <= MAX_LAYERS,
            "a network may have {MAX_LAYERS} dense and dropout layers, not {}; an attention counts as three",
            self.draws
        );
        Ok(())
    }

    pub fn has_no_limit(&mut self, reason: &str) {
        self.obstacle = self.obstacle.take().or_else(|| Some(message!("{} {reason}", self.layer())));
    }

    /// A mean over neurons is certain only if they are many.
    pub fn note_width(&mut self, state: &Limit) {
        match state.width {
            Width::Count(_) if state.depth == 0 => self.has_no_limit("acts on the inputs, before any dense layer"),
            Width::Count(_) => self.has_no_limit("has a width that does not grow with N"),
            Width::Multiple(_) => {}
        }
    }

    /// Ends a layer, and refuses an output that f64 cannot follow.
    pub fn leave(&mut self, output: &Limit) -> Result<()> {
        let variances = output.kernel.diagonal();
        let tangents = output.tangent.iter().flat_map(Entries::diagonal);
        if self.is_deep {
            let (layer, number) = (self.layer(), output.depth);
            let has_failed = variances.iter().chain(tangents.clone()).any(|variance| variance.is_nan());
            require!(!has_failed, "the variance of {layer} cannot be integrated at layer {number}; change {SIGMA}");
            if variances.iter().chain(tangents).any(|&variance| variance > LARGEST_VARIANCE) {
                return Err(self.out_of_range("explodes", number));
            }
            if variances.iter().any(|&variance| 0.0 < variance && variance < LARGEST_VARIANCE.recip()) {
                return Err(self.out_of_range("vanishes", number));
            }
        }
        self.inside.pop();
        Ok(())
    }

    pub fn out_of_range(&self, fate: &str, number: usize) -> crate::Error {
        bad_input!(
            "at {} the kernel {fate} by layer {number}, beyond what f64 can follow; change {SIGMA} or {BIAS}, try {SIGMA_CRITICAL}, or use a smaller {DEPTH}",
            self.layer()
        )
    }
}
