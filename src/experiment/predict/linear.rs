//! Plain ridge with an intercept, whose penalty is chosen as the network's noise is.

use std::ops::Range;

use faer::Mat;

use super::candidate::Candidate;
use super::data::Data;
use super::noise::{Guess, LeftOut, best_noise};
use super::process::Process;
use crate::error::{Error, Result};
use crate::math::linalg::{dot, eigen, gram, product};
use crate::math::panels::{BLOCK, spans};
use crate::watch::Watch;

/// With more columns than this, or than rows, it is solved through its kernel.
const MAX_COLUMNS: usize = 3200;

/// Its predictions of the left-out groups, and of the points after them up to `end`.
pub fn plain_ridge(data: &Data, end: usize, watch: &Watch) -> Result<(LeftOut, Guess)> {
    let (labels, groups) = (&data.grouped, data.grouped.len());
    if data.points.columns() < groups.min(MAX_COLUMNS) {
        let components = Components::new(data, watch)?;
        let phase = watch.begin("fitting plain ridge", 0);
        let best = best_noise(None, |noise| phase.advance(0).map(|()| components.left_out(noise)))?;
        let best = best.ok_or_else(|| Error::Numerical("plain ridge has no solution".into()))?;
        let mut guess = Guess::default();
        for span in spans(end - groups, BLOCK) {
            guess.extend(components.predict(best.noise, groups + span.start..groups + span.end));
            phase.advance(0)?;
        }
        return Ok((best, guess));
    }
    // A constant as large as the rest of the kernel stands in for the intercept.
    let squares = (0..groups).map(|point| data.points.row(point)).map(|row| dot(&row, &row));
    let candidate = Candidate::linear(labels.average(squares).sqrt());
    let kernel = candidate.on(&data.points)?;
    let process = Process::of_limit(&kernel, labels, watch)?;
    let best = process.best(watch)?;
    let guess = process.solve_from(best.noise, watch)?.predict(&kernel, groups..end, watch)?;
    Ok((best, guess))
}

/// The training rows in their principal axes, where every penalty is a diagonal solve.
struct Components<'a> {
    data: &'a Data,
    centre: Vec<f64>,
    axes: Mat<f64>,
    /// The sum over rows of the squares along each axis.
    energies: Vec<f64>,
    /// A column for each group, times the root of its count.
    scores: Mat<f64>,
    /// For each axis and output, the sum over rows of the score times the centred label.
    moments: Mat<f64>,
    rows: f64,
}

fn centred(data: &Data, centre: &[f64], points: Range<usize>, weight: impl Fn(usize) -> f64) -> Mat<f64> {
    let mut columns = Mat::zeros(centre.len(), points.len());
    for (column, point) in points.enumerate() {
        let (values, weight) = (data.points.row(point).into_iter().zip(centre), weight(point));
        columns
            .col_as_slice_mut(column)
            .iter_mut()
            .zip(values)
            .for_each(|(place, (value, centre))| *place = (value - centre) * weight);
    }
    columns
}

impl<'a> Components<'a> {
    fn new(data: &'a Data, watch: &Watch) -> Result<Self> {
        let (labels, rows) = (&data.grouped, data.training.len() as f64);
        let mut centre = vec![0.0; data.points.columns()];
        for (point, count) in labels.counts.iter().enumerate() {
            centre.iter_mut().zip(data.points.row(point)).for_each(|(sum, value)| *sum += value * count / rows);
        }
        let columns = centred(data, &centre, 0..labels.len(), |group| labels.counts[group].sqrt());
        let (energies, axes, scores) = watch.in_one_step("finding the principal axes", move || {
            let (energies, axes) = eigen(gram(columns.as_ref()).as_ref())?;
            let scores = product(axes.transpose(), columns.as_ref());
            Ok((Vec::from_iter(energies.into_iter().map(|energy| energy.max(0.0))), axes, scores))
        })??;
        let target = |group: usize, output: usize| {
            (labels.mean(group, output) - labels.offsets[output]) * labels.counts[group].sqrt()
        };
        let moments = product(scores.as_ref(), Mat::from_fn(labels.len(), labels.outputs(), target).as_ref());
        Ok(Self { data, centre, axes, energies, scores, moments, rows })
    }

    /// For points with these scores: the fit less ȳ, and the leverage less the intercept's.
    fn fit(&self, noise: f64, scores: &Mat<f64>) -> (Mat<f64>, Vec<f64>) {
        let penalty = noise * self.energies.iter().sum::<f64>() / self.rows;
        let shrinks = Vec::from_iter(self.energies.iter().map(|energy| (energy + penalty).recip()));
        let weights = Mat::from_fn(self.moments.ncols(), shrinks.len(), |output, axis| {
            self.moments[(axis, output)] * shrinks[axis]
        });
        let leverage = |point: usize| {
            scores.col_as_slice(point).iter().zip(&shrinks).map(|(score, shrink)| score * score * shrink).sum()
        };
        (product(weights.as_ref(), scores.as_ref()), (0..scores.ncols()).map(leverage).collect())
    }

    /// A group's residual grows by 1/(1 − h) when it is left out, for h its leverage.
    fn left_out(&self, noise: f64) -> Option<LeftOut> {
        let (labels, (fits, leverages), mut guess) =
            (&self.data.grouped, self.fit(noise, &self.scores), Guess::default());
        for (group, &count) in labels.counts.iter().enumerate() {
            let leverage = Some(leverages[group] + count / self.rows).filter(|&leverage| leverage < 1.0 - 1e-9)?;
            guess.means.extend((0..labels.outputs()).map(|output| {
                let (mean, fit) =
                    (labels.mean(group, output), labels.offsets[output] + fits[(output, group)] / count.sqrt());
                mean - (mean - fit) / (1.0 - leverage)
            }));
            guess.variances.push(1.0 + leverage / (count * (1.0 - leverage)));
        }
        LeftOut::new(noise, guess, labels)
    }

    fn predict(&self, noise: f64, points: Range<usize>) -> Guess {
        let scores = product(self.axes.transpose(), centred(self.data, &self.centre, points, |_| 1.0).as_ref());
        let ((fits, leverages), offsets) = (self.fit(noise, &scores), &self.data.grouped.offsets);
        let means = (0..fits.ncols())
            .flat_map(|point| fits.col_as_slice(point).iter().zip(offsets).map(|(fit, offset)| fit + offset));
        Guess {
            means: means.collect(),
            variances: leverages.iter().map(|leverage| 1.0 + self.rows.recip() + leverage).collect(),
        }
    }
}
