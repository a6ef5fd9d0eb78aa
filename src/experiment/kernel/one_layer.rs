//! One finite layer's kernel. It is trial 0 of `width`.

use crate::backend::batch::{Batch, BatchJob};
use crate::backend::{Device, Pending};
use crate::compute::layer::LayerJob;
use crate::error::Result;
use crate::model::scaling::Scaling;
use crate::run::aside::sample_aside;
use crate::run::devices::Devices;
use crate::stats::Tally;

pub struct OneLayer<'a> {
    /// With one width.
    pub job: LayerJob,
    /// For each activation, each point's.
    pub scalings: Vec<Vec<Scaling>>,
    /// Each activation's K, which a GPU's sums are centred on.
    pub limits: Vec<&'a [f64]>,
}

/// Each activation's kernel in row order.
#[derive(Default)]
pub struct Kernels(Vec<Vec<f64>>);

impl Tally for Kernels {
    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }
}

impl OneLayer<'_> {
    pub fn draw(&self, devices: &mut Devices<'_>) -> Result<Vec<Vec<f64>>> {
        sample_aside(self, 0..1, 1, "drawing the layer", devices).map(|kernels| kernels.0)
    }
}

impl BatchJob for OneLayer<'_> {
    type Tally = Kernels;

    fn submit<'a>(&'a self, device: Device<'a>, _: &Batch) -> Result<Pending<'a, Kernels>> {
        let (size, width, mut kernels) = (self.job.points(), self.job.widths[0] as f64, Vec::new());
        let unit = |at: usize, i: usize, j: usize| self.scalings[at][i].unit * self.scalings[at][j].unit;
        let centre = |at: usize, i: usize, j: usize| self.limits[at][i * size + j] / unit(at, i, j);
        self.job.run_one(device, &centre, &mut |sums| {
            let entry =
                |i: usize, j: usize| sums.values[i.max(j) * size + i.min(j)] * unit(sums.activation, i, j) / width;
            kernels.push((0..size * size).map(|at| entry(at / size, at % size)).collect());
        })?;
        Ok(Box::new(|| Ok(Kernels(kernels))))
    }
}
