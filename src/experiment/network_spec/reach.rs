//! What memory and the arithmetic allow of a network, and what is said where they do not.

use super::NetworkSpec;
use super::jobs::setting;
use crate::compute::network::{MAX_DEEP_NEURONS, MAX_POINTS};
use crate::error::{Error, Result, bad_input, require};
use crate::experiment::layer::FirstLayer;
use crate::math::sorted;
use crate::model::{Activation, Points};
use crate::network::sampler::Allowance;
use crate::report::brief;
use crate::rng::counter::MAX_NEURONS;
use crate::setting::{DEPTH, KERNEL_NTK, NETWORK, ROWS, SIGMA};
use crate::theory::kernel::{checked_scaling, require_no_overflow};
use crate::watch::Watch;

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

/// For networks whose closest points are drawn as parallel, if the width would have their entry far closer than that.
pub fn unresolved_refusal(unresolved: f64, size: f64, width: usize) -> Option<Error> {
    (unresolved > 0.3 * size / (width as f64).sqrt()).then(|| {
        bad_input!(
            "two points come closer than this run's arithmetic can follow, which would move their entry by {}% of its size; use a smaller {DEPTH}, or points further apart",
            brief(100.0 * unresolved / size)
        )
    })
}

impl NetworkSpec {
    pub fn widest(&self) -> usize {
        if !self.is_one_layer() { MAX_DEEP_NEURONS } else { MAX_NEURONS }
    }

    /// Refuses at once if networks on this many points cannot be drawn, with `matrices` more of P × P for each channel.
    pub fn require_room(&self, layer: &FirstLayer, points: usize, activations: usize, matrices: usize) -> Result<()> {
        let channels = activations * self.depths.len();
        layer.require_memory(points, channels, 4 + matrices * channels)?;
        if self.is_one_layer() {
            return Ok(());
        }
        require!(
            points <= MAX_POINTS,
            "networks with a {DEPTH}, a {NETWORK} or {KERNEL_NTK} are drawn on up to {MAX_POINTS} points, not {points}; use {ROWS}"
        );
        Ok(())
    }

    /// The depths at which the limit fits in f64, and if they are drawn at some width, the networks in f32 too.
    pub fn reach(
        &self,
        phi: &Activation,
        layer: &FirstLayer,
        points: &Points,
        drawn_width: Option<usize>,
        watch: &Watch,
    ) -> Result<Reach> {
        let alive = points.lengths.iter().zip(&points.stds).filter(|&(_, &std)| std > 0.0);
        let lengths = sorted(alive.map(|(&length, _)| length));
        let extremes = sorted(lengths.first().into_iter().chain(lengths.last()).copied());
        let check = |depths: usize| {
            let design = self.first(depths).design_at(drawn_width, phi, layer)?;
            design.diagonals(&extremes, watch)?.iter().try_for_each(|diagonal| require_no_overflow(phi, diagonal))?;
            match drawn_width.filter(|_| !extremes.is_empty()) {
                Some(width) if !self.is_one_layer() => {
                    setting(layer, points, Allowance::at_width(width), watch).require_room(&design, &extremes)
                }
                Some(_) => extremes.iter().try_for_each(|&length| {
                    checked_scaling(phi, libm::hypot(layer.sigma * length, layer.bias), layer.reach()).map(drop)
                }),
                None => Ok(()),
            }
        };
        self.design(phi, layer)?;
        match check(self.depths.len()) {
            Err(cause @ Error::Input(_)) => {
                let depths = Vec::from_iter(1..self.depths.len()).partition_point(|&depths| check(depths).is_ok());
                Ok(Reach { depths, cause: Some(cause) })
            }
            outcome => outcome.map(|()| Reach { depths: self.depths.len(), cause: None }),
        }
    }
}
