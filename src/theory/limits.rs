//! The kernels of infinitely wide networks, by recursion over their layers.
//!
//! With C¹ = T¹ the first layer's covariance, and Kˡ = E φφ and K̇ˡ = E φ′φ′ under Cˡ:
//!
//! ```text
//! Cˡ⁺¹ = σ²Kˡ + σ_b²      Θˡ = Kˡ + K̇ˡ ⊙ Tˡ      Tˡ⁺¹ = σ²Θˡ + σ_b²
//! ```
//!
//! At depth L the NNGP kernel is Kᴸ, and the tangent kernel Θᴸ. See Lee et al., *Deep Neural Networks as Gaussian
//! Processes* (2018), and Jacot, Gabriel and Hongler, *Neural Tangent Kernel* (2018). An entry needs only itself and
//! the diagonal of the layer before, so each tile goes through all the layers alone.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::close_pairs::{self, Close, angle_of};
use super::kernel::{closed_form, energy, require_moments};
use super::kernel_matrix::{Point, Tile};
use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::{Architecture, Pair, Points};
use crate::setting::{BIAS, DEPTH, SIGMA, SIGMA_CRITICAL};
use crate::watch::Watch;

const TILE_SIDE: usize = 1024;
/// One layer's tiles take less memory, and larger ones share more of their quadratures.
const ONE_LAYER_TILE_SIDE: usize = 2048;
/// Beyond this or its inverse, quadratures run out of f64.
const LARGEST_VARIANCE: f64 = 1e250;

/// One point's entries at one layer. Without a tangent kernel, the last two are 0.
#[derive(Clone, Copy, Debug)]
pub struct Diagonal {
    /// √C.
    pub std: f64,
    pub kernel: f64,
    /// K̇.
    pub slope_kernel: f64,
    /// T.
    pub incoming: f64,
}

impl Diagonal {
    /// Θ, or K if no tangent kernel is wanted.
    pub fn limit(&self) -> f64 {
        self.kernel + self.slope_kernel * self.incoming
    }
}

/// One point's, layer by layer.
pub type Trajectory = Arc<[Diagonal]>;

/// Each point's, to this depth. Points of one scale share theirs.
pub fn trajectories(net: &Architecture, stds: &[f64], depth: usize, watch: &Watch) -> Result<Vec<Trajectory>> {
    let distinct = sorted(stds.iter().copied());
    let phase = watch.begin("following the variances through the layers", distinct.len() * depth);
    let follow = |&first: &f64| {
        let (mut layers, mut std, mut incoming) = (Vec::new(), first, first * first);
        for number in 1..=depth {
            [&net.phi].into_iter().chain(&net.slope).try_for_each(|phi| require_moments(phi, std))?;
            let slope_kernel = net.slope.as_ref().map_or(0.0, |slope| energy(slope, std));
            let layer = Diagonal { std, kernel: energy(&net.phi, std), slope_kernel, incoming };
            if depth > 1 {
                require_in_range(net, &layer, number)?;
            }
            (std, incoming) = (net.next_covariance(layer.kernel).sqrt(), net.next_covariance(layer.limit()));
            layers.push(layer);
            phase.advance(1)?;
        }
        Ok(Trajectory::from(layers))
    };
    let found: Vec<Trajectory> = distinct.par_iter().map(follow).collect::<Result<_>>()?;
    Ok(stds.iter().map(|&std| found[distinct.partition_point(|&other| other < std)].clone()).collect())
}

fn require_in_range(net: &Architecture, layer: &Diagonal, number: usize) -> Result<()> {
    let phi = &net.phi;
    require!(!layer.limit().is_nan(), "the variance of '{phi}' cannot be integrated at layer {number}; change {SIGMA}");
    let underflowed = layer.kernel == 0.0 && layer.std > 0.0 && phi.homogeneous().is_some();
    let vanishes = underflowed || (layer.kernel > 0.0 && layer.kernel < LARGEST_VARIANCE.recip());
    require!(
        !vanishes && layer.limit() <= LARGEST_VARIANCE,
        "with '{phi}' the kernel {} by layer {number}, beyond what f64 can follow; change {SIGMA} or {BIAS}, try {SIGMA_CRITICAL}, or use a smaller {DEPTH}",
        if vanishes { "vanishes" } else { "explodes" }
    );
    Ok(())
}

