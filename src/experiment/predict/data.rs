//! From the tables that were read to the points that the network sees.

use std::sync::Arc;

use super::Settings;
use super::labels::{Coding, Grouped, UNSEEN};
use crate::compute::ridge::labels::{index_warning, labels_given_as, labels_of, leak_warning};
use crate::compute::ridge::real::copies::Copies;
use crate::compute::ridge::standardise::{channels_of, constant_columns, present_means, scalings};
use crate::data::common::{counted, listed};
use crate::data::table::refused;
use crate::data::{Table, libsvm};
use crate::error::{Result, require};
use crate::math::linalg::dot;
use crate::math::panels::BLOCK;
use crate::math::{largest, linspace};
use crate::memory::{allowed, require_memory};
use crate::message::{Message, message};
use crate::setting::{AGAINST, AGAINST_LABELS, CLASSES_NONE, INPUTS, RAW, ROWS};
use crate::watch::Watch;

/// The points of the line that is drawn for one column.
const LINE_POINTS: usize = 200;
/// The rows that a column is compared with the labels on.
const SURVEYED: usize = 2000;
/// Squared lengths must stay far inside f64.
const LARGEST_VALUE: f64 = 1e100;

/// A row of the user's, by its place among [`Data::points`], with its coded label.
#[derive(Clone, Copy)]
pub struct Row {
    pub point: usize,
    pub label: Option<f64>,
}

#[derive(Clone)]
pub struct Data {
    /// One for each group of equal training rows, then the new points, and then those of the line.
    pub points: Arc<Table>,
    pub coding: Coding,
    pub grouped: Grouped,
    pub training: Vec<Row>,
    /// The rows that are reported: the new points, or else the inputs, where a row with no label counts as new.
    pub reported: Vec<Row>,
    /// The table that those are the first rows of.
    pub reported_table: Arc<Table>,
    /// With one column, its values along the line and in each training row, as they were read.
    pub line: Option<[Vec<f64>; 2]>,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

/// What the training rows make of any row.
struct Standard {
    fills: Vec<f64>,
    normalize: bool,
    /// Each column's mean, and what it is then multiplied by.
    scalings: Vec<(f64, f64)>,
    is_constant: Vec<bool>,
}

impl Standard {
    fn new(settings: &Settings, table: &Table, rows: &[usize]) -> Self {
        let (columns, as_read) = (table.columns(), || rows.iter().map(|&row| table.row(row)));
        let (fills, normalize) = (present_means(columns, as_read()), settings.options.normalize);
        let plain = Self { fills, normalize, scalings: vec![(0.0, 1.0); columns], is_constant: Vec::new() };
        let filled = || as_read().map(|row| plain.apply(row));
        let is_constant = constant_columns(columns, filled());
        if settings.options.raw {
            return Self { is_constant, ..plain };
        }
        let mut standard =
            Self { scalings: scalings(channels_of(table), &is_constant, filled()), is_constant, ..plain };
        let squares: f64 = as_read().map(|row| standard.apply(row)).map(|row| dot(&row, &row)).sum();
        let shrink = if squares > 0.0 { (rows.len() as f64 / squares).sqrt() } else { 1.0 };
        standard.scalings.iter_mut().for_each(|(_, factor)| *factor *= shrink);
        standard
    }

