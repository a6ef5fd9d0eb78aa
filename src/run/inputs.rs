//! Input data, and how a stored run finds it again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kept::{self, Kept};
use super::options::RunOptions;
use crate::data::ReadOptions;
use crate::data::container::{read_path, read_stream};
use crate::data::table::Table;
use crate::error::{Result, bad_input, require};
use crate::report::Findings;
use crate::setting::OUT;

/// Points or labels, in a file or in memory.
#[derive(Clone, Debug)]
pub struct Input(Origin);

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf, ReadOptions),
    StandardInput(ReadOptions),
    /// With its label column.
    Memory(Arc<Table>, Option<String>),
}

/// What a run file says of an input. Only the hash is part of the identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub sha256: String,
    path: Option<String>,
    /// In its place, for a Unix path that is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path_bytes: Option<Vec<u8>>,
    /// If the run's folder holds a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<Kept>,
    options: ReadOptions,
    /// Whether `options` answer all that today's reader asks. In the first release they need not.
    #[serde(default)]
    is_settled: bool,
    /// For the report: what was read, if anything was passed over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The inputs of a run, read.
#[derive(Default)]
pub struct Loaded {
    pub tables: Vec<Arc<Table>>,
    pub sources: Vec<Source>,
}

impl Input {
    /// A file in any format that [`Table::read`] takes.
    pub fn file(path: impl Into<PathBuf>, options: ReadOptions) -> Self {
        Self(Origin::File(path.into(), options))
    }

    /// The same from the process's standard input. A run of it resumes only when it is given the data again.
    pub fn standard_input(options: ReadOptions) -> Self {
        Self(Origin::StandardInput(options))
    }

    /// The same input, with some of its options changed.
    pub(crate) fn with(&self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        let mut origin = self.0.clone();
        match &mut origin {
            Origin::File(_, options) | Origin::StandardInput(options) => change(options),
            Origin::Memory(_, label_column) => {
                let mut options = ReadOptions { label_column: label_column.take(), ..ReadOptions::default() };
                change(&mut options);
                *label_column = options.label_column;
            }
        }
        Self(origin)
    }
}

impl From<Table> for Input {
    fn from(table: Table) -> Self {
        Self(Origin::Memory(Arc::new(table), None))
    }
}

impl Source {
    fn path(&self) -> Option<PathBuf> {
        #[cfg(unix)]
        if let Some(bytes) = &self.path_bytes {
            return Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into());
        }
        self.path.as_ref().map(PathBuf::from)
    }

    /// An earlier release may have guessed where this one asks. The hash then gives the answer.
    fn options_that_give_its_table(&self, path: &Path) -> ReadOptions {
        let answers = [None, Some(false), Some(true)];
        let all = answers.into_iter().flat_map(|decimal_comma| {
            answers
                .into_iter()
                .flat_map(move |header| answers.map(|index_column| (decimal_comma, header, index_column)))
        });
        let own = &self.options;
        let mut tries = all.filter(|_| !self.is_settled).map(|(decimal_comma, header, index_column)| ReadOptions {
            header: own.header.or(header),
            index_column: own.index_column.or(index_column),
            decimal_comma: own.decimal_comma.or(decimal_comma),
            ..own.clone()
        });
        let is_right = |options: &ReadOptions| {
            read_path(path, options).is_ok_and(|table| !table.is_text() || table.fingerprint() == self.sha256)
        };
        tries.find(is_right).unwrap_or_else(|| own.clone())
    }
}

