//! New points, read with the columns and the encoding of the table that was learnt from.

use super::columns::Columns;
use super::features::Feature;
use super::reader::Reader;
use crate::data::cell::is_index_name;
use crate::data::common::{Parsed, counted, listed};
use crate::data::options::Schema;
use crate::data::table::Table;
use crate::error::quoted;
use crate::message::{Message, message};
use crate::setting::INPUTS;

impl Reader<'_> {
    /// Of the `table` that was made of these features.
    pub fn schema(&self, features: &[Feature], columns: &Columns, table: &Table) -> Schema {
        let (whole, indices) = (&self.frame.table, columns.indices);
        // A column that is empty here says nothing of its type, so it marks no word, whatever new points have in it.
        let category = |(at, feature): (usize, &Feature)| {
            let is_empty = (0..table.rows()).all(|row| table.value(row, at).is_nan());
            (feature.column - indices, feature.category.clone().or(is_empty.then(String::new)))
        };
        Schema {
            names: if table.names.is_empty() { Vec::new() } else { whole.names[indices..].into() },
            width: whole.columns() - indices,
            label: columns.label.map(|column| column - indices),
            features: features.iter().enumerate().map(category).collect(),
        }
    }

    /// With its labels, if it has the inputs' label column.
    pub fn table_like(&self, schema: &Schema) -> Parsed<Table> {
        let (sources, mut columns) = (schema.sources(), self.columns_for(schema)?);
        let own = |source: usize| columns.kept[sources.partition_point(|&other| other < source)];
        let feature = |(source, category): &(usize, Option<String>)| match category {
            Some(category) => {
                let all =
                    schema.features.iter().filter(|(other, _)| other == source).flat_map(|(_, word)| word.as_deref());
                self.require_decoded(own(*source))
                    .map(|()| self.indicator(own(*source), category, &Vec::from_iter(all)))
            }
            None => self.as_numbers(own(*source)),
        };
        let features = schema.features.iter().map(feature).collect::<Parsed<Vec<_>>>()?;
        let is_unwanted = |column: &usize| !columns.kept.contains(column) && columns.label != Some(*column);
        columns.unwanted = (columns.indices..self.frame.table.columns()).filter(is_unwanted).collect();
        let mut table = self.table_of(&features, &columns)?;
        self.require_values(&table, |at| features[at].column)?;
        table.labels = columns.label.map(|column| self.labels(column)).transpose()?.or(self.frame.table.labels.clone());
        self.account(&columns, &mut table);
        table
            .warnings
            .extend(features.chunk_by(|a, b| a.column == b.column).filter_map(|marks| self.unseen_words(marks)));
        Ok(table)
    }

    /// By name if both tables have names. Else by place: it has all the inputs' columns, or all but the labels, or
    /// only those that are used.
    fn columns_for(&self, schema: &Schema) -> Parsed<Columns> {
        let whole = &self.frame.table;
        if let Some(kept) = self.columns_like_the_inputs()? {
            let named =
                |label: usize| whole.names.iter().position(|name| name.eq_ignore_ascii_case(&schema.names[label]));
            let label = schema.label.and_then(named).filter(|label| !kept.contains(label));
            // The inputs' own index is not among their names.
            let is_index = self.options.index_column == Some(true)
                || is_index_name(self.name(0))
                || self.options.index_column.is_none() && !schema.names.iter().any(|name| name == self.name(0));
            let has_index = self.frame.lines.is_some() && is_index && !kept.contains(&0) && label != Some(0);
            return Ok(Columns { indices: has_index.into(), kept, label, ..Columns::default() });
        }
        let (indices, sources) = (self.index_columns()?, schema.sources());
        let (kept, label): (Vec<usize>, _) = match (whole.columns() - indices, schema.label) {
            (width, label) if width == schema.width => (sources, label),
            (width, _) if width == sources.len() => ((0..width).collect(), None),
            (width, Some(label)) if width + 1 == schema.width => {
                (sources.iter().map(|&column| column - usize::from(column > label)).collect(), None)
            }
            (width, _) => {
                return Err(message!(
                    "has {}, and {INPUTS} has {} to predict from",
                    counted(width, "column"),
                    sources.len()
                ));
            }
        };
        let kept = kept.into_iter().map(|column| indices + column).collect();
        Ok(Columns { indices, kept, label: label.map(|column| indices + column), ..Columns::default() })
    }

    /// `marks` are the features of one column.
    fn unseen_words(&self, marks: &[Feature]) -> Option<Message> {
        let column = marks[0].category.as_ref().map(|_| marks[0].column)?;
        let is_new = |word: &&str| marks.iter().all(|mark| mark.category.as_deref() != Some(word));
        let unseen = listed(self.counts(column).into_iter().map(|(word, _)| word).filter(is_new).map(quoted));
        let name = self.frame.table.column_name(column);
        (!unseen.is_empty()).then(|| match marks[0].category.as_deref() {
            Some("") => message!("column {name} is not used, since it is empty in {INPUTS}"),
            _ => message!("column {name} holds {unseen}, which no row of {INPUTS} does"),
        })
    }
}
