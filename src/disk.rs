//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::error::{Error, Result};

/// Replaces a file so that a crash or a full disk leaves either the old one or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    fill_atomically(path, |file| file.write_all(bytes))
}

/// The same for contents that are made piece by piece.
pub fn fill_atomically(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let draft = path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()));
    let written = File::create(&draft).and_then(|mut file| {
        fill(&mut file)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    } else if let Some(Ok(folder)) = path.parent().map(File::open) {
        // Makes the rename itself durable, on the systems that can sync a folder.
        let _ = folder.sync_all();
    }
    written.map_err(Error::write(path))
}
