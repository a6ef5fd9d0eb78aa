//! An activation: φ(h). In the limit its input is Gaussian, K becomes E φφ, and T becomes E φ′φ′ ⊙ T.

use std::sync::OnceLock;

use crate::compute::network::model::Diagonal;
use crate::error::{Result, bad_input};
use crate::model::Activation;
use crate::network::arguments::Arguments;
use crate::network::entries::for_each_std;
use crate::network::layer::{Backward, Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;
use crate::theory::kernel::{closed_form, single_moment};

/// Where the variance is a smaller share of the mean square, it is worked out apart from the mean.
const NEARLY_CONSTANT: f64 = 1e-4;

pub struct Pointwise {
    phi: Activation,
    slope: OnceLock<Activation>,
}

pub fn build_map(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Pointwise::new(arguments.activation()?)))
}

pub fn build_act(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Pointwise::new(arguments.swept_activation())))
}

impl Pointwise {
    pub fn new(phi: Activation) -> Self {
        Self { phi, slope: OnceLock::new() }
    }

    /// φ′, if the tangent kernel is wanted.
    fn slope(&self, input: &Limit) -> Result<Option<&Activation>> {
        if input.tangent.is_some() && self.slope.get().is_none() {
            let slope = self.phi.slope()?;
            self.slope.get_or_init(|| slope);
        }
        Ok(self.slope.get().filter(|_| input.tangent.is_some()))
    }

    /// A gain and a factor with φ(`unit`·x) = factor · φ(gain·x). A homogeneous φ needs no gain, which f32 might not hold.
    fn split(&self, unit: f64) -> [f64; 2] {
        self.phi.homogeneous().map_or([unit, 1.0], |form| [1.0, unit.powf(form.degree)])
    }
}

impl Layer for Pointwise {
    fn activation(&self) -> Option<&Activation> {
        Some(&self.phi)
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        walk.note_width(&input);
        if !input.is_gaussian {
            walk.has_no_limit("acts on a state that is not Gaussian, so it needs a dense layer before it");
        }
        let (phi, slope) = (&self.phi, self.slope(&input)?);
        let needs_quadrature = [phi].into_iter().chain(slope).any(|phi| closed_form(phi).is_none());
        walk.needs_quadrature |= needs_quadrature;
        if walk.is_surveying {
            walk.has_rough_slope |= needs_quadrature && slope.is_some_and(|slope| slope.jump().is_some());
        }

        let covariances = input.kernel.resolved_to(walk.resolution);
        let kernel = covariances.activated(phi, walk.followed_gap, walk.watch)?;
        let slopes = slope.map(|slope| covariances.activated(slope, 0.0, walk.watch)).transpose()?;
        let stds = covariances.stds();
        let has_underflowed = |(&std, &energy): (&f64, &f64)| std > 0.0 && energy == 0.0;
        if walk.is_deep && phi.homogeneous().is_some() && stds.iter().zip(kernel.diagonal()).any(has_underflowed) {
            return Err(walk.out_of_range("vanishes", input.depth));
        }
        if walk.is_surveying {
            let of_point = |point: usize| Diagonal {
                std: stds[point],
                kernel: kernel.diagonal()[point],
                slope_kernel: slopes.as_ref().map_or(0.0, |slopes| slopes.diagonal()[point]),
                incoming: input.tangent.as_ref().unwrap_or(&covariances).diagonal()[point],
            };
            walk.activations.push((0..stds.len()).map(of_point).collect());
        }
        let means = match walk.needs_means {
            true => for_each_std(&stds, walk.watch, |std| Ok(single_moment(phi, std, 1)))?,
            false => input.means,
        };
        let tangent = input.tangent.zip(slopes).map(|(tangent, slopes)| tangent.times(&slopes));
        let is_nearly_constant = |(mean, square): (&f64, &f64)| square - mean * mean < NEARLY_CONSTANT * square;
        let covariances = match walk.needs_means && means.iter().zip(kernel.diagonal()).any(is_nearly_constant) {
            true => covariances.activated_covariances(phi, walk.watch)?,
            false => None,
        };
        Ok(Limit { is_gaussian: false, kernel, tangent, means, covariances, ..input })
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (before, slope, number) = (input.units(), self.slope(&input)?, input.depth);
        let stds = input.kernel.stds();
        let output = self.limit(input, &mut planner.walk)?;
        let (after, mut ceiling) = (output.units(), f64::MAX);
        for &std in &stds {
            let own = planner.ceilings.of(&self.phi, slope, std);
            ceiling = ceiling.min(own.map_err(|cause| bad_input!("at layer {number}, {cause}"))?);
        }
        let most = (planner.ceilings.reach * ceiling.sqrt()) as f32;
        let forth = planner.probed_map(self.phi.expr(), most, |point| {
            let [gain, factor] = self.split(before.state[point]);
            [gain, factor / after.state[point]]
        });
        let back = slope.map(|slope| {
            planner.probed_map(slope.expr(), most, |point| {
                let [gain, factor] = self.split(before.state[point]);
                [gain, gain / before.state[point] * factor * (before.gradient[point] / after.gradient[point])]
            })
        });
        let forward: Forward = Box::new(move |input, _| {
            let slopes = back.map(|back| input.mapped(back));
            let backward: Backward = Box::new(move |gradient, _, _| {
                Ok(gradient.multiplied(slopes.as_ref().expect("a backward pass has a slope")))
            });
            Ok((input.mapped(forth), backward))
        });
        Ok((output, forward))
    }
}
