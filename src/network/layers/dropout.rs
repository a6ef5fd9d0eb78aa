//! `dropout(P)`: each value is zeroed with probability P, and the rest are divided by 1 − P. Each column has its own mask, in each pass.

use crate::compute::ops::interface::Random;
use crate::error::Result;
use crate::math::special::normal_quantile;
use crate::model::expr::{Expr, Operator};
use crate::model::function::Function;
use crate::network::arguments::Arguments;
use crate::network::layer::{Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;
use crate::network::state::State;
use crate::rng::counter::Purpose;

/// Beyond any normal that is drawn.
const NEVER: f64 = 40.0;

struct Dropout {
    dropped: f64,
}

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Dropout { dropped: arguments.required_number("p", 0.0..=0.999)? }))
}

impl Layer for Dropout {
    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        walk.note_width(&input);
        walk.draws += 1;
        walk.has_masks = true;
        let growth = (1.0 - self.dropped).recip();
        // The mask adds P/(1 − P) of a point's mean square to its variance.
        let added = Vec::from_iter(input.kernel.diagonal().iter().map(|square| self.dropped * growth * square));
        Ok(Limit {
            covariances: input.covariances.map(|covariances| covariances.diagonal_plus(&added)),
            is_gaussian: input.is_gaussian && self.dropped == 0.0,
            kernel: input.kernel.diagonal_times(growth),
            tangent: input.tangent.map(|tangent| tangent.diagonal_times(growth)),
            ..input
        })
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (before, columns, layer) = (input.units(), planner.constants.repeated_columns(), planner.walk.draws);
        let output = self.limit(input, &mut planner.walk)?;
        let after = output.units();
        // A value stays if its normal is below the one that has a chance of P above it.
        let edge = if self.dropped > 0.0 { normal_quantile(self.dropped) } else { NEVER };
        let stays = Expr::call(Function::Step, Expr::binary(Operator::Subtract, Expr::Constant(edge), Expr::X));
        let mut mask = |from: &[f64], to: &[f64]| {
            planner.probed_map(&stays, f32::MAX, |point| [1.0, from[point] / to[point] / (1.0 - self.dropped)])
        };
        let (forth, back) = (mask(&before.state, &after.state), mask(&before.gradient, &after.gradient));
        let random = Random::normal(Purpose::DropoutMasks, layer, columns);
        let forward: Forward = Box::new(move |input, trial| {
            let normals = State::drawn(input.width, Random { round: trial.pass, ..random });
            let output = input.multiplied(&normals.mapped(forth));
            Ok((output, Box::new(move |gradient, _, _| Ok(gradient.multiplied(&normals.mapped(back))))))
        });
        Ok((output, forward))
    }
}
