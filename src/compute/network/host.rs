//! Networks on the CPU: as the same sums that one layer gives, or neuron by neuron.

use faer::MatRef;

use super::job::{Case, NetworkJob, Path, Products, VisitProducts, strayed};
use super::{model, pair_cpu};
use crate::backend::Device;
use crate::compute::layer::Sums;
use crate::compute::ops::cpu::CpuOps;
use crate::compute::ops::host_values::as_f64;
use crate::compute::ops::interface::Program;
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
                let factors = pivoted::on_cpu(kernel, model::FULL_RANGE, pivoted::Resolution::F32, false);
                let root = factors.map_or_else(|| strayed(self.points), |factors| factors.root);
                let normals = self.readout_normals(depth).on_cpu(&[trial]).values();
                let output = |column: &[f64]| column.iter().zip(&normals).map(|(r, &z)| r * f64::from(z)).sum::<f64>();
                values.extend((0..self.points).map(|point| neurons.sqrt() * output(root.col_as_slice(point))));
            } else {
                values.extend(kernel.col_iter().flat_map(|column| column.iter().map(|entry| neurons * entry)));
            }
            visit(Sums { trial, width: case.width, activation: channel, values: &values });
        };
        if let Path::Pair(pair, _) = self.path {
            return pair_cpu::run(self, pair, device, trials, &mut deliver, None);
        }
        self.for_each_program(device, trials, |program, ops, case| {
            program.draw(ops, case.neurons, &case.depth_numbers(), &mut |depth, kernel| {
                let lost = ops.has_strayed().then(|| strayed(self.points));
                deliver(
                    ops.trial,
                    case,
                    case.at_depth(depth),
                    lost.as_ref().map_or(as_f64(kernel), |lost| lost.as_ref()),
                );
                Ok(())
            })
        })
    }

    /// Shows all the neurons of the last states on two points, on this thread. It may show those of other trials too,
    /// from the same [runs](Self::trials_together). Gives a channel's number for each of its networks that strayed.
    pub fn products_on_cpu(
        &self,
        device: Device<'_>,
        trials: &[u64],
        visit: &mut VisitProducts<'_>,
    ) -> Result<Vec<usize>> {
        let mut strayed = Vec::new();
        if let Path::Pair(pair, _) = self.path {
            let mut deliver = |_, _: &Case, (_, channel), kernel: MatRef<'_, f64>| {
                strayed.extend(kernel[(0, 0)].is_nan().then_some(channel));
            };
            return pair_cpu::run(self, pair, device, trials, &mut deliver, Some(visit)).map(|()| strayed);
        }
        let mut values = Vec::new();
        self.for_each_program(device, trials, |program, ops, case| {
            program.draw_states(ops, case.neurons, &case.depth_numbers(), &mut |depth, _, states| {
                let ((_, channel), states) = (case.at_depth(depth), as_f64(states));
                values.clear();
                values.extend(states.col(0).iter().zip(states.col(1).iter()).map(|(a, b)| (a * b) as f32));
                visit(Products { channel, first_trial: ops.trial, trials: 1, values: &values });
                strayed.extend(ops.has_strayed().then_some(channel));
                Ok(())
            })
        })?;
        Ok(strayed)
    }

    fn for_each_program(
        &self,
        device: Device<'_>,
        trials: &[u64],
        mut draw: impl FnMut(&dyn Program, &CpuOps<'_>, &Case) -> Result<()>,
    ) -> Result<()> {
        let Path::Layers { ref programs, arithmetic } = self.path else { return Ok(()) };
        for (&trial, case) in trials.iter().flat_map(|trial| std::iter::repeat(trial).zip(&self.cases)) {
            let (program, go_on) = (&*programs[case.model], &|| device.check_stop());
            draw(program, &CpuOps::new(program.constants(), self.key, trial, arithmetic, go_on), case)?;
        }
        Ok(())
    }
}
