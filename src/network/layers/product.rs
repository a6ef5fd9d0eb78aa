//! `product(A, B)`: A(h) ⊙ B(h), as in a gate.

use crate::error::{Result, require};
use crate::model::expr::Expr;
use crate::network::arguments::Arguments;
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::{LARGEST_VALUE, Planner};

struct Product([Chain; 2]);

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Product([arguments.branch()?, arguments.branch()?])))
}

impl Product {
    fn of(&self, a: Limit, b: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        require!(a.width == b.width, "the two parts of {} have the widths {} and {}", walk.layer(), a.width, b.width);
        walk.note_width(&a);
        if !self.0.iter().any(Chain::is_independent) {
            walk.has_no_limit("has a path through each part that crosses no dense layer");
        }
        // For independent parts, Cov(AB) = Cov(A) E BB + E A E A Cov(B).
        let is_nearly_constant = a.covariances.is_some() || b.covariances.is_some();
        Ok(Limit {
            covariances: is_nearly_constant.then(|| a.centred().times(&b.kernel).plus(&b.centred().rescaled(&a.means))),
            width: a.width,
            depth: a.depth.max(b.depth),
            is_gaussian: false,
            tangent: a.tangent.zip(b.tangent).map(|(of_a, of_b)| of_a.times(&b.kernel).plus(&of_b.times(&a.kernel))),
            kernel: a.kernel.times(&b.kernel),
            means: a.means.iter().zip(&b.means).map(|(a, b)| a * b).collect(),
        })
    }
}

impl Layer for Product {
    fn is_independent(&self) -> bool {
        self.0.iter().all(Chain::is_independent)
    }

    fn joins_columns(&self) -> bool {
        self.0.iter().any(Chain::joins_columns)
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let (a, b) = (self.0[0].limit(input.clone(), walk)?, self.0[1].limit(input, walk)?);
        self.of(a, b, walk)
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (a, through_a) = self.0[0].prepare(input.clone(), planner)?;
        let (b, through_b) = self.0[1].prepare(input, planner)?;
        let parts = [a.units(), b.units()];
        let output = self.of(a, b, &mut planner.walk)?;
        let whole = output.units();
        let scaling = |point: usize| [1.0, parts[0].state[point] / whole.state[point] * parts[1].state[point]];
        let forth = planner.constants.map(&Expr::X, [0.0, LARGEST_VALUE], scaling);
        let back = [[0, 1], [1, 0]].map(|[own, other]| {
            planner
                .constants
                .row(|point| parts[own].gradient[point] / whole.gradient[point] * parts[other].state[point])
        });
        let forward: Forward = Box::new(move |input, trial| {
            let ((a, back_through_a), (b, back_through_b)) = (through_a(input, trial)?, through_b(input, trial)?);
            Ok((
                a.multiplied(&b).mapped(forth),
                Box::new(move |gradient, trial, weights| {
                    let [to_a, to_b] = back.map(|row| gradient.scaled(trial.ops.constant(row), None));
                    let by_a = back_through_a(&to_a.multiplied(&b), trial, weights)?;
                    Ok(back_through_b(&to_b.multiplied(&a), trial, weights)?.plus(by_a, trial))
                }),
            ))
        });
        Ok((output, forward))
    }
}
