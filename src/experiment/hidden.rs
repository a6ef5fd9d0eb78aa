//! The hidden layers: how many there are, which kernel is wanted of them, and what that takes to find or to draw.

use serde::{Deserialize, Serialize};

use super::layer::FirstLayer;
use crate::compute::network::model::{self, Model};
use crate::compute::network::{Inputs, MAX_DEEP_NEURONS, MAX_POINTS, NetworkJob};
use crate::error::{Error, Result, bad_input, require};
use crate::math::sorted;
use crate::memory::require_memory;
use crate::message::{Message, message};
use crate::model::{Activation, Architecture, KernelKind, Pair, Points, Sampler};
use crate::report::brief;
use crate::rng::counter::{MAX_NEURONS, key};
use crate::setting::{DEPTH, KERNEL_NTK, PRECISION, ROWS, SAMPLER, SIGMA, WEIGHTS};
use crate::stored::is_default;
use crate::theory::kernel::{checked_scaling, require_no_overflow};
use crate::theory::limits::{self, Trajectory};
use crate::watch::Watch;

const MAX_DEPTHS: usize = 64;

/// A run has a *channel* for each activation at each depth, in that order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hidden {
    /// Rising.
    #[serde(skip_serializing_if = "is_one_layer")]
    pub depths: Vec<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub kernel: KernelKind,
}

/// How far down a list of depths an activation gets.
pub struct Reach {
    /// How many of them, from the first.
    pub depths: usize,
    /// Why not all.
    pub cause: Option<Error>,
}

/// Why a network that was drawn has no kernel.
pub fn strayed(phi: &Activation) -> Error {
    bad_input!(
        "a network of '{phi}' strayed so far from its limit that f32 cannot hold it; use wider layers, a smaller {DEPTH}, or another {SIGMA}"
    )
}

fn is_one_layer(depths: &[usize]) -> bool {
    depths == [1]
}

impl Default for Hidden {
    fn default() -> Self {
        Self { depths: vec![1], kernel: KernelKind::Nngp }
    }
}

impl Hidden {
    pub fn new(depths: &[usize], kernel: KernelKind, layer: &FirstLayer) -> Result<Self> {
        let mut depths = if depths.is_empty() { vec![1] } else { depths.to_vec() };
        depths.sort_unstable();
        depths.dedup();
        require!(depths.len() <= MAX_DEPTHS, "{DEPTH} takes up to {MAX_DEPTHS} values");
        require!(
            is_one_layer(&depths) || layer.sampler == Sampler::Projected,
            "a deep network is drawn with no weight matrix, which is exact only for Gaussian weights in f32; with a {DEPTH} above 1, leave out {WEIGHTS}, {PRECISION} and {SAMPLER}"
        );
        Ok(Self { depths, kernel })
    }

    /// Whether the kernel is more than one layer's mean of independent summands.
    pub fn is_deep_or_tangent(&self) -> bool {
        !is_default(self)
    }

    pub fn is_tangent(&self) -> bool {
        self.kernel == KernelKind::Ntk
    }

    pub fn deepest(&self) -> usize {
        self.depths[self.depths.len() - 1]
    }

    pub fn widest(&self) -> usize {
        if self.is_deep_or_tangent() { MAX_DEEP_NEURONS } else { MAX_NEURONS }
    }

