//! `layernorm` and `rmsnorm`: y = c / √(mean c² + ε) in each column, where c is h, for `layernorm` less its mean.
//!
//! Backward, with g centred likewise, the gradient is (g − y · mean(g y)) / √(mean c² + ε).

use crate::compute::pivoted::FLOOR;
use crate::error::{Result, require};
use crate::model::expr::{Expr, Operator};
use crate::model::function::Function;
use crate::network::arguments::Arguments;
use crate::network::layer::{Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;
use crate::network::state::{State, Trial};

pub const USUAL_EPSILON: f64 = 1e-5;
/// A smaller share of the mean square is lost when f32 takes the mean away.
const LEAST_CENTRED: f64 = 1e-8;
/// In the limit, a smaller share is lost in the quadratures' errors, unless it was worked out apart from the mean.
const LEAST_SUBTRACTED: f64 = 1e-7;

#[derive(Clone, Copy)]
pub struct Norm {
    pub is_centred: bool,
    pub epsilon: f64,
}

fn build(is_centred: bool, arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Norm { is_centred, epsilon: arguments.number("eps", 0.0..=1e30)?.unwrap_or(USUAL_EPSILON) }))
}

pub fn build_layernorm(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    build(true, arguments)
}

pub fn build_rmsnorm(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    build(false, arguments)
}

impl Norm {
    /// Each point's mean c².
    fn variances(self, input: &Limit) -> Vec<f64> {
        if let Some(covariances) = input.covariances.as_ref().filter(|_| self.is_centred) {
            return covariances.diagonal().to_vec();
        }
        let of_point =
            |(&square, &mean): (&f64, &f64)| (square - if self.is_centred { mean * mean } else { 0.0 }).max(0.0);
        input.kernel.diagonal().iter().zip(&input.means).map(of_point).collect()
    }

    /// What each point is multiplied by. One of zeros stays so, even with no ε.
    fn factors(self, input: &Limit) -> Vec<f64> {
        let of_point = |variance: f64| {
            Some(variance + self.epsilon).filter(|&sum| sum > 0.0).map_or(1.0, |sum| sum.sqrt().recip())
        };
        self.variances(input).into_iter().map(of_point).collect()
    }
}

impl Layer for Norm {
    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        walk.note_width(&input);
        let factors = self.factors(&input);
        let is_resolved = |(variance, square): (&f64, &f64)| variance + self.epsilon >= LEAST_SUBTRACTED * square;
        require!(
            input.covariances.is_some() || self.variances(&input).iter().zip(input.kernel.diagonal()).all(is_resolved),
            "the input of {} is so nearly constant that f64 cannot take its mean away",
            walk.layer()
        );
        let (kernel, covariances) = match (self.is_centred, input.covariances) {
            (true, Some(covariances)) => (covariances, None),
            (true, None) => (input.kernel.plus_outer(-0.5, &input.means, &input.means), None),
            (false, covariances) => (input.kernel, covariances),
        };
        let mean = |(mean, factor): (&f64, &f64)| if self.is_centred { 0.0 } else { mean * factor };
        Ok(Limit {
            kernel: kernel.rescaled(&factors),
            covariances: covariances.map(|covariances| covariances.rescaled(&factors)),
            tangent: input.tangent.map(|tangent| tangent.rescaled(&factors)),
            means: input.means.iter().zip(&factors).map(mean).collect(),
            ..input
        })
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (Self { is_centred, epsilon }, before, factors) = (*self, input.units(), self.factors(&input));
        require!(
            self.variances(&input)
                .iter()
                .zip(input.kernel.diagonal())
                .all(|(centred, all)| *centred >= LEAST_CENTRED * all),
            "the input of {} is so nearly constant that f32 cannot take its mean away",
            planner.walk.layer()
        );
        let output = self.limit(input, &mut planner.walk)?;
        let (after, constants) = (output.units(), &mut planner.constants);
        // The mean square and ε, over their sum in the limit.
        let of_square = constants.row(|point| (before.state[point] * factors[point]).powi(2));
        let of_epsilon = constants.row(|point| (epsilon * factors[point].powi(2)).max(FLOOR.into()));
        let inverse_root = Expr::binary(Operator::Divide, Expr::Constant(1.0), Expr::call(Function::Sqrt, Expr::X));
        let mut inverse_root = |from: &[f64], to: &[f64]| {
            constants.map(&inverse_root, [0.0, 1e30], |point| [1.0, factors[point] * from[point] / to[point]])
        };
        let (forth, back) =
            (inverse_root(&before.state, &after.state), inverse_root(&before.gradient, &after.gradient));
        let minus_one = constants.row(|_| -1.0);
        let minus_square = constants.row(|point| -after.state[point].powi(2));
        let centre = move |state: &State, trial: &Trial<'_>| match is_centred {
            true => {
                let mean = trial.column_means(state)?;
                Ok(state.shifted(trial.ops.multiply(&mean, &trial.ops.constant(minus_one), None)?, trial))
            }
            false => Result::Ok(state.clone()),
        };

        let forward: Forward = Box::new(move |input, trial| {
            let (ops, centred) = (trial.ops, centre(input, trial)?);
            let [square] = trial.column_products([[&centred, &centred]])?;
            let variance = ops.multiply(&square, &ops.constant(of_square), Some(&ops.constant(of_epsilon)))?;
            let output = centred.scaled(ops.map(&variance, forth)?, None);
            Ok((
                output.clone(),
                Box::new(move |gradient, trial, _| {
                    let (ops, gradient) = (trial.ops, gradient.kept(trial)?);
                    let ([along], scales) = (trial.column_products([[&gradient, &output]])?, ops.map(&variance, back)?);
                    let along =
                        ops.multiply(&ops.multiply(&along, &ops.constant(minus_square), None)?, &scales, None)?;
                    Ok(centre(&gradient, trial)?.blended(scales, output.clone(), along))
                }),
            ))
        });
        Ok((output, forward))
    }
}
