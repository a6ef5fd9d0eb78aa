//! `scale(C)`: C h.

use crate::error::Result;
use crate::network::arguments::Arguments;
use crate::network::layer::{Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;

struct Scale(f64);

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Scale(arguments.required_number("factor", -1e30..=1e30)?)))
}

impl Layer for Scale {
    fn limit(&self, input: Limit, _: &mut Walk<'_>) -> Result<Limit> {
        let Self(factor) = *self;
        Ok(Limit {
            kernel: input.kernel.affine(factor * factor, 0.0),
            tangent: input.tangent.map(|tangent| tangent.affine(factor * factor, 0.0)),
            means: input.means.iter().map(|mean| factor * mean).collect(),
            covariances: input.covariances.map(|covariances| covariances.affine(factor * factor, 0.0)),
            ..input
        })
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let before = input.units();
        let output = self.limit(input, &mut planner.walk)?;
        let after = output.units();
        let forth = planner.constants.row(|point| self.0 * before.state[point] / after.state[point]);
        let back = planner.constants.row(|point| self.0 * before.gradient[point] / after.gradient[point]);
        let forward: Forward = Box::new(move |input, trial| {
            let output = input.scaled(trial.ops.constant(forth), None);
            Ok((output, Box::new(move |gradient, trial, _| Ok(gradient.scaled(trial.ops.constant(back), None)))))
        });
        Ok((output, forward))
    }
}
