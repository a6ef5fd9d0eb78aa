//! One finite network's kernel. It is trial 0 of `width`.

use crate::backend::batch::{Batch, BatchJob};
use crate::backend::{Device, Pending};
use crate::compute::layer::{LayerJob, Sums};
use crate::compute::network::NetworkJob;
use crate::error::Result;
use crate::experiment::hidden::Hidden;
use crate::experiment::layer::Network;
use crate::model::activation::Activation;
use crate::model::points::Points;
use crate::run::aside::sample_aside;
use crate::run::devices::Devices;
use crate::stats::Tally;
use crate::watch::Watch;

enum Job {
    Layer(LayerJob),
    Deep(NetworkJob),
}

pub struct OneNetwork<'a> {
    job: Job,
    width: usize,
    /// For each channel, each point's.
    units: Vec<Vec<f64>>,
    /// Each channel's K, which a GPU's sums are centred on.
    limits: Vec<&'a [f64]>,
}

/// Each channel's kernel in row order.
#[derive(Default)]
pub struct Kernels(Vec<Vec<f64>>);

impl Tally for Kernels {
    fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }
}

impl<'a> OneNetwork<'a> {
    pub fn new(
        hidden: &Hidden,
        (layer, activations): (&Network, &[Activation]),
        points: &Points,
        width: usize,
        seed: u64,
        watch: &Watch,
    ) -> Result<Self> {
        let (job, units) = if hidden.is_deep() {
            let (job, units) = hidden.job(layer, activations, points, seed, watch)?;
            (Job::Deep(NetworkJob { cases: hidden.cases(activations.len(), &[width], |_, _| true), ..job }), units)
        } else {
            let scalings: Vec<_> = activations.iter().map(|phi| layer.scalings(phi, points)).collect::<Result<_>>()?;
            let job = LayerJob { widths: vec![width], ..layer.layer_job(points, activations, &scalings, seed, watch)? };
            (Job::Layer(job), scalings.iter().map(|all| all.iter().map(|scaling| scaling.unit).collect()).collect())
        };
        Ok(Self { job, width, units, limits: Vec::new() })
    }

    pub fn draw(self, limits: Vec<&'a [f64]>, devices: &mut Devices<'_>) -> Result<Vec<Vec<f64>>> {
        sample_aside(&Self { limits, ..self }, 0..1, 1, "drawing the network", devices).map(|kernels| kernels.0)
    }
}

impl BatchJob for OneNetwork<'_> {
    type Tally = Kernels;

    fn submit<'a>(&'a self, device: Device<'a>, _: &Batch) -> Result<Pending<'a, Kernels>> {
        let (size, width, mut kernels) = (self.units[0].len(), self.width as f64, vec![Vec::new(); self.units.len()]);
        let unit = |at: usize, i: usize, j: usize| self.units[at][i] * self.units[at][j];
        let centre = |at: usize, i: usize, j: usize| self.limits[at][i * size + j] / unit(at, i, j);
        let mut keep = |sums: Sums<'_>| {
            let entry =
                |i: usize, j: usize| sums.values[i.max(j) * size + i.min(j)] * unit(sums.activation, i, j) / width;
            kernels[sums.activation] = (0..size * size).map(|at| entry(at / size, at % size)).collect();
        };
        match &self.job {
            Job::Layer(job) => job.run_one(device, &centre, &mut keep)?,
            Job::Deep(job) => job.run_one(device, &mut keep)?,
        }
        Ok(Box::new(|| Ok(Kernels(kernels))))
    }
}
