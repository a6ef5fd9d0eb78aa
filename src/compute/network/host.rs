//! Networks on the CPU, as the same sums that one layer gives.

use faer::MatRef;

use super::job::{Case, NetworkJob, Path, strayed};
use super::{model, pair_cpu};
use crate::backend::Device;
use crate::compute::layer::Sums;
use crate::compute::ops::cpu::{CpuOps, wide};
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
                let factors = pivoted::on_cpu(kernel, model::WIDE_RANGE, pivoted::Resolution::NARROW, false);
                let root = factors.map_or_else(|| strayed(self.points), |factors| factors.root);
                let normals = self.readout_normals(depth).on_cpu(&[trial]).values();
                let output = |column: &[f64]| column.iter().zip(&normals).map(|(r, &z)| r * f64::from(z)).sum::<f64>();
                values.extend((0..self.points).map(|point| neurons.sqrt() * output(root.col_as_slice(point))));
            } else {
                values.extend(kernel.col_iter().flat_map(|column| column.iter().map(|entry| neurons * entry)));
            }
            visit(Sums { trial, width: case.width, activation: channel, values: &values });
        };
        let (programs, is_wide) = match &self.path {
            Path::Pair(pair, _) => return pair_cpu::run(self, *pair, device, trials, &mut deliver),
            Path::Layers { programs, is_wide } => (programs, *is_wide),
        };
        for (&trial, case) in trials.iter().flat_map(|trial| std::iter::repeat(trial).zip(&self.cases)) {
            let (program, go_on) = (&programs[case.model], &|| device.check_stop());
            let ops = CpuOps {
                constants: program.constants(),
                key: self.key,
                trial,
                is_wide,
                go_on,
                has_strayed: false.into(),
            };
            program.draw(&ops, case.neurons, &case.depth_numbers(), &mut |depth, kernel| {
                let lost = ops.has_strayed.get().then(|| strayed(self.points));
                deliver(trial, case, case.at_depth(depth), lost.as_ref().map_or(wide(kernel), |lost| lost.as_ref()));
                Ok(())
            })?;
        }
        Ok(())
    }
}