impl Loaded {
    pub fn read<'a>(inputs: impl IntoIterator<Item = &'a Input>, run: &RunOptions) -> Result<Self> {
        let mut loaded = Self::default();
        inputs.into_iter().try_for_each(|input| loaded.add(input, run))?;
        Ok(loaded)
    }

    pub fn add(&mut self, Input(origin): &Input, run: &RunOptions) -> Result<()> {
        let (table, name, path, options) = match origin {
            Origin::Memory(table, None) => (table.clone(), None, None, ReadOptions::default()),
            Origin::Memory(table, Some(column)) => {
                let table = table.with_label_column(column).map_err(|cause| bad_input!("the table {cause}"))?;
                (Arc::new(table), None, None, ReadOptions::default())
            }
            Origin::StandardInput(options) => {
                let name = "standard input";
                (Arc::new(read_stream(&mut std::io::stdin(), name, options)?), Some(name.into()), None, options.clone())
            }
            Origin::File(path, options) => {
                let whole_path = std::path::absolute(path).ok();
                (Arc::new(read_path(path, options)?), Some(path.display().to_string()), whole_path, options.clone())
            }
        };
        name.iter().for_each(|name| run.note(&format!("read {name}: {}", table.summary())));
        let name = name.unwrap_or_else(|| "the table".into());
        self.sources.push(Source {
            sha256: table.fingerprint(),
            kept: (run.keep_inputs && path.is_none()).then(|| Kept::of(&table)),
            path: path.as_ref().and_then(|path| path.to_str()).map(String::from),
            path_bytes: path
                .filter(|path| path.to_str().is_none())
                .map(|path| path.into_os_string().into_encoded_bytes()),
            options,
            is_settled: true,
            notes: (!table.skipped.is_empty())
                .then(|| format!("Read {name}: {}.", table.summary()))
                .into_iter()
                .collect(),
            warnings: table.warnings.iter().map(|warning| format!("{name}: {warning}")).collect(),
        });
        self.tables.push(table);
        Ok(())
    }

    /// Whether these are the leading rows of the very files that an earlier release hashed whole.
    pub fn is_cut_from(&self, stored: &[Source]) -> bool {
        let is_cut = self.tables.first().is_some_and(|table| table.rows() < table.rows_in_file);
        let is_same = |(now, then): (&Source, &Source)| {
            now.path().is_some() && now.path() == then.path() && now.options.array == then.options.array
        };
        is_cut
            && stored.len() == self.sources.len()
            && stored[0].options.rows.is_none()
            && self.sources.iter().zip(stored).all(is_same)
    }

    /// Writes the copies that the sources promise.
    pub fn keep_in(&self, folder: &Path) -> Result<()> {
        let mut promised = (0..self.tables.len()).filter(|&nth| self.sources[nth].kept.is_some());
        promised.try_for_each(|nth| kept::write(&self.tables[nth], folder, nth))
    }

    /// Reads the inputs of the run in `folder` again, and refuses any that has changed.
    pub fn reread(sources: &[Source], folder: &Path, run: &RunOptions) -> Result<Self> {
        let remedy = format!("to continue from another copy, repeat the run's own command with the same {OUT}");
        let mut loaded = Self::default();
        for (nth, then) in sources.iter().enumerate() {
            let (input, path) = match (&then.kept, then.path()) {
                (Some(kept), _) => (kept.read(folder, nth).map(Input::from), kept::files(folder, nth)[0].clone()),
                (None, Some(path)) => (Ok(Input::file(&path, then.options_that_give_its_table(&path))), path),
                (None, None) => return Err(bad_input!("this run's data did not come from a file; {remedy}")),
            };
            input
                .and_then(|input| loaded.add(&input, run))
                .map_err(|error| bad_input!("{}; {remedy}", error.marked()))?;
            require!(
                loaded.sources[nth].sha256 == then.sha256,
                "the input file {} has changed since the run began; {remedy}",
                path.display()
            );
        }
        Ok(loaded)
    }
}

/// Puts what the readers passed over into a report.
pub fn account_for(sources: &[Source], findings: &mut Findings) {
    findings.notes.extend(sources.iter().flat_map(|source| source.notes.clone()));
    findings.warnings.splice(..0, sources.iter().flat_map(|source| source.warnings.clone()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_the_first_release_guessed_at_is_read_again_as_it_was() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs/named_int_index.csv");
        let then = Table::from_values(vec![88.0, 0.5, 1.5, 2.5, 3.0, 0.1, 0.2, 0.3, 51.0, 1.1, 0.7, 0.9], 4).unwrap();
        let options = serde_json::json!({"array": null, "header": null, "index_column": null, "decimal_comma": null});
        let source =
            serde_json::from_value(serde_json::json!({"sha256": then.fingerprint(), "path": path, "options": options}));
        assert_eq!(
            Loaded::reread(&[source.unwrap()], Path::new(""), &RunOptions::default()).unwrap().tables[0].row(2),
            then.row(2)
        );
    }
}
