//! A network rescaled layer by layer, so that its f32 values stay near 1 however its variances grow or shrink.
//!
//! Each point's pre-activations are divided by their standard deviation in the limit, and its gradients by theirs.

use std::collections::HashMap;

use crate::compute::pivoted::{FLOOR, Range};
use crate::error::{Error, Result, bad_input, require};
use crate::math::largest;
use crate::model::expr::Expr;
use crate::model::scaling::Scaling;
use crate::model::{Activation, Architecture};
use crate::setting::{BIAS, SIGMA};
use crate::theory::kernel::energy;
use crate::theory::limits::{Diagonal, Trajectory};

/// For what is only squared and summed: gradients, and a last layer's kernel.
pub const WIDE_RANGE: Range = Range { ceiling: 1e16, floor_is_fatal: false };
/// The ceilings that a layer may have, as ratios of a trial's variance to the limit's.
const CEILINGS: [f64; 9] = [1e16, 1e12, 1e8, 1e6, 1e4, 1e3, 100.0, 10.0, 1.0];
/// Features and slopes up to these multiples of their usual size can be multiplied and summed.
const LARGEST_FEATURE: f64 = 1e12;
const LARGEST_SLOPE: f64 = 1e6;
/// A smaller share of the next layer's standard deviation would be lost beside the bias.
const LEAST_SHARE: f64 = 1e-8;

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
pub struct Layer {
    pub points: Vec<Rescaling>,
    /// For its pre-activations' variances.
    pub range: Range,
}

pub struct Model {
    pub phi: Expr,
    pub slope: Option<Expr>,
    pub layers: Vec<Layer>,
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

impl Layer {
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
        // Scales within a factor of √2 share their check.
        let mut ceilings: HashMap<i64, f64> = HashMap::new();
        let mut layer = |number: usize| {
            let (mut points, mut ceiling) = (Vec::new(), f64::MAX);
            for layer in trajectories.iter().map(|trajectory| &trajectory[number]) {
                require_weight(net, layer)?;
                let key =
                    if phi.homogeneous().is_some() && layer.std > 0.0 { 0 } else { (2.0 * layer.std.log2()) as i64 };
                let known = ceilings.get(&key).copied().map_or_else(|| ceiling_of(net, layer, reach), Ok)?;
                ceilings.insert(key, known);
                ceiling = ceiling.min(known);
                points.push(Rescaling::new(net, layer));
            }
            Ok(Layer { points, range: Range { ceiling: ceiling as f32, floor_is_fatal } })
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

/// The largest ceiling under which f32 is accurate, or the reason that it is not even at the limit's variance.
fn ceiling_of(net: &Architecture, layer: &Diagonal, reach: f64) -> Result<f64> {
    let std = if net.phi.homogeneous().is_some() && layer.std > 0.0 { 1.0 } else { layer.std };
    let check = |phi: &Activation, most: f64, reach: f64| {
        let size = Some(energy(phi, std).sqrt()).filter(|&size| size > 0.0).unwrap_or(1.0);
        Scaling { gain: std as f32, scale: size.recip() as f32, unit: size }.check(phi, std, reach)?;
        let extreme = largest([-reach, reach].map(|z| phi.eval(std * z).abs()));
        require!(extreme <= most * size, "activation '{phi}' grows too fast for f32 in a deep network");
        Ok(())
    };
    let check_both = |ceiling: f64| {
        check(&net.phi, LARGEST_FEATURE, reach * ceiling.sqrt())?;
        net.slope.iter().try_for_each(|slope| check(slope, LARGEST_SLOPE, reach * ceiling.sqrt())).map(|()| ceiling)
    };
    CEILINGS.into_iter().find_map(|ceiling| check_both(ceiling).ok()).map_or_else(|| check_both(1.0), Ok)
}

/// Whether a variance at the floor could climb back to matter. By Markov's inequality it cannot, unless its mean does.
fn can_grow_back(net: &Architecture, trajectories: &[Trajectory]) -> bool {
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