    fn apply(&self, mut row: Vec<f64>) -> Vec<f64> {
        row.iter_mut().zip(&self.fills).filter(|(value, _)| value.is_nan()).for_each(|(value, &fill)| *value = fill);
        let length =
            Some(&row).filter(|_| self.normalize).map(|row| dot(row, row).sqrt()).filter(|&length| length > 0.0);
        let scaled = row.into_iter().map(|value| length.map_or(value, |length| value / length));
        scaled.zip(&self.scalings).map(|(value, (mean, factor))| (value - mean) * factor).collect()
    }
}

/// In bytes: the kernel's half and its factor's, a tile of the new points' kernel, and a few copies of the points.
fn memory_needed(train: f64, points: f64, columns: f64, outputs: f64) -> f64 {
    let each_row = 2.0 * BLOCK as f64 + 256.0 * rayon::current_num_threads() as f64 + 3.0 * columns;
    8.0 * (train * (train + each_row) + points * (2.0 * columns + 12.0 * outputs + 20.0)) + 1e8
}

fn require_room(train: usize, new: usize, columns: usize, outputs: usize) -> Result<()> {
    let needed = |train: f64| memory_needed(train, train + new as f64, columns as f64, outputs as f64);
    let fitting = crate::math::bisect(0.0, train as f64, 30, |train| needed(train) < 0.89 * allowed()) as usize;
    let remedy = match fitting {
        ..2 => message!("give {AGAINST} fewer points"),
        _ => message!("{fitting} training rows would fit, so pass {ROWS} {fitting}"),
    };
    require_memory(needed(train as f64), remedy)
}

/// Gives both the same columns, which only libsvm files may lack so far.
fn aligned(inputs: &Arc<Table>, against: &Arc<Table>) -> Result<[Arc<Table>; 2]> {
    let widened = |table: &Arc<Table>, other: &Table| {
        libsvm::widened_for(table, other).map(|wider| wider.map_or(table.clone(), Arc::new)).map_err(refused)
    };
    let inputs = widened(inputs, against)?;
    let against = widened(against, &inputs)?;
    let [ours, theirs] = [inputs.columns(), against.columns()];
    require!(ours == theirs, "the points of {AGAINST} have {theirs} values each, and those of {INPUTS} have {ours}");
    Ok([inputs, against])
}

impl Data {
    pub fn new(settings: &Settings, tables: &[Arc<Table>], watch: &Watch) -> Result<Self> {
        let (options, phase) = (&settings.options, watch.begin("standardising the points", 0));
        let (learnt, tested) = tables.split_at(1 + usize::from(settings.has_labels));
        let mut labels = labels_of(learnt)?;
        labels.values.truncate(options.rows.unwrap_or(usize::MAX));
        let coding = Coding::new(&labels, &options.class_names, options.classify)?;
        let labels = coding.coded(&labels)?;
        let (rows, unlabelled): (Vec<usize>, Vec<usize>) = (0..labels.len()).partition(|&row| labels[row].is_some());
        let [inputs, new] =
            tested.first().map_or(Ok([0, 0].map(|_| learnt[0].clone())), |new| aligned(&learnt[0], new))?;
        let new_rows = if tested.is_empty() { unlabelled.clone() } else { (0..new.rows()).collect() };

        let standard = Standard::new(settings, &inputs, &rows);
        // Scaling a row to unit length rounds it.
        let rounded = |value: f64| if options.normalize { f64::from(value as f32) } else { value };
        let (copies, firsts) =
            Copies::find(&rows, |row| standard.apply(inputs.row(row)).into_iter().map(rounded).collect());
        require!(firsts.len() > 1, "{INPUTS} needs two labelled rows that differ, to predict each from the other");
        require_room(firsts.len(), new_rows.len(), inputs.columns(), coding.outputs())?;
        phase.advance(0)?;

        let column = || rows.iter().map(|&row| inputs.row(row)[0]);
        let line = (inputs.columns() == 1)
            .then(|| [line_across(column().chain(new_rows.iter().map(|&row| new.row(row)[0]))), column().collect()]);
        let as_read = firsts.iter().map(|&row| inputs.row(row)).chain(new_rows.iter().map(|&row| new.row(row)));
        let mut values = Vec::with_capacity((firsts.len() + new_rows.len() + LINE_POINTS) * inputs.columns());
        values.extend(
            as_read.chain(line.iter().flat_map(|[line, _]| line).map(|&x| vec![x])).flat_map(|row| standard.apply(row)),
        );
        let remedy = if options.raw { message!("leave out {RAW}") } else { "look for a wrong value".into() };
        require!(
            values.iter().all(|value| value.abs() < LARGEST_VALUE),
            "a point has a value beyond {LARGEST_VALUE:e}; {remedy}"
        );

        let mut points = vec![0; labels.len()];
        firsts
            .iter()
            .enumerate()
            .for_each(|(point, first)| copies.of(first).iter().for_each(|&row| points[row] = point));
        unlabelled.iter().zip(firsts.len()..).for_each(|(&row, point)| points[row] = point);
        let of_inputs = |row: usize| Row { point: points[row], label: labels[row] };
        let reported = match tested {
            [] => (0..labels.len()).map(of_inputs).collect(),
            _ => {
                (firsts.len()..).zip(test_labels(&coding, tested)?).map(|(point, label)| Row { point, label }).collect()
            }
        };
        let groups =
            Vec::from_iter(firsts.iter().map(|first| copies.of(first).iter().filter_map(|&row| labels[row]).collect()));
        let surveyed = Vec::from_iter(rows.iter().take(SURVEYED).filter_map(|&row| Some((row, labels[row]?))));
        let leak = leak_warning(&inputs, &surveyed, coding.classes.len(), &standard.is_constant);
        let mut data = Self {
            points: Arc::new(Table::from_values(values, inputs.columns())?),
            grouped: Grouped::new(&coding, &groups),
            training: rows.iter().map(|&row| of_inputs(row)).collect(),
            warnings: [index_warning(learnt), tested.first().and_then(|_| index_warning(tested)), leak]
                .into_iter()
                .flatten()
                .collect(),
            coding,
            reported,
            reported_table: new.clone(),
            line,
            notes: Vec::new(),
        };
        let gaps_in = |table: &Table, rows: &[usize]| {
            rows.iter().flat_map(|&row| table.row(row)).filter(|value| value.is_nan()).count()
        };
        data.remark(
            unlabelled.len(),
            gaps_in(&inputs, &rows) + gaps_in(&new, &new_rows),
            learnt.iter().all(|table| table.labels.iter().all(|labels| labels.words.is_empty())),
        );
        Ok(data)
    }

