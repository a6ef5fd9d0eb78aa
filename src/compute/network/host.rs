//! Networks on the CPU, as the same sums that one layer gives.

use faer::MatRef;

use super::job::{Case, Inputs, NetworkJob, strayed};
use super::{matrix_cpu, model, pair_cpu};
use crate::backend::Device;
use crate::compute::layer::Sums;
use crate::compute::pivoted;
use crate::error::Result;

impl NetworkJob {
    /// Runs on this thread. The sums are the width times each kernel, or with a readout its root times the outputs.
    /// They are NaN for a network that has strayed so far from its limit that f32 cannot hold it.
    pub fn run_on_cpu(&self, device: Device<'_>, trials: &[u64], visit: &mut dyn FnMut(Sums<'_>)) -> Result<()> {
        let mut values = Vec::new();
        let mut deliver = |trial: u64, case: &Case, (depth, channel): (usize, usize), kernel: MatRef<'_, f64>| {
            let (kernel, neurons) = (kernel.submatrix(0, 0, self.points, self.points), case.neurons as f64);
            values.clear();
            if self.readout {
                // Given the kernel Q = RᵀR, the outputs are Rᵀz.
                let factors = pivoted::on_cpu(kernel, model::WIDE_RANGE, false);
                let root = factors.map_or_else(|| strayed(self.points), |factors| factors.root);
                let normals = self.fresh(depth, 0..1).on_cpu(&[trial]).values();
                let output = |column: &[f64]| column.iter().zip(&normals).map(|(r, &z)| r * f64::from(z)).sum::<f64>();
                values.extend((0..self.points).map(|point| neurons.sqrt() * output(root.col_as_slice(point))));
            } else {
                values.extend(kernel.col_iter().flat_map(|column| column.iter().map(|entry| neurons * entry)));
            }
            visit(Sums { trial, width: case.width, activation: channel, values: &values });
        };
        match &self.inputs {
            Inputs::Pair(pair) => pair_cpu::run(self, *pair, device, trials, &mut deliver),
            Inputs::Matrix { .. } => matrix_cpu::run(self, device, trials, &mut deliver),
        }
    }
}
