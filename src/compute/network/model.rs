//! A plain chain on a pair, rescaled layer by layer, so that its f32 values stay near 1 however its variances grow or shrink.
//!
//! Each point's pre-activations are divided by their standard deviation in the limit, and its gradients by theirs.

use crate::compute::ceilings::Ceilings;
use crate::compute::pivoted::{FLOOR, Range};
use crate::error::{Error, Result, bad_input, require};
use crate::model::Architecture;
use crate::model::expr::Expr;
use crate::setting::{BIAS, SIGMA};
use crate::theory::kernel::energy;

/// For what is only squared and summed: gradients, and a last layer's kernel.
pub const FULL_RANGE: Range = Range { ceiling: 1e16, floor_is_fatal: false };
/// A smaller share of the next layer's standard deviation would be lost beside the bias.
const LEAST_SHARE: f64 = 1e-8;

/// One point's entries of the limit at one layer. Without a tangent kernel, the last two are 0.
#[derive(Clone, Copy, Debug)]
pub struct Diagonal {
    /// Of the pre-activations.
    pub std: f64,
    /// E φ², and E φ′².
    pub kernel: f64,
    pub slope_kernel: f64,
    /// The pre-activations' tangent kernel.
    pub incoming: f64,
}

impl Diagonal {
    /// The tangent kernel with a readout, or the NNGP kernel if that is wanted.
    pub fn limit(&self) -> f64 {
        self.kernel + self.slope_kernel * self.incoming
    }
}

/// One point's, layer by layer.
pub type Trajectory = Vec<Diagonal>;

#[derive(Clone, Copy)]
pub struct Rescaling {
    pub gain: f32,
    pub scale: f32,
    pub slope_scale: f32,
    pub bias: f32,
    pub share: f32,
    pub next_share: f32,
}

/// One layer, with a [`Rescaling`] for each point:
///
/// - a standardised pre-activation z gives the feature `scale` · φ(`gain`·z), and the slope `slope_scale` · φ′(`gain`·z);
/// - the next layer's covariance is the features' mean product, plus the product of the `bias`es;
/// - this layer's part of the kernel is weighted by the `share`s, and the readout's by the `next_share`s.
pub struct LayerScales {
    pub points: Vec<Rescaling>,
    /// For its pre-activations' variances.
    pub range: Range,
}

pub struct Model {
    pub phi: Expr,
    pub slope: Option<Expr>,
    pub layers: Vec<LayerScales>,
}

impl Rescaling {
    fn new(net: &Architecture, layer: &Diagonal) -> Self {
        let (gain, outside) = match net.phi.homogeneous() {
            Some(form) if layer.std > 0.0 => (1.0, layer.std.powf(form.degree)),
            _ => (layer.std, 1.0),
        };
        let ratio = |a: f64, b: f64| if b > 0.0 { a / b } else { 0.0 };
        let [next_std, next_incoming] = [layer.kernel, layer.limit()].map(|kernel| net.next_covariance(kernel).sqrt());
        let scale = ratio(net.sigma * outside, next_std);
        let (share, next_share) = (ratio(layer.std, layer.incoming.sqrt()), ratio(next_std, next_incoming));
        // gain · scale · next_share / share, in a form that cannot divide zero by zero.
        let slope_scale = ratio(gain, layer.std) * net.sigma * outside * ratio(layer.incoming.sqrt(), next_incoming);
        let [gain, scale, slope_scale, bias, share, next_share] =
            [gain, scale, slope_scale, ratio(net.bias, next_std), share, next_share].map(|value| value as f32);
        Self { gain, scale, slope_scale, bias, share, next_share }
    }

    /// Its fields in order.
    pub(super) fn values(&self) -> [f32; 6] {
        [self.gain, self.scale, self.slope_scale, self.bias, self.share, self.next_share]
    }
}

impl LayerScales {
    /// One point stands for both of a pair.
    pub(super) fn of_pair(&self) -> [Rescaling; 2] {
        [self.points[0], self.points[self.points.len() - 1]]
    }
}

/// The product of two points' units is what 1 stands for in their kernel, if this layer is the last.
pub fn unit(net: &Architecture, last: &Diagonal) -> f64 {
    Some(net.next_covariance(last.limit()).sqrt() / net.sigma).filter(|&unit| unit > 0.0).unwrap_or(1.0)
}

impl Model {
    /// `reach` is how many standard deviations a draw can reach.
    pub fn new(net: &Architecture, trajectories: &[Trajectory], reach: f64) -> Result<Self> {
        let (phi, depth) = (&net.phi, trajectories[0].len());
        let floor_is_fatal = can_grow_back(net, trajectories);
        let mut ceilings = Ceilings::new(reach);
        let mut layer = |number: usize| {
            let (mut points, mut ceiling) = (Vec::new(), f64::MAX);
            for layer in trajectories.iter().map(|trajectory| &trajectory[number]) {
                require_weight(net, layer)?;
                ceiling = ceiling.min(ceilings.of(phi, net.slope.as_ref(), layer.std)?);
                points.push(Rescaling::new(net, layer));
            }
            Ok(LayerScales { points, range: Range { ceiling: ceiling as f32, floor_is_fatal } })
        };
        let named = |number: usize, error: Error| bad_input!("at layer {}, {error}", number + 1);
        let layers = (0..depth).map(|number| layer(number).map_err(|error| named(number, error)));
        let slope = net.slope.as_ref().map(|slope| slope.expr().clone());
        Ok(Self { phi: phi.expr().clone(), slope, layers: layers.collect::<Result<_>>()? })
    }
}

fn require_weight(net: &Architecture, layer: &Diagonal) -> Result<()> {
    require!(
        layer.kernel == 0.0 || net.sigma * layer.kernel.sqrt() >= LEAST_SHARE * net.bias,
        "the features of '{}' vanish in f32 beside the bias; use a larger {SIGMA} or a smaller {BIAS}",
        net.phi
    );
    Ok(())
}

/// Whether a variance at the floor could climb back to matter. By Markov's inequality it cannot, unless its mean does.
pub fn can_grow_back(net: &Architecture, trajectories: &[Trajectory]) -> bool {
    let is_fed = net.bias > 0.0 || net.phi.eval(0.0) != 0.0;
    let widest = trajectories.iter().max_by(|a, b| a[0].std.total_cmp(&b[0].std)).expect("there is a point");
    let mut faded = 0.0f64;
    !is_fed
        && widest.iter().any(|layer| {
            let variance = layer.std * layer.std;
            let has_climbed = faded > 1e-12 * variance;
            faded = net.next_covariance(energy(&net.phi, faded.max(f64::from(FLOOR) * variance).sqrt()));
            has_climbed
        })
}
