//! The shaders and constants that a ridge job keeps on a device.

use std::ops::RangeInclusive;

use crate::backend::gpu::{Gpu, Shader};
use crate::compute::ridge::job::Job;
use crate::compute::ridge::synthetic::Spiked;
use crate::compute::risk::Table;
use crate::compute::stack::Stack;
use crate::compute::{draw, features};
use crate::error::Result;
use crate::math::nearest_power_of_two;
use crate::model::Activation;
use crate::rng::draws::Recipe;
use crate::theory::scaled_series::MAX_ORDERS;

pub struct OnDevice {
    pub draw: Shader,
    /// For each activation.
    pub features: Vec<Shader>,
    /// For each teacher, with a row of gains and a row of scales that are 0 but for its own labellings. Empty if the host
    /// makes the labels.
    pub teachers: Vec<(Shader, Stack)>,
    /// Each column of labels is divided by this, to suit f32.
    pub label_units: Vec<f64>,
    /// For the exact risk, each activation's table, and a column of each labelling's Hermite coefficients.
    pub exact: Option<(Vec<Table>, Stack)>,
}

impl OnDevice {
    pub fn new(job: &Job, gpu: &Gpu) -> Result<Self> {
        let (settings, labellings) = (&job.settings, job.sweep.labellings.len());
        let label_size =
            |at: usize| job.pool.as_ref().map_or_else(|| job.teacher(at).energy.sqrt(), |pool| pool.largest_label(at));
        let label_units: Vec<f64> =
            job.sweep.columns(0..labellings).map(|at| nearest_power_of_two(label_size(at).max(1e-100))).collect();
        let exact = || {
            let scales = job.sweep.datasets.iter().map(|dataset| Spiked::new(job, dataset).likely_scales());
            let widen =
                |a: RangeInclusive<f64>, b: RangeInclusive<f64>| a.start().min(*b.start())..=a.end().max(*b.end());
            let scales = scales.reduce(widen).unwrap_or(1.0..=1.0);
            let tables =
                job.scaled.iter().map(|series| Table::new(gpu, series, scales.clone())).collect::<Result<_>>()?;
            let coefficient = |order: usize, at: usize| (job.teacher(at).coefficient(order) / label_units[at]) as f32;
            Ok((tables, Stack::constant(gpu, MAX_ORDERS, labellings, coefficient)?))
        };
        let teacher = |(nth, phi): (usize, &Activation)| {
            let scale = |at: usize| if job.sweep.labellings[at].teacher == nth { label_units[at].recip() } else { 0.0 };
            let scalings = Stack::constant(gpu, 2, labellings, |row, at| [1.0, scale(at) as f32][row])?;
            Ok((features::shader(Some(phi.expr())), scalings))
        };
        Ok(Self {
            teachers: job.teachers_for_shaders().iter().enumerate().map(teacher).collect::<Result<_>>()?,
            draw: draw::shader(&Recipe::NORMAL, gpu.tuning.int64),
            features: settings.activations.iter().map(|sigma| features::shader(Some(sigma.expr()))).collect(),
            exact: settings.test_samples.is_none().then(exact).transpose()?,
            label_units,
        })
    }
}
