//! The table of the chosen features, with an account of what was passed over.

use super::columns::Columns;
use super::features::Feature;
use super::reader::Reader;
use crate::data::common::{Parsed, counted, listed};
use crate::data::table::{Reading, Table, Values};
use crate::error::quoted;
use crate::message::message;

impl Reader<'_> {
    pub fn table_of(&self, features: &[Feature], columns: &Columns) -> Parsed<Table> {
        let (whole, count) = (&self.frame.table, self.rows * features.len());
        if features.is_empty() {
            let others = [
                (columns.label.is_some(), "its labels"),
                (columns.indices > 0, "its index"),
                (!columns.unwanted.is_empty(), "those that are dropped"),
                (!columns.left_out.is_empty(), "text that is left out"),
            ];
            let others: Vec<&str> = others.into_iter().filter(|(has, _)| *has).map(|(_, what)| what).collect();
            return Err(message!("has no column besides {}", others.join(" and ")));
        }
        let values = (0..self.rows).flat_map(|row| features.iter().map(move |feature| feature.value(whole, row)));
        let has_codes = features.iter().any(|feature| self.frame.words.contains_key(&feature.column));
        let values = match whole.values {
            Values::Bytes(_) if !has_codes => Values::Bytes(gathered(count, values.map(|value| value as u8))?),
            Values::Singles(_) if !has_codes => Values::Singles(gathered(count, values.map(|value| value as f32))?),
            _ => Values::Floats(gathered(count, values)?),
        };
        let mut table = Table::new(values, features.len(), &whole.format)?;
        if !whole.names.is_empty()
            && (columns.indices > 0 || !self.frame.lines.as_ref().is_some_and(|lines| lines.lacks_first_name))
        {
            table.names = features.iter().map(|feature| feature.name.clone()).collect();
        }
        Ok(table)
    }

    /// Says what was passed over, and how the open questions were settled.
    pub fn account(&self, columns: &Columns, table: &mut Table) {
        let (whole, totals) = (&self.frame.table, self.frame.table.rows() - self.rows);
        let indices = columns.indices;
        let named = |what: &str, columns: &[usize]| {
            let name = |&column: &usize| {
                if self.name(column).is_empty() { (column - indices).to_string() } else { quoted(self.name(column)) }
            };
            let plural = if columns.len() > 1 { "s" } else { "" };
            (!columns.is_empty()).then(|| format!("the {what}{plural} {}", listed(columns.iter().map(name))))
        };
        let of_index = (columns.indices > 0).then(|| match (columns.indices, self.name(0)) {
            (1, "") => "an index column".into(),
            (1, name) => format!("an index column ({})", quoted(name)),
            (count, _) => counted(count, "index column"),
        });
        let of_totals = (totals > 0).then(|| format!("{} of totals", counted(totals, "row")));
        let skipped =
            [of_index, of_totals, named("column", &columns.unwanted), named("text column", &columns.left_out)];
        table.skipped = whole.skipped.iter().cloned().chain(skipped.into_iter().flatten()).collect();
        table.encoded = named("column", &columns.encoded);
        let spellings = columns
            .encoded
            .iter()
            .chain(&columns.label)
            .flat_map(|&column| [self.spelling_warning(column), self.na_warning(column)])
            .flatten();
        table.warnings = whole.warnings.iter().cloned().chain(self.index_warning(columns)).chain(spellings).collect();
        table.index = self.row_names(columns);
        table.rows_in_file = whole.rows_in_file - totals;
        table.reading =
            Reading { index_column: self.frame.lines.as_ref().map(|_| columns.indices > 0), totals, ..whole.reading };
    }
}

fn gathered<T>(count: usize, values: impl Iterator<Item = T>) -> Parsed<Vec<T>> {
    crate::memory::room_for((count * size_of::<T>()) as f64)?;
    let mut all = Vec::with_capacity(count);
    values.for_each(|value| all.push(value));
    Ok(all)
}
