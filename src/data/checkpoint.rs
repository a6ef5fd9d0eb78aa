//! PyTorch's checkpoints. The crate pytorch-reader parses their pickles, and runs no code that they name.

use std::io::{Cursor, Write};

use pytorch_reader::{DType, PytorchError, PytorchReader, Tensor};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, unreadable};
use super::common::Parsed;
use super::container::{damaged, is_zip};
use super::options::ReadOptions;
use super::table::Table;
use crate::error::{one_line, quoted};
use crate::message::{Message, message};

const PICKLE: &[u8] = b"data.pkl";
/// A pickle's steps that start a dict with the key "tensor", and that store the last object under that key and stop.
const OPEN_DICT: &[u8] = b"\x80\x02}X\x06\0\0\0tensor";
const CLOSE_DICT: &[u8] = b"s.";

/// `torch.save` writes a zip archive that starts with its pickle. Before PyTorch 1.6 it started with a magic number.
pub fn recognises(head: &[u8]) -> bool {
    let first_name = || head.get(30..30 + usize::from(u16::from_le_bytes(*head.get(26..)?.first_chunk()?)));
    head.starts_with(&[0x80, 2, 0x8a, 10, 0x6c, 0xfc])
        || is_zip(head) && first_name().is_some_and(|name| name.ends_with(PICKLE))
}

/// The chosen tensor, as a table.
pub fn read(bytes: Vec<u8>, options: &ReadOptions) -> Parsed<Table> {
    let tensors = tensors(PytorchReader::from_bytes(bytes.clone(), None), || Ok(bytes))?;
    let tensor = &tensors[options.choose_array(&Vec::from_iter(tensors.iter().map(|tensor| tensor.name.clone())))?];
    let format = format!("PyTorch; array {}", quoted(&tensor.name));
    layout(tensor).read(&mut ByteSource::Stream(&mut &tensor.read().map_err(unreadable)?[..]), &format, options)
}

/// By name, with layer 2 before layer 10. The file's `bytes` are needed only if it holds a lone tensor, or a list.
pub fn tensors(
    opened: Result<PytorchReader, PytorchError>,
    bytes: impl FnOnce() -> Parsed<Vec<u8>>,
) -> Parsed<Vec<Tensor>> {
    let reader = match opened {
        Err(PytorchError::InvalidFormat(cause)) if cause.starts_with("Expected a dictionary") => match bytes()? {
            bytes if is_zip(&bytes) => PytorchReader::from_bytes(in_a_dict(bytes).map_err(damaged)?, None),
            _ => Err(PytorchError::InvalidFormat(cause)),
        },
        other => other,
    };
    let mut tensors = Vec::from_iter(reader.map_err(refusal)?.into_tensors().into_values());
    tensors.sort_by(|a, b| natord::compare(&a.name, &b.name).then(a.name.cmp(&b.name)));
    if tensors.is_empty() { Err("is a PyTorch checkpoint with no tensor in it".into()) } else { Ok(tensors) }
}

/// The same archive, as if it had been saved as `{"tensor": …}`, since the crate reads only dicts.
fn in_a_dict(bytes: Vec<u8>) -> ZipResult<Vec<u8>> {
    let (mut archive, mut copy) = (ZipArchive::new(Cursor::new(bytes))?, ZipWriter::new(Cursor::new(Vec::new())));
    let (mut first, mut pickle) = (archive.by_index(0)?, Vec::new());
    std::io::copy(&mut first, &mut pickle)?;
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    copy.start_file(String::from_utf8_lossy(first.name_raw()), stored)?;
    drop(first);
    copy.write_all(&[OPEN_DICT, pickle.strip_suffix(b".").unwrap_or(&pickle), CLOSE_DICT].concat())?;
    (1..archive.len()).try_for_each(|index| copy.raw_copy_file(archive.by_index_raw(index)?))?;
    Ok(copy.finish()?.into_inner())
}

fn refusal(error: PytorchError) -> Message {
    message!(
        "is a PyTorch checkpoint that cannot be read ({}); unless it is truncated or damaged, save its tensors as safetensors",
        one_line(&error.to_string())
    )
}

pub fn layout(tensor: &Tensor) -> Layout {
    let kind = match tensor.dtype() {
        DType::Bool | DType::U8 | DType::U16 | DType::U32 | DType::U64 => Kind::Unsigned,
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => Kind::Signed,
        DType::F16 | DType::F32 | DType::F64 => Kind::Float,
        DType::BF16 => Kind::Brain,
    };
    let (size, shape) = (tensor.dtype().size(), tensor.shape().iter().map(|&side| side as u64).collect());
    Layout { kind, size, big_endian: cfg!(target_endian = "big"), fortran_order: false, shape, ends_file: false }
}