/// The kernel of `rows` by `columns`, or by themselves, at each of some rising depths. Each is in row order, and
/// an entry that cannot be integrated is NaN.
pub fn matrices(
    net: &Architecture,
    rows: &Points,
    columns: Option<&Points>,
    depths: &[usize],
    watch: &Watch,
) -> Result<Vec<Vec<f64>>> {
    let (is_square, columns, deepest) = (columns.is_none(), columns.unwrap_or(rows), depths[depths.len() - 1]);
    let all = trajectories(net, &[&rows.stds[..], &columns.stds].concat(), deepest, watch)?;
    let (of_rows, of_columns) = all.split_at(rows.stds.len());
    let thresholds = close_pairs::thresholds(net, &all);
    let side = if deepest == 1 && closed_form(&net.phi).is_none() { ONE_LAYER_TILE_SIDE } else { TILE_SIDE };
    let spans = |len: usize| (0..len).step_by(side).map(move |start| start..len.min(start + side));
    let (stride, mut found) = (of_columns.len(), Vec::new());
    found.resize_with(depths.len(), || vec![0.0; of_rows.len() * stride]);
    for down in spans(of_rows.len()) {
        for across in spans(stride).filter(|across| !is_square || across.start <= down.start) {
            let covariances = rows.covariances(down.clone(), columns, across.clone(), watch)?;
            let (ends, symmetric) =
                ([&of_rows[down.clone()], &of_columns[across.clone()]], is_square && down == across);
            let first_angle = |i: usize, j: usize| rows.angle(down.start + i, columns, across.start + j);
            let following = Some(Following { thresholds: &thresholds, first_angle: &first_angle, pairs: Vec::new() });
            let mut recursion = Recursion { following, ..Recursion::new(net, ends, covariances, symmetric) };
            for (&depth, matrix) in depths.iter().zip(&mut found) {
                let tile = recursion.advance_to(depth, watch)?;
                place(tile, [down.clone(), across.clone()], is_square, matrix, stride);
            }
        }
    }
    Ok(found)
}

/// Copies a tile into its matrix. In a square matrix its entries on and below the diagonal are also mirrored.
fn place(tile: &[f64], [down, across]: [Range<usize>; 2], is_square: bool, matrix: &mut [f64], stride: usize) {
    for (i, row) in down.zip(tile.chunks_exact(across.len())) {
        for (j, &entry) in across.clone().zip(row).filter(|&(j, _)| !is_square || j <= i) {
            matrix[i * stride + j] = entry;
            if is_square {
                matrix[j * stride + i] = entry;
            }
        }
    }
}

/// One pair's entry at each depth, for a sampler to which points are parallel once 1 − ρ² is below `resolution`.
pub fn entry_resolved_to(
    net: &Architecture,
    pair: Pair,
    resolution: f64,
    depths: &[usize],
    watch: &Watch,
) -> Result<Vec<f64>> {
    let ends = trajectories(net, &pair.std, depths[depths.len() - 1], watch)?;
    let covariance = vec![pair.rho * pair.std[0] * pair.std[1]];
    let mut recursion = Recursion { resolution, ..Recursion::new(net, [&ends[..1], &ends[1..]], covariance, false) };
    depths.iter().map(|&depth| Ok(recursion.advance_to(depth, watch)?[0])).collect()
}

/// Sets each value from itself and the same entry of two other tiles.
fn update(values: &mut [f64], [first, second]: [&[f64]; 2], new: impl Fn(f64, [f64; 2]) -> f64 + Sync) {
    const PIECE: usize = 1 << 15;
    values.par_chunks_mut(PIECE).zip(first.par_chunks(PIECE).zip(second.par_chunks(PIECE))).for_each(
        |(values, (first, second))| {
            values.iter_mut().zip(first.iter().zip(second)).for_each(|(value, (&a, &b))| *value = new(*value, [a, b]))
        },
    );
}

/// The pairs of a tile that are too close for their covariances to serve.
struct Following<'a> {
    thresholds: &'a [f64],
    /// Between a row and a column, at the first layer.
    first_angle: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    /// By rising place, with their angles at the layer that is next.
    pairs: Vec<Close>,
}

/// One tile on its way through the layers.
struct Recursion<'a> {
    net: &'a Architecture,
    /// The rows' and the columns'.
    trajectories: [&'a [Trajectory]; 2],
    symmetric: bool,
    resolution: f64,
    following: Option<Following<'a>>,
    layers_done: usize,
    covariances: Vec<f64>,
    kernels: Vec<f64>,
    /// K̇ and Θ, if they are wanted.
    slope_kernels: Vec<f64>,
    tangents: Vec<f64>,
}

