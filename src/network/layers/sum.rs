//! `sum(A, B)`: A(h) + B(h), and `residual(LAYERS)`: h + LAYERS(h). The sum is kept, so a stream takes one state a block.

use crate::error::{Result, require};
use crate::network::arguments::Arguments;
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;

/// A residual's first part has no layers.
struct Sum([Chain; 2]);

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Sum([arguments.branch()?, arguments.branch()?])))
}

pub fn build_residual(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Sum([Chain::default(), arguments.layers()?])))
}

impl Sum {
    fn is_residual(&self) -> bool {
        self.0[0].0.is_empty()
    }

    fn sum(&self, input: Limit, branch: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let (is_residual, are_equal) = (self.is_residual(), input.width == branch.width);
        require!(
            are_equal || is_residual,
            "the two parts of {} have the widths {} and {}",
            walk.layer(),
            input.width,
            branch.width
        );
        require!(
            are_equal,
            "the branch of {} changes the width from {} to {}; {}",
            walk.layer(),
            input.width,
            branch.width,
            if input.depth == 0 {
                "start the network with dense"
            } else {
                "end the branch with a dense layer of the first width"
            }
        );
        walk.note_width(&input);
        if !self.0.iter().any(Chain::is_independent) {
            let parts = if is_residual { "its branch" } else { "each part" };
            walk.has_no_limit(&format!("has a path through {parts} that crosses no dense layer"));
        }
        let is_nearly_constant = input.covariances.is_some() || branch.covariances.is_some();
        Ok(Limit {
            covariances: is_nearly_constant.then(|| input.centred().plus(&branch.centred())),
            is_gaussian: input.is_gaussian && branch.is_gaussian,
            kernel: input.kernel.plus(&branch.kernel).plus_outer(1.0, &input.means, &branch.means),
            tangent: input.tangent.zip(branch.tangent).map(|(own, of_branch)| own.plus(&of_branch)),
            means: input.means.iter().zip(&branch.means).map(|(own, of_branch)| own + of_branch).collect(),
            depth: input.depth.max(branch.depth),
            ..branch
        })
    }
}

impl Layer for Sum {
    fn is_independent(&self) -> bool {
        self.0.iter().all(Chain::is_independent)
    }

    fn joins_columns(&self) -> bool {
        self.0.iter().any(Chain::joins_columns)
    }

    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let (first, branch) = (self.0[0].limit(input.clone(), walk)?, self.0[1].limit(input, walk)?);
        self.sum(first, branch, walk)
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (first, through_first) = self.0[0].prepare(input.clone(), planner)?;
        let (branch, through_branch) = self.0[1].prepare(input, planner)?;
        let parts = [first.units(), branch.units()];
        let (is_residual, output) = (self.is_residual(), self.sum(first, branch, &mut planner.walk)?);
        let whole = output.units();
        let forth = parts.each_ref().map(|part| planner.ratios(&part.state, &whole.state));
        let back = parts.each_ref().map(|part| planner.ratios(&part.gradient, &whole.gradient));
        let forward: Forward = Box::new(move |input, trial| {
            let ((first, back_through_first), (branch, back_through_branch)) =
                (through_first(input, trial)?, through_branch(input, trial)?);
            let [of_input, of_branch] = forth.map(|row| trial.ops.constant(row));
            let output = first.blended(of_input, branch, of_branch).kept(trial)?;
            Ok((
                output,
                Box::new(move |gradient, trial, weights| {
                    let [of_input, of_branch] = back.map(|row| trial.ops.constant(row));
                    let by_branch = back_through_branch(&gradient.scaled(of_branch, None), trial, weights)?;
                    match is_residual {
                        true => gradient.scaled(of_input, Some(by_branch)),
                        false => {
                            back_through_first(&gradient.scaled(of_input, None), trial, weights)?.plus(by_branch, trial)
                        }
                    }
                    .kept(trial)
                }),
            ))
        });
        Ok((output, forward))
    }
}
