//! Chooses among the networks, and makes and scores the infinite one's predictions.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::candidate::Candidate;
use super::data::{Data, Row};
use super::labels::Coding;
use super::linear::plain_ridge;
use super::noise::{Guess, LeftOut};
use super::process::Process;
use super::scores::{Scored, mean_over};
use crate::error::{Result, require};
use crate::message::{Message, message};
use crate::report::{brief, known};
use crate::results::{PredictResult, Predictor};
use crate::setting::{AGAINST, NOISE};
use crate::watch::Watch;

/// All that the report says of the limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictions {
    pub chosen: Candidate,
    /// The chosen network's, the others' from the best, and plain ridge's.
    pub results: Vec<PredictResult>,
    pub coding: Coding,
    /// For each reported row. There is a mean for each output, and for classes a probability.
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
    pub probabilities: Vec<f64>,
    pub labels: Vec<Option<f64>>,
    /// Its index, if the table has one.
    pub names: Vec<String>,
    pub line: Option<Line>,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

/// For one column and real labels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub column: Option<String>,
    /// x, the mean and the variance.
    pub curve: Vec<[f64; 3]>,
    pub training: Vec<[f64; 2]>,
}

/// A network's predictions of the left-out groups, and if `wants_new` of all later points.
pub fn solved(
    data: &Data,
    candidate: &Candidate,
    noise: Option<f64>,
    wants_new: bool,
    watch: &Watch,
) -> Result<(LeftOut, Guess)> {
    let (kernel, new) = (candidate.on(&data.points)?, data.grouped.len()..data.points.rows());
    let process = Process::of_limit(&kernel, &data.grouped, watch)?;
    let best = noise.is_none().then(|| process.best(watch)).transpose()?;
    let wants_new = wants_new && !new.is_empty();
    if let Some(best) = best.clone().filter(|_| !wants_new) {
        return Ok((best, Guess::default()));
    }
    let solution = process.solve_from(best.as_ref().map(|best| best.noise).or(noise).unwrap_or_default(), watch)?;
    let left_out = best.map_or_else(|| solution.left_out(watch), Ok)?;
    Ok((left_out, if wants_new { solution.predict(&kernel, new, watch)? } else { Guess::default() }))
}

/// With the groups' predictions first, as among the points.
pub fn scored<'a>(data: &'a Data, (left_out, new): (LeftOut, Guess)) -> Scored<'a> {
    let mut guess = left_out.guess;
    guess.extend(new);
    guess.variances.iter_mut().for_each(|variance| *variance *= left_out.scale);
    Scored { coding: &data.coding, guess }
}

fn result<'a>(
    data: &'a Data,
    solved: (LeftOut, Guess),
    tested: &[Row],
    blank: PredictResult,
) -> (PredictResult, Scored<'a>) {
    let (noise, scale, scored) = (solved.0.noise, solved.0.scale, scored(data, solved));
    let mut r =
        PredictResult { train: data.training.len(), test: tested.len(), noise, variance_scale: known(scale), ..blank };
    [r.loo_error, r.loo_error_se] = scored.error(&data.training);
    [r.loo_accuracy, r.loo_accuracy_se] = scored.accuracy(&data.training);
    [r.loo_coverage, r.loo_coverage_se] = scored.coverage(&data.training);
    [r.test_error, r.test_error_se] = scored.error(tested);
    [r.test_accuracy, r.test_accuracy_se] = scored.accuracy(tested);
    [r.test_coverage, r.test_coverage_se] = scored.coverage(tested);
    (r, scored)
}

/// Each with its left-out scores, from the best. A lone one needs none.
fn ranked<'a>(settings: &'a Settings, data: &Data, watch: &Watch) -> Result<Vec<(&'a Candidate, PredictResult)>> {
    let mut ranked = Vec::new();
    for candidate in settings.candidates.iter().filter(|_| settings.candidates.len() > 1) {
        let solved = solved(data, candidate, settings.options.noise, false, watch)?;
        ranked.push((candidate, result(data, solved, &[], candidate.blank()).0));
    }
    ranked.sort_by(|(_, a), (_, b)| a.loo_error.partial_cmp(&b.loo_error).expect("left-out errors are finite"));
    Ok(ranked)
}

impl Predictions {
    pub fn new(settings: &Settings, data: &Data, watch: &Watch) -> Result<Self> {
        let (ranked, tested, asked) = (ranked(settings, data, watch)?, data.tested(), settings.options.noise);
        let (chosen, noise) =
            ranked.first().map_or((&settings.candidates[0], asked), |(best, result)| (*best, Some(result.noise)));
        let (mut first, ours) = result(data, solved(data, chosen, noise, true, watch)?, &tested, chosen.blank());
        let is_finite = ours.guess.means.iter().chain(&ours.guess.variances).all(|value| value.is_finite());
        require!(is_finite, "a point of {AGAINST} lies so far from the training rows that its prediction overflows");

        let end = tested.last().map_or(data.grouped.len(), |row| row.point + 1);
        let blank = PredictResult { model: Predictor::Linear, ..PredictResult::default() };
        let (linear, theirs) = result(data, plain_ridge(data, end, watch)?, &tested, blank);
        let compared = if tested.is_empty() { &data.training } else { &tested };
        [first.linear_gap, first.linear_gap_se] =
            mean_over(compared, |point, label| ours.squared_error(point, label) - theirs.squared_error(point, label));
        first.classes = data.coding.classes.clone();

        let raised = asked.filter(|&asked| first.noise > asked).map(|asked| {
            message!(
                "the kernel is singular at {NOISE} {}, so the noise was raised to {}",
                brief(asked),
                brief(first.noise)
            )
        });
        let sharpness = data.coding.has_classes().then(|| ours.sharpness(&data.training));
        let points = || data.reported.iter().map(|row| row.point);
        let chances =
            |sharpness: f64| points().flat_map(|point| ours.ln_chances(point, sharpness)).map(f64::exp).collect();
        Ok(Self {
            chosen: chosen.clone(),
            results: [first]
                .into_iter()
                .chain(ranked.into_iter().skip(1).map(|(_, result)| result))
                .chain([linear])
                .collect(),
            coding: data.coding.clone(),
            means: points().flat_map(|point| ours.means(point)).copied().collect(),
            variances: points().map(|point| ours.guess.variances[point]).collect(),
            probabilities: sharpness.map(chances).unwrap_or_default(),
            labels: data.reported.iter().map(|row| row.label).collect(),
            names: data.reported_table.index.iter().take(data.reported.len()).cloned().collect(),
            line: line(data, &ours.guess),
            notes: data.notes.clone(),
            warnings: data.warnings.iter().cloned().chain(raised).collect(),
        })
    }
}

fn line(data: &Data, guess: &Guess) -> Option<Line> {
    let [along, column] = data.line.as_ref().filter(|_| !data.coding.has_classes())?;
    let points = along.iter().zip(data.points.rows() - along.len()..);
    Some(Line {
        column: data.reported_table.names.first().cloned(),
        curve: points.map(|(&x, point)| [x, guess.means[point], guess.variances[point]]).collect(),
        training: column.iter().zip(&data.training).filter_map(|(&x, row)| Some([known(x)?, row.label?])).collect(),
    })
}
