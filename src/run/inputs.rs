//! Input data, and how a stored run finds it again.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::RunOptions;
use crate::data::ReadOptions;
use crate::data::container::read_path;
use crate::data::table::Table;
use crate::error::{Result, bad_input, require};
use crate::setting::OUT;

/// Points or labels, in a file or in memory.
#[derive(Clone, Debug)]
pub struct Input(Origin);

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf, ReadOptions),
    Memory(Arc<Table>),
}

/// What a run file says of an input. Only the hash is part of the identity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub sha256: String,
    path: Option<String>,
    options: ReadOptions,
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
}

impl From<Table> for Input {
    fn from(table: Table) -> Self {
        Self(Origin::Memory(Arc::new(table)))
    }
}

impl Loaded {
    pub fn read<'a>(inputs: impl IntoIterator<Item = &'a Input>, run: &RunOptions) -> Result<Self> {
        let mut loaded = Self::default();
        for Input(origin) in inputs {
            let (table, path, options) = match origin {
                Origin::Memory(table) => (table.clone(), None, ReadOptions::default()),
                Origin::File(path, options) => {
                    let table = read_path(path, options)?;
                    run.note(&format!("read {}: {}", path.display(), table.summary()));
                    let path = std::path::absolute(path).ok().and_then(|path| path.to_str().map(String::from));
                    (Arc::new(table), path, options.clone())
                }
            };
            loaded.sources.push(Source { sha256: table.fingerprint(), path, options });
            loaded.tables.push(table);
        }
        Ok(loaded)
    }

    /// Reads a stored run's inputs again, and refuses any that has changed.
    pub fn reread(sources: &[Source], run: &RunOptions) -> Result<Self> {
        let remedy = format!("to continue from another copy, repeat the run's own command with the same {OUT}");
        let inputs = sources.iter().map(|source| {
            let path =
                source.path.as_ref().ok_or_else(|| bad_input!("this run's data did not come from a file; {remedy}"))?;
            Ok(Input::file(path, source.options.clone()))
        });
        let loaded = Self::read(&inputs.collect::<Result<Vec<_>>>()?, run)
            .map_err(|error| bad_input!("{}; {remedy}", error.marked()))?;
        for (now, then) in loaded.sources.iter().zip(sources) {
            let path = then.path.as_deref().unwrap_or_default();
            require!(now.sha256 == then.sha256, "the input file {path} has changed since the run began; {remedy}");
        }
        Ok(loaded)
    }
}
