//! The networks that are tried, and their limiting kernels.

use std::f64::consts::SQRT_2;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::Predict;
use crate::data::Table;
use crate::error::{Result, bad_input, require};
use crate::experiment::hidden::Hidden;
use crate::experiment::layer::{FirstLayer, Layer};
use crate::experiment::require_activations;
use crate::math::linalg::dot;
use crate::math::panels::Symmetric;
use crate::math::sorted;
use crate::model::{Activation, Points, Sampler};
use crate::network::design::Design;
use crate::results::PredictResult;
use crate::setting::{ACTIVATION, BIAS, DEPTH, NETWORK, SIGMA};
use crate::theory::kernel::require_finite;
use crate::theory::phase::require_critical_sigma;
use crate::watch::Watch;

const USUAL_DEPTH: usize = 3;
const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// With one depth.
    pub hidden: Hidden,
    pub phi: Activation,
    pub sigma: f64,
    pub bias: f64,
}

impl Predict {
    /// Every pairing of the lists.
    pub(super) fn candidates(&self) -> Result<Vec<Candidate>> {
        require_activations(&self.activations)?;
        let has_depth = self.network.as_ref().is_none_or(|text| text.contains('L'));
        let depths = if self.depths.is_empty() && has_depth { &[USUAL_DEPTH] } else { &self.depths[..] };
        let layer = Layer { critical: self.critical, ..Layer::default() };
        let (hidden, activations) =
            Hidden::new(self.network.as_deref(), depths, self.kernel, &self.activations, &layer)?;
        let biases = if self.biases.is_empty() { vec![1.0] } else { sorted(self.biases.iter().copied()) };
        let count = activations.len()
            * hidden.depths.len()
            * biases.len()
            * (self.sigmas.len() + usize::from(self.critical)).max(1);
        require!(
            count <= MAX_CANDIDATES,
            "{ACTIVATION}, {DEPTH}, {SIGMA} and {BIAS} may make {MAX_CANDIDATES} networks, not {count}"
        );
        let mut candidates = Vec::new();
        for (phi, depth) in hidden.channels(&activations) {
            for &bias in &biases {
                let critical = self.critical.then(|| require_critical_sigma(phi, bias)).transpose()?;
                let usual = (self.sigmas.is_empty() && !self.critical).then_some(SQRT_2);
                for sigma in sorted(self.sigmas.iter().copied().chain(critical).chain(usual)) {
                    candidates.push(Candidate {
                        hidden: Hidden { depths: vec![depth], ..hidden.clone() },
                        phi: phi.clone(),
                        sigma,
                        bias,
                    });
                }
            }
        }
        Ok(candidates)
    }
}

impl Candidate {
    /// The kernel x·y + `offset`², whose predictions are plain ridge's.
    pub fn linear(offset: f64) -> Self {
        Self { hidden: Hidden::default(), phi: Activation::built_in("x"), sigma: 1.0, bias: offset }
    }

    pub fn layer(&self, points: &Table) -> FirstLayer {
        FirstLayer {
            rho: None,
            dim: points.columns(),
            rows: points.rows(),
            pair: [0, 0],
            normalize: false,
            sigma: self.sigma,
            bias: self.bias,
            sampler: Sampler::Projected,
            weights: Default::default(),
            precision: Default::default(),
        }
    }

    pub fn on<'a>(&'a self, points: &'a Arc<Table>) -> Result<LimitKernel<'a>> {
        let design = self.hidden.design(&self.phi, &self.layer(points))?;
        match &design.outline.obstacle {
            Some(obstacle) => Err(bad_input!("{NETWORK} has no limit to predict with: {obstacle}")),
            None => {
                require!(
                    !design.outline.mixes_columns,
                    "{NETWORK} mixes its points, so a row's prediction would depend on the others"
                );
                let lengths = (0..points.rows()).map(|row| points.row(row)).map(|row| dot(&row, &row).sqrt()).collect();
                Ok(LimitKernel { phi: &self.phi, design, points, lengths })
            }
        }
    }

    /// A result that only names it.
    pub fn blank(&self) -> PredictResult {
        PredictResult {
            network: Some(self.hidden.text(&self.phi, self.hidden.deepest())),
            activation: Some(self.phi.name().into()),
            depth: Some(self.hidden.deepest()),
            sigma: Some(self.sigma),
            bias: Some(self.bias),
            ..PredictResult::default()
        }
    }
}

/// One network's, between any rows of a table.
pub struct LimitKernel<'a> {
    phi: &'a Activation,
    design: Design,
    points: &'a Arc<Table>,
    lengths: Vec<f64>,
}

impl LimitKernel<'_> {
    fn points(&self, rows: Range<usize>) -> Points {
        let (table, lengths) = (self.points.clone(), self.lengths[rows.clone()].to_vec());
        let per_length = Vec::from_iter(lengths.iter().map(|&length| if length > 0.0 { length.recip() } else { 0.0 }));
        let direction =
            move |at: usize| table.row(rows.start + at).into_iter().map(|value| value * per_length[at]).collect();
        Points {
            direction: Arc::new(direction),
            dim: self.points.columns(),
            stds: lengths.clone(),
            lengths,
            has_bias: false,
        }
    }

    /// In row order. With no `columns`, it is of the rows by themselves.
    pub fn block(&self, rows: Range<usize>, columns: Option<Range<usize>>, watch: &Watch) -> Result<Vec<f64>> {
        let columns = columns.map(|columns| self.points(columns));
        let entries = self.design.matrices(&self.points(rows), columns.as_ref(), &watch.silent())?.remove(0);
        require_finite(self.phi, &entries).map(|()| entries)
    }

    pub fn diagonal(&self, rows: Range<usize>, watch: &Watch) -> Result<Vec<f64>> {
        let entries = self.design.diagonals(&self.lengths[rows], &watch.silent())?.remove(0);
        require_finite(self.phi, &entries).map(|()| entries)
    }

    /// Of the first `size` rows.
    pub fn among(&self, size: usize, watch: &Watch) -> Result<Symmetric> {
        let phase = watch.begin("finding the training kernel", size * size / 2);
        Symmetric::from_blocks(size, |near, far| {
            let entries = self.block(near.clone(), (near != far).then_some(far), watch)?;
            phase.advance(entries.len()).map(|()| entries)
        })
    }

    /// What a row's entry with itself has beyond its entry with an equal row. Only dropout gives any.
    pub fn nugget(&self, row: usize, watch: &Watch) -> Result<f64> {
        if !self.design.outline.has_masks {
            return Ok(0.0);
        }
        Ok((self.diagonal(row..row + 1, watch)?[0] - self.block(row..row + 1, Some(row..row + 1), watch)?[0]).max(0.0))
    }
}
