//! The steps from a frame to a table.

use std::sync::Arc;

use super::Frame;
use crate::data::cell;
use crate::data::cell::Kind;
use crate::data::common::Parsed;
use crate::data::labels::Labels;
use crate::data::options::ReadOptions;
use crate::data::table::Table;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::setting::{COUNTS, ENCODING};

impl Frame {
    /// Keeps the rows and columns that are data, and turns them into numbers.
    pub(crate) fn into_table(self, options: &ReadOptions) -> Parsed<Arc<Table>> {
        let mut reader =
            Reader { frame: &self, options, rows: self.table.rows(), decimal_comma: self.decimal_comma(options)? };
        let schema = options.beside.as_ref().and_then(|beside| beside.schema.as_ref());
        if let Some(schema) = schema.filter(|_| self.table.reading.libsvm_base.is_none()) {
            reader.rows = reader.rows_above_totals(false)?;
            return reader.table_like(schema).map(Arc::new);
        }
        let has_choices = options.label_column.is_some() || !options.drop_columns.is_empty();
        if self.lines.is_none() && self.words.is_empty() && self.table.names.is_empty() && !has_choices {
            return reader.require_values(&self.table, |column| column).map(|()| self.table.clone());
        }
        reader.rows = reader.rows_above_totals(false)?;
        let mut columns = reader.choose_columns()?;
        let labels = columns.label.map(|column| reader.labels(column)).transpose()?;
        let is_whole = reader.rows == self.table.rows()
            && self.words.is_empty()
            && columns.kept.iter().copied().eq(0..self.table.columns());
        let mut table = match labels {
            Some(labels) if options.labels_for.is_some() => Table::of_labels(labels, &self.table.format)?,
            // A large table in memory is not copied again.
            None if is_whole && self.lines.is_none() => {
                return reader.require_values(&self.table, |column| column).map(|()| self.table.clone());
            }
            labels => {
                let features = reader.features(&mut columns)?;
                let mut table = reader.table_of(&features, &columns)?;
                reader.require_values(&table, |at| features[at].column)?;
                table.labels = labels.or_else(|| self.table.labels.clone());
                table.schema = options.is_for_learning.then(|| reader.schema(&features, &columns, &table));
                table
            }
        };
        reader.account(&columns, &mut table);
        Ok(Arc::new(table))
    }

    /// The same with every value as it is, NaN and infinite ones too. Columns of text are left out, and any
    /// column of counts becomes the labels.
    pub(crate) fn into_numbers(self, options: &ReadOptions) -> Parsed<Arc<Table>> {
        let mut reader =
            Reader { frame: &self, options, rows: self.table.rows(), decimal_comma: self.decimal_comma(options)? };
        reader.rows = reader.rows_above_totals(true)?;
        let mut columns = reader.choose_columns()?;
        let counts =
            columns.label.filter(|_| options.counts_column.is_some()).map(|at| reader.repeats(at)).transpose()?;
        let is_numeric = |&column: &usize| reader.is_mostly_numbers(column) || reader.has_a_unit(column);
        (columns.kept, columns.left_out) = columns.kept.iter().copied().partition(is_numeric);
        let features = columns.kept.iter().map(|&column| reader.as_numbers(column)).collect::<Parsed<Vec<_>>>()?;
        let mut table = reader.table_of(&features, &columns)?;
        table.labels = counts;
        reader.account(&columns, &mut table);
        Ok(Arc::new(table))
    }

    fn decimal_comma(&self, options: &ReadOptions) -> Parsed<bool> {
        let cells = self.words.values().flatten().map(|word| (Kind::of(word), &**word));
        match self.lines {
            Some(_) => Ok(self.table.reading.decimal_comma == Some(true)),
            None => Ok(cell::has_decimal_comma(cells, &[','], options)? == Some(true)),
        }
    }
}

/// One frame on its way to a table.
pub struct Reader<'a> {
    pub frame: &'a Frame,
    pub options: &'a ReadOptions,
    /// The leading rows that are data.
    pub rows: usize,
    pub decimal_comma: bool,
}

