//! Which of a frame's columns are labels, which are features, and which are left out.

use super::reader::Reader;
use crate::data::cell;
use crate::data::common::{Parsed, counted};
use crate::data::labels::find_column;
use crate::error::quoted;
use crate::message::message;
use crate::setting::{AGAINST, COUNTS, DROP_COLUMNS, HEADER_NO, INPUTS, LABEL_COLUMN};

/// What a frame's columns are used for.
#[derive(Default)]
pub struct Columns {
    /// How many at the start only name the rows.
    pub indices: usize,
    pub label: Option<usize>,
    pub kept: Vec<usize>,
    /// Those that the user dropped, or that the inputs lack.
    pub unwanted: Vec<usize>,
    /// Of the columns of words that were kept: those that were left out after all, and those that became indicators.
    pub left_out: Vec<usize>,
    pub encoded: Vec<usize>,
}

impl Reader<'_> {
    pub fn choose_columns(&self) -> Parsed<Columns> {
        let (table, options) = (&self.frame.table, self.options);
        if let Some(kept) = self.columns_like_the_inputs()? {
            let unwanted = (0..table.columns()).filter(|column| !kept.contains(column)).collect();
            return Ok(Columns { kept, unwanted, ..Columns::default() });
        }
        let indices = self.index_columns()?;
        let is_title = indices == 0 && self.frame.lines.as_ref().is_some_and(|lines| lines.lacks_first_name);
        let names = table.names.get(indices..).filter(|_| !is_title).unwrap_or_default();
        let find = |wanted: &String, setting| {
            let found = find_column(wanted, names, table.columns() - indices, setting).map(|at| indices + at);
            found.map_err(|cause| {
                message!("{cause}{}", self.encoding_hint(names.iter().map(|name| &**name)).unwrap_or_default())
            })
        };
        let is_index =
            |wanted: &&String| table.names.iter().take(indices).any(|name| name.eq_ignore_ascii_case(wanted));
        let unwanted =
            options.drop_columns.iter().filter(|wanted| !is_index(wanted)).map(|wanted| find(wanted, DROP_COLUMNS));
        let unwanted = unwanted.collect::<Parsed<Vec<usize>>>()?;
        let label = match &options.label_column {
            Some(_) if table.labels.is_some() => {
                return Err(message!("carries its own labels, so it takes no {LABEL_COLUMN}"));
            }
            Some(wanted) => Some(find(wanted, LABEL_COLUMN)?),
            None if options.counts_column.is_some() => {
                options.counts_column.as_ref().map(|wanted| find(wanted, COUNTS)).transpose()?
            }
            None => Some(indices).filter(|last| {
                options.labels_for.is_some() && last + 1 == table.columns() && self.frame.words.contains_key(last)
            }),
        };
        if label.is_some_and(|label| unwanted.contains(&label)) {
            return Err(match options.counts_column {
                Some(_) => message!("would lose its counts: {DROP_COLUMNS} names the column of {COUNTS}"),
                None => message!("would lose its labels: {DROP_COLUMNS} names the {LABEL_COLUMN}"),
            });
        }
        // A spreadsheet saves the empty columns beside a table too.
        let is_void = |column: usize| {
            self.frame.lines.is_some()
                && self.name(column).is_empty()
                && (0..self.rows).all(|row| table.value(row, column).is_nan())
        };
        let is_kept = |column: &usize| Some(*column) != label && !unwanted.contains(column) && !is_void(*column);
        Ok(Columns {
            indices,
            label,
            kept: (indices..table.columns()).filter(is_kept).collect(),
            unwanted,
            ..Columns::default()
        })
    }

    /// For points that are read beside the inputs, where both have names: the columns that have the inputs' names.
    pub fn columns_like_the_inputs(&self) -> Parsed<Option<Vec<usize>>> {
        let (table, Some(inputs)) = (&self.frame.table, &self.options.beside) else { return Ok(None) };
        // pandas numbers the columns that have no names.
        let is_numbered = |names: &[String]| names.iter().all(|name| name.is_empty() || cell::is_digits(name));
        if inputs.names.is_empty() || table.names.is_empty() || is_numbered(&inputs.names) != is_numbered(&table.names)
        {
            return Ok(None);
        } else if table.names.ends_with(&inputs.names) {
            return Ok(Some((table.columns() - inputs.names.len()..table.columns()).collect()));
        }
        let find = |name: &String| match (0..table.columns()).filter(|&at| table.names[at] == *name).collect::<Vec<_>>()
            [..]
        {
            [only] => Ok(only),
            ref found => {
                let hint = self.encoding_hint(table.names.iter().map(|name| &**name)).unwrap_or_default();
                let count = if found.is_empty() { "no column".into() } else { counted(found.len(), "column") };
                Err(message!(
                    "has {count} named {}, and {AGAINST} is matched to {INPUTS} by name; {HEADER_NO} matches it by place{hint}",
                    quoted(name)
                ))
            }
        };
        // What a comment held may not have been names.
        let are_names_sure = ![inputs.header, table.reading.header, self.options.header].contains(&Some(false));
        inputs
            .names
            .iter()
            .map(find)
            .collect::<Parsed<_>>()
            .map(Some)
            .or_else(|cause| if are_names_sure { Err(cause) } else { Ok(None) })
    }
}
