//! One small network's whole kernel, by which a GPU is checked.

use super::Drawing;
use crate::backend::replica::{DRAWS, Expected, Replica};
use crate::backend::{Device, Pending};
use crate::compute::cut_down::CutDown;
use crate::compute::networks::Networks;
use crate::error::Result;
use crate::math::largest;

pub struct KernelReplica {
    drawing: Drawing<'static>,
    /// For each channel.
    margins: Vec<f64>,
}

impl KernelReplica {
    pub fn new(networks: &Networks) -> Self {
        let CutDown { mut networks, widths, margins } = networks.cut_down(0);
        let widest = widths[widths.len() - 1];
        match &mut networks {
            Networks::Shallow(job) => job.widths = vec![widest],
            Networks::Deep(job) => job.cases.retain(|case| case.neurons == widest),
        }
        Self { drawing: Drawing::in_units(networks, widest, margins.len(), 0.0625, DRAWS as usize), margins }
    }
}

impl Replica for KernelReplica {
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>> {
        let of_channel = |(kernel, margin): (Vec<f64>, &f64)| {
            let margin = margin * (1.0 + 2.0 * largest(kernel.iter().copied()));
            kernel.into_iter().map(move |entry| Expected::around(entry, margin))
        };
        Ok(self.drawing.draw_one(host, draw)?.into_iter().zip(&self.margins).flat_map(of_channel).collect())
    }

    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>> {
        let kernels = self.drawing.draw_one(device, draw)?;
        Ok(Box::new(move || Ok(kernels.concat())))
    }
}
