//! A table with its labels: which rows are learnt from, which are alike, and what a reader should know of them.

use std::sync::Arc;

use super::coding::{Coding, Label};
use super::copies::Copies;
use super::labels::{index_warning, leak_warning};
use super::near::near_groups;
use super::repeats::{are_cells, tied_labels};
use super::standardise::{Scaling, Standard, constant_columns};
use crate::data::Table;
use crate::data::common::{counted, listed};
use crate::error::quoted;
use crate::math::sorted;
use crate::message::{Message, message};
use crate::setting::{CLASSES_ALL, CLASSES_NONE};

/// The rows that a column is compared with the labels on.
const SURVEYED: usize = 2000;
/// Labels with no more values than this may have been meant as classes, and so may this many whole numbers.
const FEW_VALUES: usize = 12;
const FEW_WHOLE_VALUES: usize = 30;
/// The rows of a cell are left out in at least this many parts, and in more while that makes under this many points.
const FEWEST_PARTS: usize = 3;
const CHEAP_POINTS: usize = 1000;

pub struct Labelled {
    pub table: Arc<Table>,
    pub coding: Coding,
    /// For each row that was read.
    pub labels: Vec<Option<Label>>,
    /// Those that have a label.
    pub rows: Vec<usize>,
    /// What all those rows make of any row.
    pub standard: Standard,
    /// The rows of each point, and those of each group. A group's rows come point by point.
    pub equal: Copies,
    pub alike: Copies,
    /// The first row of each group.
    pub firsts: Vec<usize>,
    points: Vec<usize>,
    has_cells: bool,
    scaling: Scaling,
    is_constant: Vec<bool>,
}

impl Labelled {
    /// Some row must have a label.
    pub fn new(table: Arc<Table>, coding: Coding, labels: Vec<Option<Label>>, scaling: Scaling) -> Self {
        let rows = Vec::from_iter((0..labels.len()).filter(|&row| labels[row].is_some()));
        let filling = Standard::filling(&table, &rows, scaling.normalize);
        let is_constant = constant_columns(table.columns(), rows.iter().map(|&row| filling.apply(table.row(row))));
        let varying = |row: usize| {
            let values = filling.apply(table.row(row)).into_iter().zip(&is_constant);
            // Scaling a row to unit length rounds it.
            let rounded = |value: f64| if scaling.normalize { f64::from(value as f32) } else { value };
            values.filter_map(|(value, is_constant)| (!is_constant).then_some(rounded(value))).collect()
        };
        let (equal, points) = Copies::find(&rows, varying);
        let standard = filling.scaled(&table, &rows, scaling, &is_constant);
        let has_values = !coding.has_classes();
        let tied =
            has_values.then(|| tied_labels(points.iter().flat_map(|&row| labels[row].as_ref()).map(|label| label[0])));
        let near = near_groups(points.len(), &tied.unwrap_or_default(), |at| standard.apply(table.row(points[at])));
        let (alike, firsts) = equal.joined(&points, &near);
        Self {
            table,
            coding,
            labels,
            rows,
            standard,
            equal,
            alike,
            firsts,
            points,
            has_cells: false,
            scaling,
            is_constant,
        }
    }

    /// The same, unless the equal rows are separate measurements in a few cells. Those are then left out apart, since a
    /// new point will have equals to learn from too.
    pub fn with_cells_parted(self) -> Self {
        if self.points.len() < 2
            || !are_cells(&self.table, &self.labels, self.coding.has_classes(), &self.equal, &self.points)
        {
            return self;
        }
        let (equal, points) = self.equal.parted(&self.points, (CHEAP_POINTS / self.points.len()).max(FEWEST_PARTS));
        Self { alike: equal.clone(), equal, firsts: points.clone(), points, has_cells: true, ..self }
    }

    /// Of one of [`Self::rows`].
    pub fn label(&self, row: usize) -> &[f64] {
        self.labels[row].as_deref().unwrap_or_default()
    }

    /// Real values count as one class.
    pub fn class_of(&self, row: usize) -> usize {
        if self.coding.has_classes() { self.label(row)[0] as usize } else { 0 }
    }

    /// What some training rows make of any row.
    pub fn standard_of(&self, rows: &[usize]) -> Standard {
        let filling = Standard::filling(&self.table, rows, self.scaling.normalize);
        filling.scaled(&self.table, rows, self.scaling, &self.is_constant)
    }

    /// The rows of each point in the group that starts with this row.
    pub fn points_of<'a>(&'a self, first: &'a usize) -> impl Iterator<Item = &'a [usize]> {
        let mut rest = self.alike.of(first);
        std::iter::from_fn(move || rest.split_off(..self.equal.of(rest.first()?).len()))
    }

