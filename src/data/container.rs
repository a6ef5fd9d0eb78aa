//! Unwraps gzip and zip, and hands what is inside to the reader that its first bytes call for.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;
use zip::result::ZipError;

use super::bytes::{ByteSource, take, take_all, unreadable};
use super::common::Parsed;
use super::frame::Frame;
use super::options::ReadOptions;
use super::table::Table;
use super::{checkpoint, cifar, foreign, idx, libsvm, matlab, matrix_market, npy, safetensors, text};
use crate::error::{Result, bad_input, quoted};
use crate::memory::room_for;
use crate::message::{Message, message};
use crate::setting::ENCODING;

/// Enough for a gzipped `.npz`, and an end to archives that hold themselves.
pub(super) const MAX_LAYERS: usize = 2;

impl Table {
    /// Reads CSV and its kin, `.npy`, `.npz`, safetensors, PyTorch's checkpoints, MATLAB 5, Matrix Market, libsvm, IDX or
    /// CIFAR-10 batches, gzipped or not.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        read_path(path.as_ref(), options)
    }

    /// Reads the same formats from memory.
    pub fn parse(mut bytes: &[u8], options: &ReadOptions) -> Result<Self> {
        read_stream(&mut bytes, "input", options)
    }
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<Table> {
    let frame = if path.is_dir() {
        cifar::read_folder(path).map(Frame::from)
    } else {
        File::open(path).map_err(unreadable).and_then(|mut file| match path.is_file() {
            true => read_layer(ByteSource::File(&file), options, 0),
            false => read_layer(ByteSource::Stream(&mut file), options, 0),
        })
    };
    table_of(frame, &path.display().to_string(), options)
}

pub fn read_stream(stream: &mut dyn Read, name: &str, options: &ReadOptions) -> Result<Table> {
    table_of(read_layer(ByteSource::Stream(stream), options, 0), name, options)
}

fn table_of(frame: Parsed<Frame>, name: &str, options: &ReadOptions) -> Result<Table> {
    let table = frame.and_then(|frame| frame.into_table(options));
    table.map(Arc::unwrap_or_clone).map_err(|cause| bad_input!("{name}: {cause}"))
}

pub(super) fn read_layer(mut source: ByteSource<'_>, options: &ReadOptions, layer: usize) -> Parsed<Frame> {
    let head = take(&mut source, 1 << 16)?;
    match source {
        ByteSource::File(mut file) => {
            file.rewind().map_err(unreadable)?;
            read_whole(&head, ByteSource::File(file), options, layer)
        }
        ByteSource::Stream(rest) => {
            read_whole(&head, ByteSource::Stream(&mut head.as_slice().chain(rest)), options, layer)
        }
    }
}

pub(super) fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&[0x1f, 0x8b])
}

pub(super) fn is_zip(head: &[u8]) -> bool {
    matches!(head, [b'P', b'K', 3 | 5, 4 | 6, ..])
}

/// `whole` starts with `head`.
fn read_whole(head: &[u8], mut whole: ByteSource<'_>, options: &ReadOptions, layer: usize) -> Parsed<Frame> {
    match head {
        [] => Err("is empty".into()),
        _ if safetensors::recognises(head) => safetensors::read(&mut whole, options).map(Frame::from),
        _ if checkpoint::recognises(head) => checkpoint::read(take_all(&mut whole)?, options).map(Frame::from),
        _ if (is_gzip(head) || is_zip(head)) && layer == MAX_LAYERS => Err("is packed too many times".into()),
        _ if is_gzip(head) => read_layer(ByteSource::Stream(&mut MultiGzDecoder::new(whole)), options, layer + 1),
        _ if is_zip(head) => match whole {
            ByteSource::File(file) => read_archive(BufReader::new(file), options, layer),
            ByteSource::Stream(stream) => read_archive(Cursor::new(take_all(stream)?), options, layer),
        },
        _ if head.starts_with(npy::MAGIC) => npy::read(&mut whole, options).map(Frame::from),
        _ if idx::recognises(head) => idx::read(&mut whole, options).map(Frame::from),
        _ if matlab::recognises(head) => matlab::read(&take_all(&mut whole)?, options).map(Frame::from),
        _ => match (foreign::file(head), text::count_controls(&options.encoding()?.decode(head).0)) {
            (Some(refusal), _) => Err(refusal.into()),
            (None, 1..) if cifar::recognises(head) => cifar::read(&take_all(&mut whole)?).map(Frame::from),
            (None, controls) if controls <= 1 + head.len() / 50 => read_text(&take_all(&mut whole)?, options),
            _ => Err(message!(
                "is not CSV, TSV, .npy, .npz, safetensors, a PyTorch checkpoint, MATLAB 5, Matrix Market, libsvm, IDX or a CIFAR-10 binary batch; for UTF-16 with no byte-order mark, pass {ENCODING} utf-16le"
            )),
        },
    }
}

fn read_text(bytes: &[u8], options: &ReadOptions) -> Parsed<Frame> {
    let (text, _, is_garbled) = options.encoding()?.decode(bytes);
    foreign::text(&text).map_or(Ok(()), |refusal| options.ask(refusal.into()))?;
    // Each reader keeps a place and a value for every word, and a record of every line. They are counted only if the worst case does not fit.
    let is_gap = |byte: &&u8| matches!(byte, b' ' | b'\t' | b',' | b';' | b'|');
    let counted = || 16.0 * text.as_bytes().iter().filter(is_gap).count() as f64 + 80.0 * text.lines().count() as f64;
    room_for(82.0 * text.len() as f64).or_else(|_| room_for(2.0 * text.len() as f64 + counted()))?;
    match &*text {
        text if matrix_market::recognises(text) => matrix_market::read(text, options).map(Frame::from),
        text if libsvm::recognises(text) => libsvm::read(text, options).map(Frame::from),
        text => text::read(text, options).map(|frame| Frame { is_garbled, ..frame }),
    }
}

pub(super) fn damaged(error: ZipError) -> Message {
    message!("is a truncated or damaged archive: {error}")
}

/// The index and the name of each array of an `.npz`.
pub(super) fn arrays_in(archive: &mut ZipArchive<impl Read + Seek>) -> Parsed<Vec<(usize, String)>> {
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
    Ok(arrays.collect())
}

fn read_archive(bytes: impl Read + Seek, options: &ReadOptions, layer: usize) -> Parsed<Frame> {
    let mut archive = ZipArchive::new(bytes).map_err(damaged)?;
    let (indices, names): (Vec<usize>, Vec<String>) = arrays_in(&mut archive)?.into_iter().unzip();
    let chosen = options.choose_array(&names)?;
    let mut frame =
        read_layer(ByteSource::Stream(&mut archive.by_index(indices[chosen]).map_err(damaged)?), options, layer + 1)?;
    Arc::make_mut(&mut frame.table).format += &format!("; array {}", quoted(&names[chosen]));
    Ok(frame)
}
