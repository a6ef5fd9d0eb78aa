//! Records the fits of tasks that are stacked: their features, their tests and each factorisation.

use super::cache::OnDevice;
use super::draws::{Draws, Rows};
use super::fit::{Evidence, Solver, Test};
use crate::backend::gpu::Recorder;
use crate::compute::features::DeviceMap;
use crate::compute::ridge::job::{Form, Job};
use crate::compute::ridge::schedule::Task;
use crate::compute::risk::Expansion;
use crate::compute::stack::Stack;
use crate::error::Result;
use crate::theory::hermite::to_monomials;

/// One factorisation of each of some stacked tasks.
pub struct Round {
    pub tasks: Vec<usize>,
    pub size: usize,
    pub penalty: usize,
    /// The first column of labels that was fitted, which starts the quad of the first one wanted.
    pub first_column: usize,
    pub evidence: Evidence,
}

/// Each form's features on the leading rows and columns, or their transposes.
fn features(
    recorder: &mut Recorder<'_>,
    cache: &OnDevice,
    forms: &[&Form],
    rows: &Rows,
    [m, k]: [usize; 2],
    transposed: bool,
) -> Result<Stack> {
    let (pre, noise, trials) = (rows.pre.corner(m, k), rows.noise.corner(m, k), rows.pre.count);
    let all =
        Stack::blank(recorder, if transposed { [forms.len() * trials, k, m] } else { [forms.len() * trials, m, k] })?;
    for (at, form) in forms.iter().enumerate() {
        let map = match form {
            Form::Plain(activation) => DeviceMap::Activation { shader: &cache.features[*activation], scalings: None },
            Form::Polynomial(mu, level) => {
                DeviceMap::Polynomial { monomials: to_monomials(mu), noise: Some((*level, &noise)) }
            }
        };
        map.record_into(recorder, &pre, &all.matrices(at * trials..(at + 1) * trials), transposed)?;
    }
    Ok(all)
}

/// Each form's test, for the first `k` features and every labelling.
fn record_test(
    recorder: &mut Recorder<'_>,
    cache: &OnDevice,
    forms: &[&Form],
    draws: &Draws,
    k: usize,
    has_classes: bool,
) -> Result<Test> {
    if let Some(rows) = &draws.test {
        let features = features(recorder, cache, forms, rows, [rows.pre.rows, k], true)?;
        return Ok(Test::Sampled { features, labels: rows.labels.clone(), has_classes });
    }
    let exact = draws.population.as_ref().zip(cache.exact.as_ref());
    let ((population, etas), (tables, teachers)) = exact.expect("a trial has test rows or a population");
    let expansions = forms.iter().map(|form| match form {
        Form::Plain(activation) => Expansion::Table(&tables[*activation]),
        Form::Polynomial(mu, level) => Expansion::Polynomial(mu, *level),
    });
    let spectra = population.spectra(recorder, &expansions.collect::<Vec<_>>(), k)?;
    population.moments(recorder, &spectra, &etas.corner(k, etas.columns), teachers).map(Test::Exact)
}

pub fn record_stack(
    recorder: &mut Recorder<'_>,
    job: &Job,
    cache: &OnDevice,
    draws: &Draws,
    tasks: &[Task],
    stack: &[usize],
) -> Result<Vec<Round>> {
    let (outline, trials, mut rounds) = (&tasks[stack[0]].sizes, draws.train.pre.count, Vec::new());
    let lambdas =
        |size: usize, penalty: usize| stack.iter().map(move |&task| tasks[task].sizes[size].penalties[penalty].lambda);
    // The minimum-norm solution is always the host's.
    let penalised = |size: usize| {
        (0..outline[size].penalties.len()).filter(move |&at| lambdas(size, at).any(|lambda| lambda > 0.0))
    };
    if (0..outline.len()).flat_map(penalised).next().is_none() {
        return Ok(rounds);
    }
    let forms: Vec<&Form> = stack.iter().map(|&task| &tasks[task].form).collect();
    let largest = outline.iter().fold([0; 2], |[m, k], size| [m.max(size.m), k.max(size.k)]);
    let straight = features(recorder, cache, &forms, &draws.train, largest, false)?;
    let test = record_test(recorder, cache, &forms, draws, largest[1], job.settings.classes > 0)?;
    for (size, shape) in outline.iter().enumerate() {
        let (m, k) = (shape.m, shape.k);
        let solver = match job.settings.intercept {
            true => Solver::with_intercept(recorder, &straight.corner(m, k))?,
            false => Solver::record(recorder, straight.corner(m, k))?,
        };
        for penalty in penalised(size) {
            let wanted = job.sweep.columns(shape.penalties[penalty].labellings.clone());
            let columns = wanted.start - wanted.start % 4..wanted.end;
            let each: Vec<f64> =
                lambdas(size, penalty).flat_map(|lambda| std::iter::repeat_n(lambda, trials)).collect();
            let labels = draws.train.labels.part(0..m, columns.clone());
            let evidence = solver.fit(recorder, &each, &labels, &test.part(k, columns.clone()))?;
            rounds.push(Round { tasks: stack.to_vec(), size, penalty, first_column: columns.start, evidence });
        }
    }
    Ok(rounds)
}
