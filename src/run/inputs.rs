//! Input data, and how a stored run finds it again.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kept::{self, Kept};
use super::options::RunOptions;
use crate::data::container::{read_path, read_stream};
use crate::data::sample::{Listing, Sample, quantised};
use crate::data::table::{Reading, refused};
use crate::data::{Frame, ReadOptions, Table, libsvm};
use crate::error::{Result, bad_input, require};
use crate::message::{Message, message};
use crate::report::Findings;
use crate::setting::{AGAINST, AGAINST_LABELS, COUNTS, DROP_COLUMNS, INPUTS, LABELS, OUT, Setting};

const STANDARD_INPUT: &str = "standard input";
const IN_MEMORY: &str = "the table";

/// Points or labels, in a file or in memory.
#[derive(Clone, Debug)]
pub struct Input(Origin);

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf, ReadOptions),
    StandardInput(ReadOptions),
    Memory(Frame, ReadOptions),
}

/// What a run file says of an input. Only the hash is part of the identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredInput {
    pub sha256: String,
    path: Option<String>,
    /// In its place, for a Unix path that is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path_bytes: Option<Vec<u8>>,
    /// If the run's folder holds a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<Kept>,
    /// With the answer to each question that the file left open.
    options: ReadOptions,
    /// For the report: what was read, if anything was passed over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Message>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Message>,
}

/// The inputs of a run, read.
#[derive(Default)]
pub struct Loaded {
    pub tables: Vec<Arc<Table>>,
    pub sources: Vec<StoredInput>,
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

    /// A table in memory with missing values or columns of words. Of the options, those that choose columns apply, and
    /// the decimal mark of numbers that are written as words.
    pub fn frame(frame: Frame, options: ReadOptions) -> Self {
        Self(Origin::Memory(frame, options))
    }

    /// Its arrays, or its columns, and what to say of how it was read.
    pub(crate) fn samples(&self, notes: &mut Vec<Message>, warnings: &mut Vec<Message>) -> Result<Vec<Sample>> {
        let (name, Listing { samples, table }, options) = match &self.0 {
            Origin::File(path, options) => (path.display().to_string(), Listing::of_path(path, options)?, options),
            Origin::StandardInput(options) => {
                (STANDARD_INPUT.into(), Listing::of_stream(&mut std::io::stdin(), STANDARD_INPUT, options)?, options)
            }
            Origin::Memory(frame, options) => (IN_MEMORY.into(), Listing::of_frame(frame.clone(), options)?, options),
        };
        require!(
            options.counts_column.is_none() || table.is_some(),
            "{COUNTS} names a column of a table, and {name} holds arrays"
        );
        let mut samples = quantised::paired(samples);
        if let Some(table) = table {
            let is_pooled = table.columns() > samples.len();
            notes.extend(is_pooled.then(|| {
                message!("{name} has no header, so its {} columns are fitted together, as one matrix.", table.columns())
            }));
            notes.extend(reading_note(&name, &table));
            warnings.extend(reading_warnings(&name, &table));
        }
        if options.array.is_some() {
            let names = Vec::from_iter(samples.iter().map(|sample| sample.name.clone()));
            let chosen = options.choose_array(&names).map_err(|cause| bad_input!("{name}: {cause}"))?;
            samples = vec![samples.swap_remove(chosen)];
        }
        Ok(samples)
    }

    fn with_label_column(&self, column: Option<&str>) -> Self {
        self.with(|read| read.label_column = column.map(String::from).or(read.label_column.take()))
    }

    /// The same input, with some of its options changed.
    pub(crate) fn with(&self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        let mut origin = self.0.clone();
        let (Origin::File(_, options) | Origin::StandardInput(options) | Origin::Memory(_, options)) = &mut origin;
        change(options);
        Self(origin)
    }
}

impl From<OsString> for Input {
    fn from(path: OsString) -> Self {
        Self::file(path, ReadOptions::default())
    }
}

impl From<Table> for Input {
    fn from(table: Table) -> Self {
        Self::frame(table.into(), ReadOptions::default())
    }
}

