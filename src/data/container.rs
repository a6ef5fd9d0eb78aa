//! Unwraps gzip and zip, and hands what is inside to the reader that its first bytes call for.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::bytes::{take, take_all, unreadable};
use super::table::Table;
use super::{Parsed, ReadOptions, cifar, idx, npy, text};
use crate::error::{Error, Result, bad_input, quoted};
use crate::setting::{ARRAY, LABEL_ARRAY};

/// Enough for a gzipped `.npz`, and an end to archives that hold themselves.
const MOST_LAYERS: usize = 2;

impl Table {
    /// Reads CSV, TSV, `.npy`, `.npz`, IDX or CIFAR-10 batches, gzipped or not.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        read_path(path.as_ref(), options).map_err(Error::with_flags)
    }

    /// Reads the same formats from memory.
    pub fn parse(mut bytes: &[u8], options: &ReadOptions) -> Result<Self> {
        read_layer(&mut bytes, options, 0).map_err(|cause| bad_input!("input: {cause}").with_flags())
    }
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<Table> {
    let table = if path.is_dir() {
        cifar::read_folder(path)
    } else {
        File::open(path).map_err(unreadable).and_then(|mut file| read_layer(&mut file, options, 0))
    };
    table.map_err(|cause| bad_input!("{}: {cause}", path.display()))
}

fn read_layer(source: &mut dyn Read, options: &ReadOptions, layer: usize) -> Parsed<Table> {
    let head = take(source, 1 << 16)?;
    let whole = &mut head.as_slice().chain(source);
    match head[..] {
        [] => Err("is empty".into()),
        [0x1f, 0x8b, ..] | [b'P', b'K', 3 | 5, 4 | 6, ..] if layer == MOST_LAYERS => {
            Err("is packed too many times".into())
        }
        [0x1f, 0x8b, ..] => read_layer(&mut MultiGzDecoder::new(whole), options, layer + 1),
        [b'P', b'K', 3 | 5, 4 | 6, ..] => read_archive(take_all(whole)?, options, layer),
        _ if head.starts_with(npy::MAGIC) => npy::read(whole),
        _ if idx::recognises(&head) => idx::read(whole),
        _ if head.get(257..262) == Some(b"ustar") => {
            Err("is a tar archive: unpack it, and name a file or folder in it".into())
        }
        _ if text::recognises(&head) => text::read(&take_all(whole)?, options),
        _ if cifar::recognises(&head) => cifar::read(&take_all(whole)?),
        _ => Err("is not CSV, TSV, .npy, .npz, IDX or a CIFAR-10 binary batch".into()),
    }
}

fn read_archive(bytes: Vec<u8>, options: &ReadOptions, layer: usize) -> Parsed<Table> {
    let damaged = |error: zip::result::ZipError| format!("is a truncated or damaged archive: {error}");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let name = String::from_utf8_lossy(archive.by_index_raw(index).map_err(damaged)?.name_raw()).into_owned();
        arrays.extend(name.strip_suffix(".npy").map(|name| (index, name.to_owned())));
    }
    let listed = || arrays.iter().take(20).map(|(_, name)| quoted(name)).collect::<Vec<_>>().join(", ");
    let (index, name) = match (&options.array, &arrays[..]) {
        (_, []) => return Err("is a zip archive with no .npy array in it; save a spreadsheet as CSV".into()),
        (None, [only]) => only,
        (None, _) => {
            return Err(format!("holds the arrays {}: pick one with {ARRAY} ({LABEL_ARRAY} for labels)", listed()));
        }
        (Some(wanted), _) => arrays
            .iter()
            .find(|(_, name)| name == wanted.strip_suffix(".npy").unwrap_or(wanted))
            .ok_or_else(|| format!("has no array {}, only {}", quoted(wanted), listed()))?,
    };
    let mut table = read_layer(&mut archive.by_index(*index).map_err(damaged)?, options, layer + 1)?;
    table.remarks.push(format!("array {}", quoted(name)));
    Ok(table)
}
