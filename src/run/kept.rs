//! Copies of inputs that came from memory, kept in a run's folder so that any program can resume it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::container::read_path;
use crate::data::labels::Labels;
use crate::data::table::Channels;
use crate::data::{ReadOptions, Table, npy};
use crate::disk::fill_atomically;
use crate::error::Result;

pub const PREFIX: &str = "run-input-";

/// What a table holds beside the numbers in its `.npy` files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    channels: Channels,
    names: Vec<String>,
    /// If it has labels: the words that they stand for, or none.
    words: Option<Vec<String>>,
}

/// Those of the run's `nth` input: its points, and its labels.
pub fn files(folder: &Path, nth: usize) -> [PathBuf; 2] {
    ["", "-labels"].map(|part| folder.join(format!("{PREFIX}{nth}{part}.npy")))
}

impl Kept {
    pub fn of(table: &Table) -> Self {
        let words = table.labels.as_ref().map(|labels| labels.words.clone());
        Self { channels: table.channels, names: table.names.clone(), words }
    }

    pub fn read(&self, folder: &Path, nth: usize) -> Result<(Table, ReadOptions)> {
        let [points, labels] = files(folder, nth);
        // The copy is of the table as it was used: only missing values are left in it.
        let as_it_is = ReadOptions { is_for_learning: true, totals: Some(0), ..ReadOptions::default() };
        let mut table = read_path(&points, &as_it_is)?;
        if let Some(words) = &self.words {
            table = table.with_labels(read_path(&labels, &as_it_is)?)?;
            table.labels.iter_mut().for_each(|labels| labels.words.clone_from(words));
        }
        (table.channels, table.names) = (self.channels, self.names.clone());
        Ok((table, as_it_is))
    }
}

/// A folder holds one experiment, so a copy that is there already is of the same table.
pub fn write(table: &Table, folder: &Path, nth: usize) -> Result<()> {
    let [points, labels] = files(folder, nth);
    if !points.exists() {
        fill_atomically(&points, |file| npy::write_table(file, table))?;
    }
    table.labels.iter().try_for_each(|Labels { values, .. }| {
        fill_atomically(&labels, |file| npy::write(file, &[values.len(), 1], values))
    })
}

/// Gives a merged run the copies that its first part has.
pub fn pass_on(from: &Path, to: &Path, nth: usize) -> Result<()> {
    let pairs = files(from, nth).into_iter().zip(files(to, nth));
    pairs
        .filter(|(from, to)| from.exists() && !to.exists())
        .try_for_each(|(from, to)| fill_atomically(&to, |file| io::copy(&mut File::open(from)?, file).map(drop)))
}
