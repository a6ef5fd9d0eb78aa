//! `residual(LAYERS)`: h + LAYERS(h). The sum is kept, so a stream takes one state a block.

use crate::error::{Result, require};
use crate::network::arguments::Arguments;
use crate::network::layer::{Chain, Forward, Layer};
use crate::network::limit::{Limit, Walk};
use crate::network::planner::Planner;

struct Residual(Chain);

pub fn build(arguments: &mut dyn Arguments) -> Result<Box<dyn Layer>> {
    Ok(Box::new(Residual(arguments.layers()?)))
}

impl Residual {
    fn sum(&self, input: Limit, branch: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        require!(
            input.width == branch.width,
            "the branch of {} changes the width from {} to {}; {}",
            walk.layer(),
            input.width,
            branch.width,
            if input.depth == 0 { "start the network with dense" } else { "end it with a dense layer of the first" }
        );
        walk.note_width(&input);
        if !self.0.is_independent() {
            walk.has_no_limit("has a path through its branch that crosses no dense layer");
        }
        let is_nearly_constant = input.covariances.is_some() || branch.covariances.is_some();
        Ok(Limit {
            covariances: is_nearly_constant.then(|| input.centred().plus(&branch.centred())),
            is_gaussian: input.is_gaussian && branch.is_gaussian,
            kernel: input.kernel.plus(&branch.kernel).plus_outer(1.0, &input.means, &branch.means),
            tangent: input.tangent.zip(branch.tangent).map(|(own, of_branch)| own.plus(&of_branch)),
            means: input.means.iter().zip(&branch.means).map(|(own, of_branch)| own + of_branch).collect(),
            ..branch
        })
    }
}

impl Layer for Residual {
    fn limit(&self, input: Limit, walk: &mut Walk<'_>) -> Result<Limit> {
        let branch = self.0.limit(input.clone(), walk)?;
        self.sum(input, branch, walk)
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let (branch, through_branch) = self.0.prepare(input.clone(), planner)?;
        let parts = [input.units(), branch.units()];
        let output = self.sum(input, branch, &mut planner.walk)?;
        let whole = output.units();
        let forth = parts.each_ref().map(|part| planner.ratios(&part.state, &whole.state));
        let back = parts.each_ref().map(|part| planner.ratios(&part.gradient, &whole.gradient));
        let forward: Forward = Box::new(move |input, trial| {
            let (branch, back_through_branch) = through_branch(input, trial)?;
            let [of_input, of_branch] = forth.map(|row| trial.ops.constant(row));
            let output = input.blended(of_input, branch, of_branch).kept(trial)?;
            Ok((
                output,
                Box::new(move |gradient, trial, weights| {
                    let [of_input, of_branch] = back.map(|row| trial.ops.constant(row));
                    let by_branch = back_through_branch(&gradient.scaled(of_branch, None), trial, weights)?;
                    gradient.scaled(of_input, Some(by_branch)).kept(trial)
                }),
            ))
        });
        Ok((output, forward))
    }
}