impl Reader<'_> {
    /// `None` in a column of numbers, and for a missing word.
    pub fn word(&self, row: usize, column: usize) -> Option<&str> {
        let place = Some(self.frame.table.value(row, column)).filter(|place| !place.is_nan())?;
        Some(&self.frame.words.get(&column)?[place as usize])
    }

    /// Tells which of a column's words are missing values. A program's strings never are, unless they are empty.
    pub fn missing_words(&self, column: usize) -> impl Fn(&str) -> bool + use<> {
        let words = self.frame.words.get(&column).into_iter().flatten();
        let (is_text, keeps_na) = (self.frame.lines.is_some(), cell::is_na_a_code(words.map(|word| &**word)));
        move |word| word.is_empty() || is_text && cell::is_missing_word(word) && !(keeps_na && word == "NA")
    }

    /// NaN if it is missing, and `None` if it is no number.
    pub fn number(&self, row: usize, column: usize) -> Option<f64> {
        self.word(row, column)
            .map_or(Some(self.frame.table.value(row, column)), |word| cell::value(word, self.decimal_comma))
    }

    pub fn name(&self, column: usize) -> &str {
        self.frame.table.names.get(column).map_or("", |name| name)
    }

    /// Such as "line 3, column 2 ('mass')".
    pub fn place(&self, row: usize, column: usize) -> String {
        let name = Some(self.name(column)).filter(|name| !name.is_empty()).map(quoted);
        match (&self.frame.lines, name) {
            (Some(lines), Some(name)) => format!("line {}, column {} ({name})", lines.numbers[row], column + 1),
            (Some(lines), None) => format!("line {}, column {}", lines.numbers[row], column + 1),
            (None, Some(name)) => format!("row {row}, column {name}"),
            (None, None) => format!("row {row}, column {column}"),
        }
    }

    /// What to add to a refusal that bytes which did not decode may have caused.
    pub fn encoding_hint<'w>(&self, texts: impl IntoIterator<Item = &'w str>) -> Option<Message> {
        let is_garbled =
            self.frame.is_garbled && texts.into_iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER));
        is_garbled
            .then(|| message!("; some of its bytes do not decode, so name its encoding, as in {ENCODING} windows-1252"))
    }

    pub fn labels(&self, column: usize) -> Parsed<Labels> {
        let words = || (0..self.rows).map(|row| self.word(row, column).unwrap_or_default());
        let kinds = || words().map(Kind::of).filter(|&kind| kind != Kind::Missing);
        let are_classes = self.frame.words.contains_key(&column)
            && match self.frame.lines {
                Some(_) => {
                    !self.is_mostly_numbers(column)
                        || self.has_words_among_few_numbers(column)
                        || kinds().all(|kind| kind == Kind::Boolean)
                }
                // A program that gives its labels as text means classes, unless they are amounts.
                None => kinds().any(|kind| !kind.is_number()) || kinds().all(|kind| kind == Kind::Integer),
            };
        let labels = match are_classes {
            true => self
                .require_decoded(column)
                .map(|()| Labels::words_but(&Vec::from_iter(words()), self.missing_words(column)))?,
            false => {
                let feature = self.as_numbers(column)?;
                Labels::numbers((0..self.rows).map(|row| feature.value(&self.frame.table, row)).collect())
            }
        };
        labels.values.iter().enumerate().try_for_each(|(row, &value)| self.require_value(row, column, value))?;
        Ok(labels)
    }

    /// How many values each row stands for.
    fn repeats(&self, column: usize) -> Parsed<Labels> {
        let count = |row: usize| {
            let count = self.number(row, column).filter(|count| *count >= 0.0 && count.fract() == 0.0);
            count.ok_or_else(|| message!("needs a whole number from 0 up for {COUNTS} at {}", self.place(row, column)))
        };
        (0..self.rows).map(count).collect::<Parsed<_>>().map(Labels::numbers)
    }

    /// `source` gives the frame's column for each of the table's.
    pub fn require_values(&self, table: &Table, source: impl Fn(usize) -> usize) -> Parsed<()> {
        let is_refused = |value: f64| value.is_infinite() || value.is_nan() && !self.options.is_for_learning;
        table.find(is_refused).map_or(Ok(()), |(row, at, value)| self.require_value(row, source(at), value))
    }

    fn require_value(&self, row: usize, column: usize, value: f64) -> Parsed<()> {
        match self.frame.lines {
            _ if value.is_finite() || value.is_nan() && self.options.is_for_learning => Ok(()),
            None => Err(message!("has {value} at {}, counting from 0", self.place(row, column))),
            Some(_) if value.is_nan() => {
                Err(message!("{} is empty, or a missing value such as NaN", self.place(row, column)))
            }
            Some(_) => Err(message!("{} holds {value}, not a finite number", self.place(row, column))),
        }
    }
}
