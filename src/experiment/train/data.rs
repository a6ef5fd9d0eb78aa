//! From the tables that were read, or from none, to the points and labels that the networks see.

use std::sync::Arc;

use faer::Mat;

use super::settings::Settings;
use crate::compute::pivoted::MAX_POINTS;
use crate::data::Table;
use crate::data::common::counted;
use crate::error::{Result, bad_input, require};
use crate::experiment::layer::Layer;
use crate::message::{Message, message};
use crate::model::Points;
use crate::network::design::Design;
use crate::network::program::Inputs;
use crate::network::signal::traced::REACH;
use crate::network::training::program::Task;
use crate::regression::classes::Classes;
use crate::regression::coding::{Coding, Label};
use crate::regression::labelled::{Labelled, gaps_in};
use crate::regression::labels::Given;
use crate::regression::standardise::{Scaling, channels_of};
use crate::regression::tested::{aligned, remarks_on_new_points, test_labels};
use crate::report::{as_typed, brief};
use crate::rng::counter::MAX_DIM;
use crate::run::RunOptions;
use crate::setting::{AGAINST, AGAINST_LABELS, INPUTS, LABELS, PAIR, RAW, ROWS, STEPS};
use crate::watch::Watch;

/// Lengths and labels must stay this far inside f64, and lengths that are not 0 as far from it.
const LARGEST_VALUE: f64 = 1e37;

pub struct Data {
    /// The training points, and then the test points.
    all: Points,
    pub training: Points,
    /// A row for each output, and a column for each of all the points.
    labels: Mat<f64>,
    pair: [usize; 2],
    /// The points in a few words.
    pub about: String,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

fn require_few(points: usize, steps: usize) -> Result<()> {
    require!(
        points <= MAX_POINTS,
        "train takes up to {MAX_POINTS} points with those of {AGAINST}, not {points}; use {ROWS}, or give {AGAINST} fewer"
    );
    let most_steps = MAX_DIM / points.next_multiple_of(4) - 1;
    require!(steps <= most_steps, "{points} points allow up to {most_steps} {STEPS}, not {steps}");
    Ok(())
}

/// Gives each output a mean of 0 and a variance of 1 on the training points, and says what that took.
fn standardise(labels: &mut Mat<f64>, training_points: usize) -> Message {
    let (count, mut scales) = (training_points as f64, Vec::new());
    for mut output in labels.row_iter_mut() {
        let mean = output.as_ref().subcols(0, training_points).sum() / count;
        output.as_mut().iter_mut().for_each(|label| *label -= mean);
        let deviation = output.as_ref().subcols(0, training_points).norm_l2() / count.sqrt();
        // Equal labels differ from their mean only by its rounding.
        let deviation = if deviation > 1e-14 * mean.abs() { deviation } else { f64::INFINITY };
        output.iter_mut().for_each(|label| *label /= deviation);
        scales.push(deviation);
    }
    let unit = match scales[..] {
        [deviation] if deviation.is_finite() => format!(", which is {}", brief(deviation * deviation)),
        _ => String::new(),
    };
    message!(
        "The labels are standardised, so a loss is in units of their variance{unit}; {RAW} leaves them as they are."
    )
}

impl Data {
    pub fn new(settings: &Settings, tables: &[Arc<Table>]) -> Result<Self> {
        if !tables.is_empty() {
            return Self::of_tables(settings, tables);
        }
        let (mut layers, _) =
            Layer { rho: settings.options.rho, ..Layer::default() }.resolve(&[], &RunOptions::default())?;
        let (layer, _) = layers.remove(0);
        let points = layer.points(&[], 0..2)?;
        Ok(Self {
            all: points.unweighted(),
            training: points,
            labels: Mat::from_fn(1, 2, |_, point| [1.0, -1.0][point]),
            pair: [0, 1],
            about: format!("two points at ρ = {} with the labels +1 and −1", as_typed(layer.rho.unwrap_or_default())),
            notes: Vec::new(),
            warnings: Vec::new(),
        })
    }

