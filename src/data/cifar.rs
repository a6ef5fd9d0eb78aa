//! CIFAR-10's binary batches: a label byte, then 32 × 32 red, green and blue bytes.

use std::fs::{self, File};
use std::path::Path;

use super::bytes::{take_all, unreadable};
use super::common::{MAX_VALUES, Parsed};
use super::labels::Labels;
use super::table::{Channels, Table, Values};
use crate::message::message;

const PIXELS: usize = 3072;
const RECORD: usize = PIXELS + 1;
const CLASSES: u8 = 10;

pub fn recognises(head: &[u8]) -> bool {
    head.len() >= RECORD && head.iter().step_by(RECORD).all(|&label| label < CLASSES)
}

pub fn read(bytes: &[u8]) -> Parsed<Table> {
    let (records, rest) = bytes.as_chunks::<RECORD>();
    if !rest.is_empty() {
        return Err(message!(
            "looks like a CIFAR-10 batch that is truncated in row {}, counting from 0",
            records.len()
        ));
    }
    if bytes.len() as u64 > MAX_VALUES {
        return Err(message!("is over the limit of {MAX_VALUES} values"));
    }
    if let Some(row) = records.iter().position(|record| record[0] >= CLASSES) {
        return Err(message!("looks like a CIFAR-10 batch, but row {row} has the label {}", records[row][0]));
    }
    let pixels = records.iter().flat_map(|record| &record[1..]).copied().collect();
    let mut table = Table::new(Values::Bytes(pixels), PIXELS, "CIFAR-10")?;
    table.channels = Channels { count: 3, run: PIXELS / 3 };
    table.labels = Some(Labels::numbers(records.iter().map(|record| record[0].into()).collect()));
    Ok(table)
}

/// All the batches of an unpacked CIFAR-10 folder, in the order of their names.
pub fn read_folder(folder: &Path) -> Parsed<Table> {
    let entries = fs::read_dir(folder).map_err(unreadable)?.flatten();
    let mut batches: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "bin")).collect();
    if batches.is_empty() {
        return Err(refusal_of(folder).into());
    }
    batches.sort();
    let mut bytes = Vec::new();
    for path in batches {
        let batch = take_all(&mut File::open(&path).map_err(unreadable)?)?;
        if !batch.len().is_multiple_of(RECORD) || (bytes.len() + batch.len()) as u64 > MAX_VALUES {
            return Err(message!(
                "holds {:?}, which is not a whole CIFAR-10 batch",
                path.file_name().unwrap_or_default()
            ));
        }
        bytes.extend(batch);
    }
    read(&bytes)
}

const CIFAR: &str = "holds CIFAR in its pickled Python form, as torchvision downloads it; download and unpack the binary form, https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz";

/// For a folder with no binary batches.
fn refusal_of(path: &Path) -> &'static str {
    match ["data_batch_1", "test_batch", "cifar-10-batches-py"].iter().any(|name| path.join(name).exists()) {
        true => CIFAR,
        false => "is a folder with no CIFAR-10 .bin batches in it; name a file",
    }
}
