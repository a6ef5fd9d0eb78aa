//! Unwraps gzip and zip, and hands what is inside to the reader that its first bytes call for.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::table::Table;
use super::{MAX_BYTES, Parsed, ReadOptions, cifar, idx, npy, text};
use crate::error::quoted;

/// Enough for a gzipped `.npz`, and an end to archives that hold themselves.
const MOST_LAYERS: usize = 2;

pub fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "is truncated".into(),
        _ => format!("cannot be read: {error}"),
    }
}

/// Up to `most` bytes. Memory grows with what is really there, not with what a header claims.
pub fn take(source: &mut dyn Read, most: u64) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(most).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

pub fn take_all(source: &mut dyn Read) -> Parsed<Vec<u8>> {
    let bytes = take(source, MAX_BYTES + 1)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("is over the limit of {} GiB", MAX_BYTES >> 30));
    }
    Ok(bytes)
}

pub fn read(source: &mut dyn Read, options: &ReadOptions) -> Parsed<Table> {
    read_layer(source, options, 0)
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
            return Err(format!("holds the arrays {}: pick one with --array (--label-array for labels)", listed()));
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
