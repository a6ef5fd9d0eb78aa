//! Small, well-conditioned networks that take the same shaders as a job's, for the check of a GPU.
//!
//! They have their own points, and are scaled so that their kernels are near ¼. Only their activations, their weights'
//! law and their largest gain are the job's.

use super::layer::LayerJob;
use super::margin::{Profile, margin};
use super::network::job::cases;
use super::network::model::{FULL_RANGE, LayerScales, Model, Rescaling};
use super::network::{NetworkJob, Path};
use super::networks::Networks;
use super::ops::interface::Arithmetic;
use super::pivoted;
use crate::math::largest;
use crate::model::Pair;
use crate::model::expr::Expr;

/// Enough for the tiled product, with a ragged edge.
pub const USUAL_POINTS: usize = 18;
/// The widths of a pair's layers. The second is shared between invocations, and takes more than one segment.
pub const PAIR_WIDTHS: [usize; 2] = [24, 600];
const CORRELATION: f64 = 0.5;
pub const REACH: f64 = 4.5;
/// A covariance of nearly constant or very uneven features has tiny pivots, which devices take in different orders.
const LOOSE_MARGIN: f64 = 0.02;

pub struct CutDown {
    pub networks: Networks,
    pub widths: Vec<usize>,
    /// For each channel, the share by which devices may differ.
    pub margins: Vec<f64>,
}

impl Networks {
    /// A later shader that has a variant for large matrices asks for `least_points`, if the job has so many.
    pub fn cut_down(&self, least_points: usize) -> CutDown {
        let points =
            |all: usize, least: usize| if all >= least { least.max(USUAL_POINTS) } else { USUAL_POINTS }.min(all);
        let usual = points(self.points(), least_points);
        match self {
            Self::Shallow(job) => one_layer(job, usual),
            Self::Deep(job) => {
                let (job, widths, margins) = deep(job, usual.max(points(job.points, pivoted::LARGE_FROM)));
                CutDown { networks: Networks::Deep(job), widths, margins }
            }
        }
    }
}

/// Each point shares the first draw, and has one of its own.
pub fn factor(points: usize, weight_scale: f32) -> Vec<f32> {
    let entry = |point: usize, draw: usize| match (point, draw) {
        (0, 0) => 1.0,
        (_, 0) => CORRELATION,
        _ if point == draw => Pair::unit(CORRELATION).residual(),
        _ => 0.0,
    };
    (0..points * points).map(|at| entry(at / points, at % points) as f32 / weight_scale).collect()
}

fn largest_gain(gains: impl Iterator<Item = f32>) -> f32 {
    gains.fold(0.0, f32::max)
}

fn one_layer(job: &LayerJob, points: usize) -> CutDown {
    let map = |(expr, scalings): &(Expr, Vec<[f32; 2]>)| {
        let gain = largest_gain(scalings.iter().map(|&[gain, _]| gain));
        let scaling = [gain, Profile::new(expr, gain).scale(1e3)];
        ((expr.clone(), vec![scaling; points]), margin(expr, scaling, REACH))
    };
    let ((maps, margins), widths) = (job.maps.iter().map(map).unzip(), vec![24, 70]);
    let job = LayerJob { factor: factor(points, job.recipe.scale), rank: points, maps, widths: widths.clone(), ..*job };
    CutDown { networks: Networks::Shallow(job), widths, margins }
}

/// With its widths, and each channel's margin.
pub fn deep(job: &NetworkJob, points: usize) -> (NetworkJob, Vec<usize>, Vec<f64>) {
    let (path, depth, widths, margins): (_, _, Vec<usize>, Vec<f64>) = match &job.path {
        Path::Pair(_, models) => {
            let depth = models.iter().map(|model| model.layers.len()).max().unwrap_or(1).min(2);
            let (models, margins): (Vec<Model>, Vec<Vec<f64>>) =
                models.iter().map(|model| shallow_model(model, points, depth, job.readout)).unzip();
            let pair = Pair::unit(if points == 1 { 1.0 } else { CORRELATION });
            (Path::Pair(pair, models), depth, PAIR_WIDTHS.into(), margins.concat())
        }
        Path::Layers { programs, .. } => {
            let (programs, margins): (Vec<_>, Vec<f64>) =
                programs.iter().flat_map(|program| program.cut_down(points)).unzip();
            // A readout factors the kernel, however ill-conditioned the activation makes it.
            let margins = margins.iter().map(|margin| margin + if job.readout { LOOSE_MARGIN } else { 0.0 }).collect();
            (Path::Layers { programs, arithmetic: Arithmetic::F32 }, 1, vec![2 * points + 16], margins)
        }
    };
    let cases = cases(&Vec::from_iter(1..=depth), margins.len() / depth, &widths, |_, _| true);
    (NetworkJob { path, points, cases, ..*job }, widths, margins)
}

/// One or two layers, with the margin at each depth.
fn shallow_model(model: &Model, points: usize, depth: usize, readout: bool) -> (Model, Vec<f64>) {
    let gain = largest_gain(model.layers.iter().flat_map(|layer| &layer.points).map(|point| point.gain));
    let (mut layers, mut margins) = (Vec::new(), Vec::new());
    let (mut so_far, mut is_fragile) = (0.0, false);
    // The second layer's gain is mild, since it magnifies the first's rounding. Its inputs have a size of about ½.
    for (gain, inputs_size) in [(gain, 1.0), (gain.min(2.0), 0.56)].into_iter().take(depth) {
        let (features, slopes) =
            (Profile::new(&model.phi, gain), model.slope.as_ref().map(|slope| Profile::new(slope, gain)));
        // Features with a heavy tail are scaled down for the next layer, and up again for the kernel.
        let (scale, full_scale) = (features.scale(8.0), features.scale(1e3));
        let slope_scale = slopes.as_ref().map_or(1.0, |slopes| slopes.scale(1e3));
        let rescaling = Rescaling {
            gain: gain / inputs_size,
            scale,
            slope_scale,
            bias: 0.25 * scale / full_scale,
            share: 1.0,
            next_share: full_scale / scale,
        };
        layers.push(LayerScales { points: vec![rescaling; points], range: FULL_RANGE });

        let of_slope =
            model.slope.iter().map(|slope| margin(slope, [gain, slope_scale], REACH) + 1e-6 * f64::from(gain));
        so_far += margin(&model.phi, [gain, full_scale], REACH) + largest(of_slope).max(0.0);
        let is_uneven = |profile: &Profile| !(0.01..).contains(&profile.varying) || profile.peak > 30.0 * profile.rms;
        is_fragile |= is_uneven(&features) || slopes.as_ref().is_some_and(is_uneven);
        let is_factored = readout || layers.len() > 1;
        margins.push(so_far + if is_fragile && is_factored { LOOSE_MARGIN } else { 0.0 });
    }
    (Model { phi: model.phi.clone(), slope: model.slope.clone(), layers }, margins)
}
