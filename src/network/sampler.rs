//! Picks how a design is drawn: by the fused loop for a pair, by its layers in f32, or by its layers in f64.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::design::Design;
use super::program::{Inputs, Prepared};
use crate::compute::network::model::{self, Model};
use crate::compute::network::{NetworkJob, Path, RESOLVED_IN_A_PAIR};
use crate::compute::ops::interface::{Arithmetic, Program};
use crate::compute::pivoted::Resolution;
use crate::error::Result;
use crate::model::{Pair, Points};
use crate::rng::counter::Key;
use crate::rng::draws::Recipe;
use crate::watch::Watch;

/// A pair that is somewhat further apart than a factorisation resolves is still blurred by it.
const BLURRED: f64 = 3.0;
/// Pairs at wider angles are far from that.
const WIDEST_DOUBTED: f64 = 0.01;

/// In the order that they are preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    FusedPair,
    F32,
    F64,
}

impl Method {
    /// The share of a point's variance below which it cannot be told from its neighbours.
    pub fn resolution(self) -> f64 {
        match self {
            Self::FusedPair => RESOLVED_IN_A_PAIR,
            Self::F32 => Resolution::F32.least,
            Self::F64 => Resolution::F64.least,
        }
        .into()
    }
}

/// How far the arithmetic may move an entry: by a share of its size, and by an amount.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub share: f64,
    pub amount: f64,
}

impl Allowance {
    /// A tenth of the least that networks of this width stray by.
    pub fn at_width(width: usize) -> Self {
        Self { share: 0.1 / (width as f64).sqrt(), amount: 0.0 }
    }
}

/// All that decides the way, beside the design.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub points: &'a Points,
    /// As in [`Inputs`].
    pub first_weights: Option<Recipe>,
    pub reach: f64,
    pub allowance: Allowance,
    pub watch: &'a Watch,
}

pub struct Choice {
    pub method: Method,
    /// At each depth, how far an entry moves because the method takes close points for parallel.
    pub unresolved: Vec<f64>,
}

impl Setting<'_> {
    pub fn can_fuse(&self, design: &Design) -> bool {
        design.plain.is_some() && self.points.stds.len() <= 2 && self.first_weights.is_none()
    }

    /// The fastest method that is within the allowance, or else the finest.
    pub fn choose(&self, design: &Design) -> Result<Choice> {
        let methods = [if self.can_fuse(design) { Method::FusedPair } else { Method::F32 }, Method::F64];
        let resolutions =
            methods.map(|method| method.resolution() * if method == Method::FusedPair { 1.0 } else { BLURRED });
        let (mut unresolved, mut is_allowed) = ([0, 1].map(|_| vec![0.0f64; design.depths()]), true);
        for pair in self.doubtful_pairs()? {
            let found = design.resolved_entries(
                pair.map(|point| self.points.only(point)),
                &[0.0, resolutions[0], resolutions[1]],
                self.watch,
            )?;
            for (depth, &[exact, size]) in found[0].iter().enumerate() {
                let errors = [1, 2].map(|at| (found[at][depth][0] - exact).abs());
                [0, 1].into_iter().for_each(|at| unresolved[at][depth] = unresolved[at][depth].max(errors[at]));
                let is_too_far = errors[0] > self.allowance.share * size + self.allowance.amount;
                is_allowed &= !is_too_far;
            }
        }
        let chosen = usize::from(!is_allowed);
        Ok(Choice { method: methods[chosen], unresolved: std::mem::take(&mut unresolved[chosen]) })
    }

    /// The closest pair that is not parallel, and the widest in each half-decade of small angles.
    fn doubtful_pairs(&self) -> Result<Vec<[usize; 2]>> {
        let (points, count) = (self.points, self.points.stds.len());
        let correlations = points.correlations(self.watch)?;
        let (mut closest, mut widest) = ((f64::INFINITY, [0, count - 1]), BTreeMap::new());
        for (i, j) in (0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let rho = correlations[(i, j)].abs();
            let angle = if rho < 1.0 - 1e-12 { rho.acos() } else { points.angle(i, points, j) };
            if angle > 0.0 && angle < closest.0 {
                closest = (angle, [i, j]);
            }
            if angle > 0.0 && angle < WIDEST_DOUBTED {
                let known = widest.entry((2.0 * angle.log10()).floor() as i32).or_insert((angle, [i, j]));
                *known = if angle > known.0 { (angle, [i, j]) } else { *known };
            }
        }
        let mut pairs: Vec<_> = [closest]
            .into_iter()
            .chain(widest.into_values())
            .filter(|pair| pair.0.is_finite())
            .map(|pair| pair.1)
            .collect();
        pairs.dedup();
        Ok(pairs)
    }

    /// Refuses a design that f32 cannot hold on inputs of these lengths, even at its usual size.
    pub fn require_room(&self, design: &Design, lengths: &[f64]) -> Result<()> {
        match &design.plain {
            Some(net) if self.can_fuse(design) => {
                Model::new(net, &design.trajectories(lengths, self.watch)?, self.reach).map(drop)
            }
            _ => Prepared::new(design, &Inputs::of_lengths(lengths, self.reach), self.watch).map(drop),
        }
    }

    /// What a device needs for each design's networks, which have no widths yet. With it, for each design at each of its
    /// depths, each point's unit.
    pub fn job(&self, designs: &[Design], key: Key) -> Result<(NetworkJob, Vec<Vec<Vec<f64>>>)> {
        let methods = designs.iter().map(|design| Ok(self.choose(design)?.method)).collect::<Result<Vec<_>>>()?;
        let (points, mut units) = (self.points.stds.len(), Vec::new());
        let path = match methods.into_iter().max().unwrap_or(Method::F32) {
            Method::FusedPair => {
                let mut models = Vec::new();
                for design in designs {
                    let net = design.plain.as_ref().expect("only plain chains are fused");
                    let trajectories = design.trajectories(&self.points.lengths, self.watch)?;
                    let at_depth =
                        |depth: usize| trajectories.iter().map(|layers| model::unit(net, &layers[depth - 1])).collect();
                    units.push(design.networks[0].iter().map(|stage| at_depth(stage.depth)).collect());
                    models.push(Model::new(net, &trajectories, self.reach)?);
                }
                Path::Pair(Pair::unit(self.points.pair([0, points - 1]).rho), models)
            }
            method => {
                let needs_coordinates = designs.iter().any(|design| design.outline.obstacle.is_some());
                let inputs = Inputs::new(self.points, self.first_weights, self.reach, needs_coordinates, self.watch)?;
                let mut programs: Vec<Arc<dyn Program>> = Vec::new();
                for design in designs {
                    let program = Prepared::new(design, &inputs, self.watch)?;
                    units.push(program.units.clone());
                    programs.push(Arc::new(program));
                }
                Path::Layers {
                    programs,
                    arithmetic: if method == Method::F64 { Arithmetic::F64 } else { Arithmetic::F32 },
                }
            }
        };
        Ok((NetworkJob { key, path, points, cases: Vec::new(), readout: false }, units))
    }
}
