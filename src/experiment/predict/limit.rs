//! Chooses among the networks, and makes and scores the infinite one's predictions.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::baselines::Baselines;
use super::candidate::Candidate;
use super::data::Data;
use super::fitted::FittedNetwork;
use super::kernel::LimitKernel;
use super::remarks::wild_labels;
use super::scored::result;
use super::scored::scores;
use crate::error::Result;
use crate::message::{Message, message};
use crate::regression::coding::Coding;
use crate::regression::scores::{Forecast, Row};
use crate::regression::targets::Guess;
use crate::report::{brief, known};
use crate::results::PredictResult;
use crate::setting::NOISE;
use crate::watch::Watch;

/// All that the report says of the limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictions {
    pub chosen: Candidate,
    /// The chosen network's, the others' from the best, and plain ridge's.
    pub results: Vec<PredictResult>,
    pub coding: Coding,
    /// For each reported row, as in a [`Forecast`].
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
    pub probabilities: Vec<f64>,
    /// Its class's place, or its value in each output.
    pub labels: Vec<Option<f64>>,
    /// Whether it is a new point outside the training rows. The first runs have none of these.
    #[serde(default)]
    pub outside: Vec<bool>,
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

/// Each with its left-out scores, from the best. A lone one needs none.
fn ranked<'a>(settings: &'a Settings, data: &Data, watch: &Watch) -> Result<Vec<(&'a Candidate, PredictResult)>> {
    let mut ranked = Vec::new();
    for candidate in settings.candidates.iter().filter(|_| settings.candidates.len() > 1) {
        let (_, left_out) =
            LimitKernel::new(candidate, &data.points)?.solve(&data.training.targets, settings.options.noise, watch)?;
        let blank = PredictResult { noise: left_out.noise, ..candidate.blank() };
        ranked.push((candidate, result(data, [left_out.guess, Guess::default()], &[], blank).result));
    }
    ranked.sort_by(|(_, a), (_, b)| a.loo_error.partial_cmp(&b.loo_error).expect("left-out errors are finite"));
    Ok(ranked)
}

impl Predictions {
    pub fn new(settings: &Settings, data: &Data, watch: &Watch) -> Result<(Self, FittedNetwork)> {
        let (ranked, tested, asked) = (ranked(settings, data, watch)?, data.tested(), settings.options.noise);
        let (chosen, noise) =
            ranked.first().map_or((&settings.candidates[0], asked), |(best, result)| (*best, Some(result.noise)));
        // Plain ridge uses one thread, and leaves the others to the network.
        let (baselines, fitted) = rayon::join(
            || Baselines::new(data, &tested, watch),
            || FittedNetwork::new(data, chosen, noise, asked.is_none(), watch),
        );
        let ((fitted, left_out), baselines) = (fitted?, baselines?);
        let mut ours = fitted.calibration.forecast(data.coding(), &data.points.table, left_out.guess);
        let mut outside = vec![false; data.points.len()];
        if let Some(new) = &data.new {
            let (forecast, are_outside) = fitted.forecast(new, watch)?;
            ours.extend(forecast);
            outside.extend(are_outside);
        }

        let points = || data.reported.iter().map(|row| row.point);
        let outside = Vec::from_iter(points().map(|point| outside[point]));
        let Coding { classes, outputs, .. } = data.coding().clone();
        let blank = PredictResult { noise: left_out.noise, classes, outputs, ..chosen.blank() };
        let mut first = scores(data, &ours, fitted.calibration.scale, &tested, blank);
        first.outside = Some(outside.iter().filter(|&&is_outside| is_outside).count());
        baselines.judge(&ours, data, &tested, &mut first);

        let raised = asked.filter(|&asked| first.noise > asked).map(|asked| {
            message!(
                "the kernel is singular at {NOISE} {}, so the noise was raised to {}",
                brief(asked),
                brief(first.noise)
            )
        });
        let uneven = fitted.calibration.is_uneven().then(|| {
            "The left-out residuals are larger in some regions than in others, and the variances follow them.".into()
        });
        let others = ranked.into_iter().skip(1).map(|(_, result)| result);
        let label = |row: &Row, output: usize| row.label.as_ref().map(|label| label[output]);
        let predictions = Self {
            chosen: chosen.clone(),
            results: [first].into_iter().chain(others).chain([baselines.linear.result]).collect(),
            coding: data.coding().clone(),
            means: points().flat_map(|point| ours.means(point)).copied().collect(),
            variances: points().flat_map(|point| ours.variances(point)).copied().collect(),
            probabilities: points().flat_map(|point| ours.probabilities(point)).copied().collect(),
            labels: data
                .reported
                .iter()
                .flat_map(|row| (0..data.coding().width()).map(|output| label(row, output)))
                .collect(),
            outside,
            names: data.reported_table.index.iter().take(data.reported.len()).cloned().collect(),
            line: line(data, &ours),
            notes: data.notes.iter().cloned().chain(uneven).collect(),
            warnings: data.warnings.iter().cloned().chain(raised).chain(wild_labels(data, &ours)).collect(),
        };
        Ok((predictions, fitted))
    }

    /// How many are reported.
    pub fn rows(&self) -> usize {
        self.labels.len() / self.coding.width()
    }

    /// The first runs had no constant to compare with, and left each row's own label in the mean that predicted it.
    pub fn is_of_first_runs(&self) -> bool {
        self.results[0].constant_error.is_none()
    }
}

fn line(data: &Data, forecast: &Forecast<'_>) -> Option<Line> {
    let points = data.line.iter().zip(forecast.means.len() - data.line.len()..);
    let as_read = |&row: &usize| Some([known(data.labelled.table.value(row, 0))?, data.labelled.label(row)[0]]);
    (!data.line.is_empty()).then(|| Line {
        column: data.reported_table.names.first().cloned(),
        curve: points.map(|(&x, point)| [x, forecast.means[point], forecast.variances[point]]).collect(),
        training: data.labelled.rows.iter().filter_map(as_read).collect(),
    })
}