    /// Each channel's activation and depth.
    pub fn channels<'a>(&self, activations: &'a [Activation]) -> Vec<(&'a Activation, usize)> {
        activations.iter().flat_map(|phi| self.depths.iter().map(move |&depth| (phi, depth))).collect()
    }

    pub fn architecture(&self, phi: &Activation, layer: &FirstLayer) -> Result<Architecture> {
        Architecture::new(phi, self.kernel, layer.sigma, layer.bias)
    }

    /// The limiting kernel at each depth, in row order.
    pub fn limits(
        &self,
        phi: &Activation,
        layer: &FirstLayer,
        rows: &Points,
        columns: Option<&Points>,
        watch: &Watch,
    ) -> Result<Vec<Vec<f64>>> {
        limits::matrices(&self.architecture(phi, layer)?, rows, columns, &self.depths, watch)
    }

    /// At each depth, how far the closest pair's limit moves if it counts as parallel once f32 cannot tell it apart.
    pub fn unresolved(&self, phi: &Activation, layer: &FirstLayer, points: &Points, watch: &Watch) -> Result<Vec<f64>> {
        let (net, closest) = (self.architecture(phi, layer)?, closest_pair(points, watch)?);
        let resolution = Inputs::resolution(is_pair(layer, points.stds.len()));
        let blurred = limits::entry_resolved_to(&net, points.pair(closest), resolution, &self.depths, watch)?;
        let [row, column] = closest.map(|at| Points::listed(vec![(points.direction)(at)], vec![points.stds[at]]));
        let exact = limits::matrices(&net, &row, Some(&column), &self.depths, watch)?;
        Ok(exact.iter().zip(blurred).map(|(exact, blurred)| (exact[0] - blurred).abs()).collect())
    }

    /// Refuses at once if networks on this many points cannot be drawn, with `matrices` more of P × P for each channel.
    pub fn require_room(&self, layer: &FirstLayer, points: usize, activations: usize, matrices: usize) -> Result<()> {
        let channels = activations * self.depths.len();
        layer.require_memory(points, channels, 4 + matrices * channels)?;
        if !self.is_deep_or_tangent() {
            return Ok(());
        }
        require!(
            points <= MAX_POINTS,
            "networks with a {DEPTH} or {KERNEL_NTK} are drawn on up to {MAX_POINTS} points, not {points}; use {ROWS}"
        );
        let kept = NetworkJob::matrices_kept(self.deepest(), self.is_tangent()) + (1 + matrices) * channels;
        require_memory(8.0 * (points * points) as f64 * kept as f64, message!("use fewer {ROWS}, or a smaller {DEPTH}"))
    }

    /// The same, with only the first `count` depths.
    pub fn first(&self, count: usize) -> Self {
        Self { depths: self.depths[..count].to_vec(), ..*self }
    }

    /// The depths at which the limit fits in f64, and with `is_drawn` the networks in f32 too.
    pub fn reach(
        &self,
        phi: &Activation,
        layer: &FirstLayer,
        points: &Points,
        is_drawn: bool,
        watch: &Watch,
    ) -> Result<Reach> {
        let (net, stds) =
            (self.architecture(phi, layer)?, sorted(points.stds.iter().copied().filter(|&std| std > 0.0)));
        let extremes = sorted(stds.first().into_iter().chain(stds.last()).copied());
        let check = |depth: usize| {
            let trajectories = limits::trajectories(&net, &extremes, depth, watch)?;
            require_no_overflow(phi, &Vec::from_iter(trajectories.iter().map(|layers| layers[depth - 1].limit())))?;
            match is_drawn && !extremes.is_empty() {
                true if self.is_deep_or_tangent() => Model::new(&net, &trajectories, layer.reach()).map(drop),
                true => extremes.iter().try_for_each(|&std| checked_scaling(phi, std, layer.reach()).map(drop)),
                false => Ok(()),
            }
        };
        match check(self.deepest()) {
            Err(cause @ Error::Input(_)) => {
                let depths = self.depths.partition_point(|&depth| check(depth).is_ok());
                Ok(Reach { depths, cause: Some(cause) })
            }
            outcome => outcome.map(|()| Reach { depths: self.depths.len(), cause: None }),
        }
    }

    /// What a device needs for networks on `points`, which have no widths yet. With it, each channel's unit at each
    /// point. Each activation comes with the number of depths that it reaches.
    pub fn job<'a>(
        &self,
        layer: &FirstLayer,
        activations: impl IntoIterator<Item = (&'a Activation, usize)>,
        points: &Points,
        seed: u64,
        watch: &Watch,
    ) -> Result<(NetworkJob, Vec<Vec<f64>>)> {
        let (mut models, mut units, count) = (Vec::new(), Vec::new(), points.stds.len());
        for (phi, reached) in activations {
            let (net, deepest) = (self.architecture(phi, layer)?, self.depths[reached - 1]);
            let trajectories = limits::trajectories(&net, &points.stds, deepest, watch)?;
            models.push(Model::new(&net, &trajectories, layer.reach())?);
            units.extend(self.depths.iter().map(|&depth| point_units(&net, &trajectories, depth.min(deepest))));
        }
        let inputs = if is_pair(layer, count) {
            Inputs::Pair(Pair { rho: points.pair([0, count - 1]).rho, ..Pair::unit(0.0) })
        } else {
            let (factor, rank) = layer.factor(points, watch)?;
            Inputs::Matrix { factor, rank, recipe: layer.recipe() }
        };
        Ok((NetworkJob { key: key(seed), inputs, points: count, models, cases: Vec::new(), readout: false }, units))
    }

    /// What a caption adds to the first layer's.
    pub fn caption(&self) -> String {
        let depth = match self.depths[..] {
            [depth] if depth > 1 => format!(", depth L = {depth}"),
            _ => String::new(),
        };
        format!("{depth}{}", if self.is_tangent() { ", tangent kernel" } else { "" })
    }
}

/// Whether networks on this many points take the fused loop.
pub fn is_pair(layer: &FirstLayer, points: usize) -> bool {
    points <= 2 && layer.sampler == Sampler::Projected
}

pub fn point_units(net: &Architecture, trajectories: &[Trajectory], depth: usize) -> Vec<f64> {
    trajectories.iter().map(|trajectory| model::unit(net, &trajectory[depth - 1])).collect()
}

/// The two points that are nearest to parallel without being so, if there are such.
fn closest_pair(points: &Points, watch: &Watch) -> Result<[usize; 2]> {
    let (correlations, count) = (points.correlations(watch)?, points.stds.len());
    let angle = |(i, j): (usize, usize)| match correlations[(i, j)].abs() {
        rho if rho < 1.0 - 1e-12 => rho.acos(),
        _ => Some(points.angle(i, points, j)).filter(|&angle| angle > 0.0).unwrap_or(f64::INFINITY),
    };
    let pairs = (0..count).flat_map(|i| (0..i).map(move |j| (angle((i, j)), [i, j])));
    Ok(pairs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1)
}

/// The share of `size` by which an entry can be off, if the width would have it far closer.
fn unresolved_share(unresolved: f64, size: f64, width: usize) -> Option<String> {
    (unresolved > 0.3 * size / (width as f64).sqrt()).then(|| brief(100.0 * unresolved / size))
}

/// For networks on many points, whose other entries are right.
pub fn unresolved_warning(unresolved: f64, size: f64, width: usize) -> Option<Message> {
    let share = unresolved_share(unresolved, size, width)?;
    Some(message!(
        "two of the points come closer than f32 can follow and are drawn as parallel, which moves their entry by {share}% of the largest; leave one out, or measure that pair alone"
    ))
}

/// For networks on two points, which then show nothing that is right.
pub fn unresolved_refusal(unresolved: f64, size: f64, width: usize) -> Option<Error> {
    let share = unresolved_share(unresolved, size, width)?;
    Some(bad_input!(
        "the two points come closer than f32 can follow, which would move their entry by {share}% of its size; use a smaller {DEPTH}, or points further apart"
    ))
}