    fn of_tables(settings: &Settings, tables: &[Arc<Table>]) -> Result<Self> {
        let options = &settings.options;
        let (learnt, tested) = tables.split_at(1 + usize::from(settings.has_labels));
        let given = Given::new(learnt, LABELS, options.classify == Some(false))?.first(options.rows);
        let coding = Coding::new(&given, &Classes::of(&given, &options.class_names, options.classify)?);
        let (labels, test_labels) = (coding.coded(&given)?, test_labels(&coding, tested)?);
        let [inputs, new] =
            tested.first().map_or(Ok([0, 0].map(|_| learnt[0].clone())), |new| aligned(&learnt[0], new))?;
        let new_rows = Vec::from_iter((0..test_labels.len()).filter(|&row| test_labels[row].is_some()));
        let count = labels.iter().flatten().count();
        require!(count >= 2, "{INPUTS} needs two rows with labels");
        require!(
            tested.is_empty() || !new_rows.is_empty(),
            "the points of {AGAINST} need labels, in their table or in {AGAINST_LABELS}"
        );
        require_few(count + new_rows.len(), options.steps)?;

        let scaling = Scaling { channels: channels_of(&inputs), raw: options.raw, normalize: options.normalize };
        let labelled = Labelled::new(inputs.clone(), coding, labels, scaling);
        let (coding, standard) = (&labelled.coding, labelled.standard.clone().at_unit_length(&inputs, &labelled.rows));
        let as_read = labelled.rows.iter().map(|&row| inputs.row(row)).chain(new_rows.iter().map(|&row| new.row(row)));
        let rows = Vec::from_iter(as_read.map(|row| standard.apply(row)));
        let all_labels: Vec<&Label> = labelled.labels.iter().chain(&test_labels).flatten().collect();
        let mut labels =
            Mat::from_fn(coding.fitted(), rows.len(), |output, point| coding.target(all_labels[point], output));
        let of_labels = (!options.raw && !coding.has_classes()).then(|| standardise(&mut labels, count));

        let (all, training) = (Points::of_rows(&rows), Points::of_rows(&rows[..count]));
        let is_held = |&length: &f64| length == 0.0 || (LARGEST_VALUE.recip()..=LARGEST_VALUE).contains(&length);
        require!(
            all.lengths.iter().all(is_held) && labels.norm_max() <= LARGEST_VALUE,
            "a point or a label has a size beyond f32; look for a wrong value, or leave out any {RAW}"
        );
        let place = |row: usize| {
            labelled
                .rows
                .binary_search(&row)
                .map_err(|_| bad_input!("{PAIR} names row {row}, which is not a training row with a label"))
        };
        let pair = options.pair.map_or(Ok([0, 1]), |[i, j]| Result::Ok([place(i)?, place(j)?]))?;
        let [i, j] = pair.map(|point| labelled.rows[point]);
        let of_pair = (count > 2).then(|| message!("The summand is that of rows {i} and {j}; {PAIR} chooses others."));
        let unlabelled = test_labels.len() - new_rows.len();
        let of_unlabelled =
            (unlabelled > 0).then(|| message!("{} with no label left out.", counted(unlabelled, "test point")));
        let [notes, warnings] =
            remarks_on_new_points(coding, test_labels.iter().flatten(), gaps_in(&new, &new_rows), tested);
        let own_notes = [of_labels, of_unlabelled, of_pair].into_iter().flatten().collect();
        let tests =
            if new_rows.is_empty() { String::new() } else { format!(" and {}", counted(new_rows.len(), "test point")) };
        Ok(Self {
            all,
            training,
            labels,
            pair,
            about: format!("{}{tests}", counted(count, "training point")),
            notes: [labelled.notes_on_reading(), notes, own_notes].concat(),
            warnings: [labelled.warnings(learnt), warnings].concat(),
        })
    }

    pub fn dim(&self) -> usize {
        self.all.dim
    }

    pub fn training_labels(&self) -> Mat<f64> {
        self.labels.subcols(0, self.training.lengths.len()).to_owned()
    }

    pub fn task(&self, design: &Design, thresholds: &[f64], watch: &Watch) -> Result<Task> {
        let training_points = self.training.lengths.len();
        require!(
            !design.outline.mixes_columns || self.labels.ncols() == training_points,
            "attention takes the points as the tokens of one sequence, so the test points of {AGAINST} would change the training"
        );
        Ok(Task {
            inputs: Inputs::new(&self.all, None, REACH, design.outline.obstacle.is_some(), watch)?,
            training_points,
            labels: self.labels.clone(),
            pair: self.pair,
            thresholds: thresholds.into(),
        })
    }
}
