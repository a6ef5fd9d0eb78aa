//! Small files of settings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Result, bad_input, require};

/// Real ones take a few kilobytes, or a megabyte with many labels.
const MAX_BYTES: u64 = 16 << 20;

/// A small file as text, in UTF-8 or in what its byte-order mark says.
pub fn read(path: &Path) -> Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| bad_input!("cannot read {name}: {error}"))?;
    require!(bytes.len() as u64 <= MAX_BYTES, "{name} is over 16 MiB, which is too large for a file of settings");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