    fn remark(&mut self, unlabelled: usize, gaps: usize, are_numbers: bool) {
        let classes = &self.coding.classes;
        self.notes.extend(self.coding.has_classes().then(|| {
            let otherwise = if are_numbers { message!(" {CLASSES_NONE} fits them as values.") } else { "".into() };
            let names = listed(classes.iter().map(|class| crate::error::quoted(class)));
            message!(
                "The labels are {} classes ({names}), each fitted as +1 against the rest as −1.{otherwise}",
                classes.len()
            )
        }));
        let counts = [
            (unlabelled, "row", "with no label, or of another class, not learnt from"),
            (gaps, "missing value", "filled in with the training rows' mean"),
            (
                self.training.len() - self.grouped.len(),
                "repeated row",
                "left out together with the rows that have the same features",
            ),
        ];
        let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
        self.notes.extend(counts.map(|(count, thing, what)| message!("{} {what}.", counted(count, thing))));
        let unseen = self.reported.iter().filter(|row| self.coding.has_classes() && row.label == Some(UNSEEN)).count();
        self.warnings.extend((unseen > 0).then(|| {
            message!("{} of a class that no training row has, counted as wrong", counted(unseen, "new point"))
        }));
    }

    /// The new points that have labels.
    pub fn tested(&self) -> Vec<Row> {
        self.reported.iter().filter(|row| row.point >= self.grouped.len() && row.label.is_some()).copied().collect()
    }
}

/// A little beyond the values on each side.
fn line_across(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let [low, high] = [-largest(values.clone().map(|value| -value)), largest(values)];
    linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), LINE_POINTS).collect()
}

fn test_labels(coding: &Coding, tested: &[Arc<Table>]) -> Result<Vec<Option<f64>>> {
    match tested {
        [points] if points.labels.is_none() => Ok(vec![None; points.rows()]),
        _ => coding.coded(&labels_given_as(AGAINST_LABELS, tested)?),
    }
}