impl StoredInput {
    fn path(&self) -> Option<PathBuf> {
        #[cfg(unix)]
        if let Some(bytes) = &self.path_bytes {
            return Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into());
        }
        self.path.as_ref().map(PathBuf::from)
    }
}

fn reading_note(name: &str, table: &Table) -> Option<Message> {
    table.was_changed().then(|| message!("Read {name}: {}.", table.summary()))
}

fn reading_warnings(name: &str, table: &Table) -> Vec<Message> {
    table.warnings.iter().map(|warning| message!("{name}: {warning}")).collect()
}

/// The options that read a file in the same way again, whatever a later release would make of it.
fn settled(options: ReadOptions, reading: Reading) -> ReadOptions {
    let Reading { header, index_column, decimal_comma, totals, .. } = reading;
    ReadOptions { header, index_column, decimal_comma, totals: Some(totals), ..options }
}

impl Loaded {
    pub fn read<'a>(inputs: impl IntoIterator<Item = &'a Input>, run: &RunOptions) -> Result<Self> {
        let mut loaded = Self::default();
        inputs.into_iter().try_for_each(|input| loaded.add(input, run))?;
        Ok(loaded)
    }

    /// Adds the labels of the last table.
    pub fn add_labels(
        &mut self,
        labels: &Input,
        column: Option<&str>,
        setting: Setting,
        run: &RunOptions,
    ) -> Result<()> {
        let rows = self.tables.last().map(|table| table.rows_in_file);
        let labels =
            labels.with_label_column(column).with(|read| (read.labels_for, read.is_for_learning) = (rows, true));
        self.add_from(&labels.0, run).map_err(|error| error.always_about(setting))
    }

    /// Points to learn from, and then their labels if those are apart. `column` holds the labels in whichever is last.
    pub fn read_labelled(
        (inputs, labels): (&Input, Option<&Input>),
        column: Option<&str>,
        rows: Option<usize>,
        run: &RunOptions,
    ) -> Result<Self> {
        let inputs = inputs.with_label_column(column.filter(|_| labels.is_none()));
        let mut loaded = Self::read([&inputs.with(|read| (read.rows, read.is_for_learning) = (rows, true))], run)?;
        labels.iter().try_for_each(|labels| loaded.add_labels(labels, column, LABELS, run)).map(|()| loaded)
    }

    /// New points beside those, and their labels, in this column if they have a file of their own.
    pub fn add_tested(
        &mut self,
        (points, labels): (Option<&Input>, Option<&Input>),
        column: Option<&str>,
        run: &RunOptions,
    ) -> Result<()> {
        if let Some(points) = points {
            let beside = Some(self.tables[0].beside_learnt());
            self.add(&points.with(|read| (read.beside, read.is_for_learning) = (beside, true)), run)?;
        }
        labels.iter().try_for_each(|labels| self.add_labels(labels, column, AGAINST_LABELS, run))
    }

    pub fn add(&mut self, Input(origin): &Input, run: &RunOptions) -> Result<()> {
        let (Origin::File(_, options) | Origin::StandardInput(options) | Origin::Memory(_, options)) = origin;
        let setting = options.labels_for.map(|_| LABELS).or(options.beside.as_ref().map(|_| AGAINST));
        self.add_from(origin, run).map_err(|error| error.always_about(setting.unwrap_or(INPUTS)))
    }

    fn add_from(&mut self, origin: &Origin, run: &RunOptions) -> Result<()> {
        let (table, name, path, options) = match origin {
            Origin::Memory(frame, options) => {
                (frame.clone().into_table(options).map_err(refused)?, None, None, options.clone())
            }
            Origin::StandardInput(options) => {
                let name = STANDARD_INPUT;
                (Arc::new(read_stream(&mut std::io::stdin(), name, options)?), Some(name.into()), None, options.clone())
            }
            Origin::File(path, options) => {
                let whole_path = std::path::absolute(path).ok();
                (Arc::new(read_path(path, options)?), Some(path.display().to_string()), whole_path, options.clone())
            }
        };
        name.iter().for_each(|name| run.note(message!("read {name}: {}", table.summary())));
        let name = name.unwrap_or_else(|| IN_MEMORY.into());
        self.sources.push(StoredInput {
            sha256: table.fingerprint(),
            kept: (run.keep_inputs && path.is_none()).then(|| Kept::of(&table)),
            path: path.as_ref().and_then(|path| path.to_str()).map(String::from),
            path_bytes: path
                .filter(|path| path.to_str().is_none())
                .map(|path| path.into_os_string().into_encoded_bytes()),
            options: settled(options, table.reading),
            notes: reading_note(&name, &table).into_iter().collect(),
            warnings: reading_warnings(&name, &table),
        });
        self.tables.push(table);
        Ok(())
    }

    /// Reads more points together with the inputs, so that both have the same columns in the same order.
    pub fn read_beside(&mut self, points: &Input, run: &RunOptions) -> Result<Self> {
        let beside = Some(self.tables[0].beside());
        let mut others = Self::read([&points.with(|read| read.beside = beside)], run)?;
        let has_libsvm = [&*self, &others].iter().any(|loaded| loaded.tables[0].format.starts_with("libsvm"));
        require!(
            !has_libsvm || [&*self, &others].iter().all(|loaded| loaded.sources[0].options.drop_columns.is_empty()),
            "{DROP_COLUMNS} cannot go with {AGAINST} on a libsvm file, whose columns are numbered only once both are read"
        );
        let widen = |loaded: &mut Self, other: &Table| -> Result<()> {
            if let Some(wider) = libsvm::widened_for(&loaded.tables[0], other).map_err(refused)? {
                (loaded.sources[0].sha256, loaded.tables[0]) = (wider.fingerprint(), Arc::new(wider));
            }
            Ok(())
        };
        widen(self, &others.tables[0])?;
        widen(&mut others, &self.tables[0]).map(|()| others)
    }

    /// Writes the copies that the sources promise.
    pub fn keep_in(&self, folder: &Path) -> Result<()> {
        let mut promised = (0..self.tables.len()).filter(|&nth| self.sources[nth].kept.is_some());
        promised.try_for_each(|nth| kept::write(&self.tables[nth], folder, nth))
    }

    /// Reads the inputs of the run in `folder` again, and refuses any that has changed.
    pub fn reread(sources: &[StoredInput], folder: &Path, run: &RunOptions) -> Result<Self> {
        let remedy = message!("to continue from another copy, repeat the run's own command with the same {OUT}");
        let mut loaded = Self::default();
        for (nth, then) in sources.iter().enumerate() {
            let (input, path) = match (&then.kept, then.path()) {
                (Some(kept), _) => (
                    kept.read(folder, nth).map(|(table, options)| Input::frame(table.into(), options)),
                    kept::files(folder, nth)[0].clone(),
                ),
                (None, Some(path)) => {
                    (Ok(Input::file(&path, ReadOptions { is_checked_by_hash: true, ..then.options.clone() })), path)
                }
                (None, None) => return Err(bad_input!("this run's data did not come from a file; {remedy}")),
            };
            input.and_then(|input| loaded.add(&input, run)).map_err(|error| bad_input!("{error}; {remedy}"))?;
            require!(
                loaded.sources[nth].sha256 == then.sha256,
                "the input file {} has changed since the run began, or it was read differently at that time; {remedy}",
                path.display()
            );
        }
        Ok(loaded)
    }
}

/// Puts what the readers passed over into a report.
pub fn account_for(sources: &[StoredInput], findings: &mut Findings) {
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
        let run = serde_json::json!({"inputs": [{"sha256": then.fingerprint(), "path": path, "options": options}]});
        let mut run: serde_json::Value = serde_json::from_str(crate::run::migration::migrated(run).get()).unwrap();
        let source = serde_json::from_value(run["inputs"][0].take());
        assert_eq!(
            Loaded::reread(&[source.unwrap()], Path::new(""), &RunOptions::default()).unwrap().tables[0].row(2),
            then.row(2)
        );
    }
}
