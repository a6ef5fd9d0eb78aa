//! From the tables that were read to the points that the network sees.

use std::sync::Arc;

use super::Settings;
use super::kernel::PointSet;
use crate::data::Table;
use crate::error::{Result, require};
use crate::math::panels::BLOCK;
use crate::math::{largest, linspace};
use crate::memory::{allowed, require_memory};
use crate::message::{Message, message};
use crate::regression::classes::Classes;
use crate::regression::coding::{Coding, Label};
use crate::regression::labelled::{Labelled, gaps_in};
use crate::regression::labels::Given;
use crate::regression::scores::Row;
use crate::regression::standardise::{Scaling, Standard, channels_of};
use crate::regression::targets::Training;
use crate::regression::tested::{aligned, remarks_on_new_points, test_labels};
use crate::setting::{AGAINST, INPUTS, LABELS, ROWS};
use crate::watch::Watch;

/// The points of the line that is drawn for one column.
const LINE_POINTS: usize = 200;

pub struct Data {
    pub labelled: Labelled,
    pub standard: Standard,
    pub training: Training,
    pub points: PointSet,
    /// The new points, and then those of the line, if there are any.
    pub new: Option<PointSet>,
    /// The rows that are reported: the new points, or else the inputs, where a row with no label counts as new.
    pub reported: Vec<Row>,
    /// The table that those are the first rows of.
    pub reported_table: Arc<Table>,
    /// With one column, its values along the line, as they would be read.
    pub line: Vec<f64>,
    pub notes: Vec<Message>,
    pub warnings: Vec<Message>,
}

/// In bytes: the kernel's half and its factor's, a tile of the new points' kernel, and a few copies of the points.
fn memory_needed(train: f64, points: f64, columns: f64, outputs: f64) -> f64 {
    let each_row = 2.0 * BLOCK as f64 + 512.0 * rayon::current_num_threads() as f64 + 5.0 * columns;
    8.0 * (train * (train + each_row) + points * (2.0 * columns + 16.0 * outputs + 30.0)) + 1e8
}

fn require_room(train: usize, new: usize, columns: usize, outputs: usize) -> Result<()> {
    let needed = |train: f64| memory_needed(train, train + new as f64, columns as f64, outputs as f64);
    let fitting = crate::math::bisect(0.0, train as f64, 30, |train| needed(train) < 0.89 * allowed()) as usize;
    let remedy = match fitting {
        ..2 => message!("give {AGAINST} fewer points"),
        _ => message!("{fitting} training rows would fit in memory, so pass {ROWS} {fitting}"),
    };
    require_memory(needed(train as f64), remedy)
}

impl Data {
    pub fn new(settings: &Settings, tables: &[Arc<Table>], watch: &Watch) -> Result<Self> {
        let (options, phase) = (&settings.options, watch.begin("standardising the points", 0));
        let (learnt, tested) = tables.split_at(1 + usize::from(settings.has_labels));
        let given = Given::new(learnt, LABELS, options.classify == Some(false))?.first(options.rows);
        let coding = Coding::new(&given, &Classes::of(&given, &options.class_names, options.classify)?);
        let (labels, test_labels) = (coding.coded(&given)?, test_labels(&coding, tested)?);
        let [inputs, new] =
            tested.first().map_or(Ok([0, 0].map(|_| learnt[0].clone())), |new| aligned(&learnt[0], new))?;
        let new_rows: Vec<usize> = match tested {
            [] => (0..labels.len()).filter(|&row| labels[row].is_none()).collect(),
            _ => (0..new.rows()).collect(),
        };

        let scaling = Scaling { channels: channels_of(&inputs), raw: options.raw, normalize: options.normalize };
        let labelled = Labelled::new(inputs.clone(), coding, labels, scaling).with_cells_parted();
        require!(
            labelled.firsts.len() > 1,
            "{INPUTS} needs at least two labelled rows that differ, so that each can be predicted from the others"
        );
        let training = Training::new(&labelled);
        require_room(training.firsts.len(), new_rows.len(), inputs.columns(), labelled.coding.fitted())?;
        phase.advance(0)?;

        let standard = labelled.standard.clone().at_unit_length(&inputs, &labelled.rows);
        let new_as_read = || new_rows.iter().map(|&row| new.row(row));
        let column =
            labelled.rows.iter().map(|&row| inputs.value(row, 0)).chain(new_rows.iter().map(|&row| new.value(row, 0)));
        let line =
            if inputs.columns() == 1 && labelled.coding.fitted() == 1 { line_across(column) } else { Vec::new() };
        let points = PointSet::standardised(training.firsts.iter().map(|&row| inputs.row(row)), &standard)?;
        let others = new_as_read().chain(line.iter().map(|&x| vec![x]));
        let others =
            (new_rows.len() + line.len() > 0).then(|| PointSet::standardised(others, &standard)).transpose()?;

        let mut numbers = points.len()..;
        let mut as_new = |label: Option<Label>| numbers.next().map(|point| Row { point, group: point, label });
        let mut learnt_from = training.rows.iter().cloned();
        let reported: Vec<Row> = match tested {
            [] => labelled
                .labels
                .iter()
                .flat_map(|label| if label.is_some() { learnt_from.next() } else { as_new(None) })
                .collect(),
            _ => test_labels.into_iter().flat_map(as_new).collect(),
        };
        let new_labels = reported.iter().filter_map(|row| row.label.as_ref());
        let [notes, warnings] = remarks_on_new_points(&labelled.coding, new_labels, gaps_in(&new, &new_rows), tested);
        let (notes, warnings) = ([labelled.notes(), notes].concat(), [labelled.warnings(learnt), warnings].concat());
        Ok(Self {
            labelled,
            standard,
            training,
            points,
            new: others,
            reported,
            reported_table: new.clone(),
            line,
            notes,
            warnings,
        })
    }

    pub fn coding(&self) -> &Coding {
        &self.labelled.coding
    }

    /// The new points that have labels.
    pub fn tested(&self) -> Vec<Row> {
        self.reported.iter().filter(|row| row.point >= self.points.len() && row.label.is_some()).cloned().collect()
    }
}

/// A little beyond the values on each side.
fn line_across(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let [low, high] = [-largest(values.clone().map(|value| -value)), largest(values)];
    linspace(low - 0.1 * (high - low), high + 0.1 * (high - low), LINE_POINTS).collect()
}
