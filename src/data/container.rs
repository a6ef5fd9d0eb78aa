//! Unwraps gzip and zip, and hands what is inside to the reader that its first bytes call for.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::bytes::{Source, take, take_all, unreadable};
use super::table::Table;
use super::{Parsed, ReadOptions, cifar, foreign, idx, libsvm, matlab, matrix_market, npy, safetensors, text};
use crate::error::{Error, Result, bad_input, quoted};

/// Enough for a gzipped `.npz`, and an end to archives that hold themselves.
const MOST_LAYERS: usize = 2;

impl Table {
    /// Reads CSV and its kin, `.npy`, `.npz`, safetensors, MATLAB 5, Matrix Market, libsvm, IDX or CIFAR-10 batches,
    /// gzipped or not.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        read_path(path.as_ref(), options).map_err(Error::with_flags)
    }

    /// Reads the same formats from memory.
    pub fn parse(mut bytes: &[u8], options: &ReadOptions) -> Result<Self> {
        read_stream(&mut bytes, "input", options).map_err(Error::with_flags)
    }
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<Table> {
    let table = if path.is_dir() {
        cifar::read_folder(path)
    } else {
        File::open(path).map_err(unreadable).and_then(|mut file| match path.is_file() {
            true => read_layer(Source::File(&file), options, 0),
            false => read_layer(Source::Stream(&mut file), options, 0),
        })
    };
    table.and_then(|table| with_labels(table, options)).map_err(|cause| bad_input!("{}: {cause}", path.display()))
}

pub fn read_stream(stream: &mut dyn Read, name: &str, options: &ReadOptions) -> Result<Table> {
    let table = read_layer(Source::Stream(stream), options, 0);
    table.and_then(|table| with_labels(table, options)).map_err(|cause| bad_input!("{name}: {cause}"))
}

/// A text table has set its label column apart already, since that may hold words.
fn with_labels(table: Table, options: &ReadOptions) -> Parsed<Table> {
    match &options.label_column {
        Some(wanted) if !table.is_text() => table.with_label_column(wanted),
        _ => Ok(table),
    }
}

fn read_layer(mut source: Source<'_>, options: &ReadOptions, layer: usize) -> Parsed<Table> {
    let head = take(&mut source, 1 << 16)?;
    match source {
        Source::File(mut file) => {
            file.rewind().map_err(unreadable)?;
            read_whole(&head, Source::File(file), options, layer)
        }
        Source::Stream(rest) => read_whole(&head, Source::Stream(&mut head.as_slice().chain(rest)), options, layer),
    }
}

/// `whole` starts with `head`.
fn read_whole(head: &[u8], mut whole: Source<'_>, options: &ReadOptions, layer: usize) -> Parsed<Table> {
    match head {
        [] => Err("is empty".into()),
        _ if safetensors::recognises(head) => safetensors::read(&mut whole, options),
        [0x1f, 0x8b, ..] | [b'P', b'K', 3 | 5, 4 | 6, ..] if layer == MOST_LAYERS => Err("is packed too many times".into()),
        [0x1f, 0x8b, ..] => read_layer(Source::Stream(&mut MultiGzDecoder::new(whole)), options, layer + 1),
        [b'P', b'K', 3 | 5, 4 | 6, ..] => match whole {
            Source::File(file) => read_archive(BufReader::new(file), options, layer),
            Source::Stream(stream) => read_archive(Cursor::new(take_all(stream)?), options, layer),
        },
        _ if head.starts_with(npy::MAGIC) => npy::read(&mut whole, options),
        _ if idx::recognises(head) => idx::read(&mut whole, options),
        _ if matlab::recognises(head) => matlab::read(&take_all(&mut whole)?, options),
        _ => match foreign::file(head) {
            Some(refusal) => Err(refusal.into()),
            None if text::recognises(head) => read_text(&text::decode(&take_all(&mut whole)?), options),
            None if cifar::recognises(head) => cifar::read(&take_all(&mut whole)?),
            None => Err("is not CSV, TSV, .npy, .npz, safetensors, MATLAB 5, Matrix Market, libsvm, IDX or a CIFAR-10 binary batch".into()),
        },
    }
}

fn read_text(text: &str, options: &ReadOptions) -> Parsed<Table> {
    // Each reader keeps a place and a value for every word, and a record of every line.
    let is_gap = |byte: u8| byte.is_ascii_whitespace() || b",;|".contains(&byte);
    let words = text.as_bytes().windows(2).filter(|pair| is_gap(pair[1]) && !is_gap(pair[0])).count();
    crate::memory::room_for(24.0 * words as f64 + 48.0 * text.lines().count() as f64)?;
    match text.trim_start_matches('\u{feff}') {
        text if matrix_market::recognises(text) => matrix_market::read(text, options),
        text if libsvm::recognises(text) => libsvm::read(text, options),
        text => text::read(text, options),
    }
}

fn read_archive(bytes: impl Read + Seek, options: &ReadOptions, layer: usize) -> Parsed<Table> {
    let damaged = |error: zip::result::ZipError| format!("is a truncated or damaged archive: {error}");
    let mut archive = ZipArchive::new(bytes).map_err(damaged)?;
    let len = archive.len();
    let name = |index: usize| {
        Ok(String::from_utf8_lossy(archive.by_index_raw(index).map_err(damaged)?.name_raw()).into_owned())
    };
    let names: Vec<String> = (0..len).map(name).collect::<Parsed<_>>()?;
    if let Some(refusal) = foreign::archive(&names) {
        return Err(refusal.into());
    }
    let arrays =
        names.iter().enumerate().filter_map(|(index, name)| Some((index, name.strip_suffix(".npy")?.to_owned())));
    let (indices, names): (Vec<usize>, Vec<String>) = arrays.unzip();
    let chosen = options.choose_array(&names)?;
    let mut table =
        read_layer(Source::Stream(&mut archive.by_index(indices[chosen]).map_err(damaged)?), options, layer + 1)?;
    table.format += &format!("; array {}", quoted(&names[chosen]));
    Ok(table)
}
