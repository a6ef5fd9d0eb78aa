//! Whether a text table's first column only names its rows.

use super::columns::Columns;
use super::reader::Reader;
use crate::data::cell::is_index_name;
use crate::data::common::Parsed;
use crate::error::quoted;
use crate::math::sorted;
use crate::message::{Message, message};
use crate::setting::{INDEX_COLUMN_NO, INDEX_COLUMN_YES};

/// Such as `sample_id` or `PatientNo`.
fn is_like_a_serial_number(name: &str) -> bool {
    let ends = ["id", "idx", "index", "no", "no.", "nr", "number", "key", "sample", "#"];
    ends.iter().any(|end| name.to_lowercase().ends_with(end))
}

impl Reader<'_> {
    /// How many of the first columns are indices.
    pub fn index_columns(&self) -> Parsed<usize> {
        let (table, options) = (&self.frame.table, self.options);
        let is_label = |wanted: &String| {
            wanted.eq_ignore_ascii_case(self.name(0)) || wanted.trim() == "0" && self.has_repeated_words()
        };
        // Values that are listed with their counts are often 1, 2, 3 and so on.
        let needed = 1 + usize::from(options.counts_column.is_some());
        let may_have_one =
            self.frame.lines.is_some() && table.columns() > needed && !options.label_column.iter().any(is_label);
        if !may_have_one || !options.index_column.map_or_else(|| self.has_index(), Ok)? {
            return Ok(0);
        }
        // Each round trip through pandas adds another index, under this name.
        Ok(1 + (1..table.columns() - 1).take_while(|&column| self.name(column).starts_with("Unnamed: 0")).count())
    }

    fn has_repeated_words(&self) -> bool {
        !self.is_mostly_numbers(0) && self.frame.words[&0].len() < self.rows
    }

    fn has_index(&self) -> Parsed<bool> {
        let (table, options) = (&self.frame.table, self.options);
        let lacks_name = self.frame.lines.as_ref().is_some_and(|lines| lines.lacks_first_name);
        let is_named = !table.names.is_empty() && is_index_name(self.name(0)) && !lacks_name;
        if !self.is_mostly_numbers(0) {
            // To learn from, words that repeat may be categories.
            let is_for_features = options.is_for_learning && options.labels_for.is_none();
            let is_data = self.has_a_unit(0) || is_for_features && self.has_repeated_words();
            return Ok(is_named || lacks_name || !is_data);
        }
        let whole = |row: usize| self.number(row, 0).filter(|value| value.fract() == 0.0 && *value >= 0.0);
        let Some(serials) = (0..self.rows).map(whole).collect::<Option<Vec<f64>>>().map(sorted) else {
            return Ok(is_named && self.name(0).is_empty());
        };
        let (rows, width, is_distinct) = (self.rows, table.columns(), serials.len() == self.rows);
        let counts_rows = is_distinct && serials[rows - 1] - serials[0] < rows as f64;
        let is_beside_labels = options.labels_for.is_some() && options.label_column.is_none() && width == 2;
        if is_named || is_distinct && is_beside_labels || lacks_name && counts_rows && serials[0] <= 1.0 && width > 2 {
            return Ok(true);
        }
        let is_dropped = options.drop_columns.iter().any(|dropped| dropped.eq_ignore_ascii_case(self.name(0)));
        let fits_inputs = options.beside.as_ref().is_some_and(|inputs| inputs.columns == width);
        if !is_distinct || options.labels_for.is_some() || is_dropped || fits_inputs {
            return Ok(false);
        }
        let others = (1..width).filter(|column| !self.frame.words.contains_key(column));
        let others: Vec<f64> =
            others.flat_map(|column| (0..rows.min(1000)).map(move |row| table.value(row, column))).collect();
        let fractions = others.iter().filter(|value| value.fract().abs() > 0.0).count();
        let why = match () {
            _ if lacks_name && (width > 2 || counts_rows && rows > 2) => "has no heading",
            _ if is_like_a_serial_number(self.name(0)) => "is named as serial numbers are",
            _ if counts_rows && rows >= if fractions > 0 { 3 } else { 4 + 2 * usize::from(serials[0] > 0.0) } => {
                "counts the rows"
            }
            _ if fractions > 0 && 2 * fractions >= others.len() && rows >= 3 => {
                "holds distinct integers beside fractions"
            }
            _ => return Ok(false),
        };
        let remedy = message!("pass {INDEX_COLUMN_YES} or {INDEX_COLUMN_NO}");
        options.ask(message!("has a first column that {why}, so it may be an index: {remedy}")).map(|()| false)
    }

    pub fn index_warning(&self, columns: &Columns) -> Option<Message> {
        let example = self
            .word(0, 0)
            .filter(|_| columns.indices > 0 && self.options.labels_for.is_none() && self.has_repeated_words())?;
        Some(message!("its first column holds words that repeat, such as {}, and is left out", quoted(example)))
    }

    /// Only where inputs and labels come from two files are they needed, to see that their rows agree.
    pub fn row_names(&self, columns: &Columns) -> Vec<String> {
        let name =
            |row: usize| self.word(row, 0).map_or_else(|| self.frame.table.value(row, 0).to_string(), String::from);
        (0..if columns.indices > 0 && self.options.is_for_learning { self.rows } else { 0 }).map(name).collect()
    }
}