    fn distinct_labels(&self) -> Vec<f64> {
        sorted(self.rows.iter().flat_map(|&row| self.label(row)).copied())
    }

    pub fn notes(&self) -> Vec<Message> {
        let repeats = [
            (
                if self.has_cells { 0 } else { self.rows.len() - self.points.len() },
                "repeated row",
                "kept on one side of each split with the rows that have the same features",
            ),
            (
                self.points.len() - self.firsts.len(),
                "nearly repeated row",
                "kept on one side of each split with the rows that have almost the same features",
            ),
        ];
        let of_cells =
            self.has_cells.then(|| "The columns take few values, so equal rows count as separate measurements.".into());
        self.notes_on_reading()
            .into_iter()
            .chain(of_cells)
            .chain(repeats.into_iter().filter_map(note_on_count))
            .collect()
    }

    /// Those that hold however the rows are split.
    pub fn notes_on_reading(&self) -> Vec<Message> {
        let is_by_column = !self.scaling.raw && self.scaling.channels.count == self.table.columns();
        let constant = (0..self.table.columns()).filter(|&column| is_by_column && self.is_constant[column]);
        let constant = listed(constant.map(|column| self.table.column_name(column)));
        let of_constants = (!constant.is_empty())
            .then(|| message!("These columns are constant up to rounding, and count as 0: {constant}."));
        let of_pixels = (!self.scaling.raw && self.scaling.channels != self.table.channels)
            .then(|| "The columns share one range, as pixels do, and so share a mean and a scale.".into());
        let passed_over =
            if self.coding.is_selection { "with no label, or of another class," } else { "with no label" };
        let counts = [
            (self.labels.len() - self.rows.len(), "row", &*format!("{passed_over} left out")),
            (gaps_in(&self.table, &self.rows), "missing value", "filled in with the training rows' mean"),
        ];
        [self.note_on_labels(), of_constants, of_pixels]
            .into_iter()
            .chain(counts.map(note_on_count))
            .flatten()
            .collect()
    }

    fn note_on_labels(&self) -> Option<Message> {
        let Coding { classes, outputs, .. } = &self.coding;
        let named =
            |names: &[String]| listed(names.iter().map(|name| quoted(name)).map(|name| name[1..name.len() - 1].into()));
        if self.coding.has_classes() {
            let are_numbers = classes.iter().all(|class| class.parse::<f64>().is_ok());
            let otherwise = if are_numbers { message!(" {CLASSES_NONE} fits them as values.") } else { "".into() };
            let (count, names) = (classes.len(), named(classes));
            return Some(message!(
                "The labels are {count} classes ({names}), each fitted as +1 against the rest as −1.{otherwise}"
            ));
        } else if !outputs.is_empty() {
            return Some(message!(
                "The labels are {} outputs ({}), and errors are means over them.",
                outputs.len(),
                named(outputs)
            ));
        }
        let values = self.distinct_labels();
        let are_whole = values.iter().all(|value| value.fract() == 0.0);
        let are_few = (2..=if are_whole { FEW_WHOLE_VALUES } else { FEW_VALUES }).contains(&values.len());
        (are_few && values.len() < self.rows.len()).then(|| {
            message!(
                "The labels take {} values, and are fitted as numbers; {CLASSES_ALL} fits them as classes.",
                values.len()
            )
        })
    }

    /// `tables` are those that the inputs and the labels came from.
    pub fn warnings(&self, tables: &[Arc<Table>]) -> Vec<Message> {
        let surveyed = self.rows.iter().step_by(self.rows.len().div_ceil(SURVEYED));
        let surveyed = Vec::from_iter(surveyed.map(|&row| (row, self.label(row)[0])));
        let leak = leak_warning(&self.table, &surveyed, self.coding.classes.len(), &self.is_constant);
        let constant = (self.distinct_labels().len() == 1)
            .then(|| "every row has the same label, so there is nothing to learn".into());
        [index_warning(tables), leak, constant].into_iter().flatten().collect()
    }
}

fn note_on_count((count, thing, what): (usize, &str, &str)) -> Option<Message> {
    (count > 0).then(|| message!("{} {what}.", counted(count, thing)))
}

/// The missing values in some rows.
pub fn gaps_in(table: &Table, rows: &[usize]) -> usize {
    let in_row = |&row: &usize| table.row(row).iter().filter(|value| value.is_nan()).count();
    table.find(f64::is_nan).map_or(0, |_| rows.iter().map(in_row).sum())
}