impl<'a> Recursion<'a> {
    fn new(net: &'a Architecture, trajectories: [&'a [Trajectory]; 2], covariances: Vec<f64>, symmetric: bool) -> Self {
        let tangents = if net.slope.is_some() { covariances.clone() } else { Vec::new() };
        let (kernels, slope_kernels) = (vec![0.0; covariances.len()], vec![0.0; tangents.len()]);
        Self {
            net,
            trajectories,
            symmetric,
            resolution: 0.0,
            following: None,
            layers_done: 0,
            covariances,
            kernels,
            slope_kernels,
            tangents,
        }
    }

    /// The kernel that is wanted, at this depth.
    fn advance_to(&mut self, depth: usize, watch: &Watch) -> Result<&[f64]> {
        while self.layers_done < depth {
            self.add_layer(watch)?;
        }
        Ok(if self.net.slope.is_some() { &self.tangents } else { &self.kernels })
    }

    fn stds(&self, place: usize, layer: usize) -> [f64; 2] {
        let [rows, columns] = self.trajectories;
        [&rows[place / columns.len()], &columns[place % columns.len()]].map(|layers| layers[layer].std)
    }

    /// Finds the pairs that are close after a layer whose kernels are done, and their angles there.
    fn follow_close_pairs(&mut self, layer: usize, watch: &Watch) -> Result<()> {
        let Some(mut following) = self.following.take() else { return Ok(()) };
        let (threshold, stride) = (following.thresholds[layer], self.trajectories[1].len());
        let close = |place: usize| {
            let (i, j) = (place / stride, place % stride);
            let next = Pair::from_stds(self.stds(place, layer + 1), self.net.next_covariance(self.kernels[place]));
            let pair = Pair::from_stds(self.stds(place, layer), self.covariances[place]);
            let is_wanted = (!self.symmetric || j < i) && !pair.std.contains(&0.0);
            (is_wanted && 1.0 - next.rho.abs() < threshold).then(|| {
                let angle = match following.pairs.binary_search_by_key(&place, |known| known.place) {
                    Ok(at) => following.pairs[at].angle,
                    Err(_) if layer == 0 && 1.0 - pair.rho.abs() < 1e-6 => (following.first_angle)(i, j),
                    Err(_) => angle_of(pair),
                };
                Close { place, stds: pair.std, angle, signs: [pair.rho.signum(), next.rho.signum()] }
            })
        };
        let places = 0..if threshold > 0.0 { self.kernels.len() } else { 0 };
        following.pairs = places.into_par_iter().filter_map(close).collect();
        close_pairs::advance(self.net, &mut following.pairs, watch)?;
        self.following = Some(following);
        Ok(())
    }

    fn add_layer(&mut self, watch: &Watch) -> Result<()> {
        let (net, layer) = (self.net, self.layers_done);
        if layer > 0 {
            self.follow_close_pairs(layer - 1, watch)?;
            update(&mut self.covariances, [&self.kernels; 2], |_, [kernel, _]| net.next_covariance(kernel));
            for &Close { place, angle, signs, .. } in self.following.iter().flat_map(|following| &following.pairs) {
                let [a, b] = self.stds(place, layer);
                self.covariances[place] = signs[1] * a * b * angle.cos();
            }
        }
        if self.resolution > 0.0 {
            let pair = Pair::from_stds(self.trajectories.map(|of_side| of_side[0][layer].std), self.covariances[0]);
            if pair.residual().powi(2) < self.resolution {
                self.covariances[0] = pair.rho.signum() * pair.std[0] * pair.std[1];
            }
        }
        let of_slope = net.slope.as_ref().map(|slope| (slope, &mut self.slope_kernels, true));
        for (phi, out, is_slope) in [(&net.phi, &mut self.kernels, false)].into_iter().chain(of_slope) {
            let point = |trajectory: &Trajectory| {
                let Diagonal { std, kernel, slope_kernel, .. } = trajectory[layer];
                Point { std, energy: if is_slope { slope_kernel } else { kernel } }
            };
            let [rows, columns] = self.trajectories.map(|of_side| of_side.iter().map(point).collect::<Vec<_>>());
            Tile { rows: &rows, columns: &columns, covariances: &self.covariances, symmetric: self.symmetric }
                .kernels(phi, out, watch)?;
        }
        update(&mut self.tangents, [&self.kernels, &self.slope_kernels], |last, [kernel, slope_kernel]| {
            kernel + slope_kernel * if layer > 0 { net.next_covariance(last) } else { last }
        });
        self.layers_done += 1;
        Ok(())
    }
}
