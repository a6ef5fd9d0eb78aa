//! The safetensors format: a header's length, the header as JSON, and the tensors' bytes.

use std::io::Read;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, take};
use super::common::Parsed;
use super::options::ReadOptions;
use super::table::Table;
use crate::error::quoted;
use crate::message::message;

/// The length is far below 2³².
pub fn recognises(head: &[u8]) -> bool {
    matches!(head, [_, _, _, 0..=5, 0, 0, 0, 0, b'{', b'"' | b'}' | b' ' | b'\n', ..])
}

pub fn read(source: &mut ByteSource<'_>, options: &ReadOptions) -> Parsed<Table> {
    let tensors = tensors(source)?;
    let (name, tensor) =
        &tensors[options.choose_array(&Vec::from_iter(tensors.iter().map(|(name, _)| name.clone())))?];
    let layout = layout(name, tensor)?;
    source.skip(tensor.data_offsets.0 as u64)?;
    layout.read(source, &format!("safetensors; array {}", quoted(name)), options)
}

/// By name, with layer 2 before layer 10. `source` is left at the values.
pub fn tensors(source: &mut dyn Read) -> Parsed<Vec<(String, TensorInfo)>> {
    let length = take(source, 8)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    let header: Metadata = serde_json::from_slice(&take(source, length)?)
        .map_err(|error| message!("has a truncated or damaged safetensors header: {}", quoted(&error.to_string())))?;
    let mut tensors = Vec::from_iter(header.tensors().into_iter().map(|(name, tensor)| (name, tensor.clone())));
    tensors.sort_by(|a, b| natord::compare(&a.0, &b.0).then(a.0.cmp(&b.0)));
    Ok(tensors)
}

pub fn layout(name: &str, tensor: &TensorInfo) -> Parsed<Layout> {
    let kind = match tensor.dtype {
        Dtype::BOOL | Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Kind::Unsigned,
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Kind::Signed,
        Dtype::F16 | Dtype::F32 | Dtype::F64 => Kind::Float,
        Dtype::BF16 => Kind::Brain,
        Dtype::F8_E4M3 => Kind::E4M3,
        Dtype::F8_E5M2 => Kind::E5M2,
        other => return Err(message!("holds {} as {other:?}; save it as float32", quoted(name))),
    };
    let (size, shape) = (tensor.dtype.bitsize() / 8, tensor.shape.iter().map(|&side| side as u64).collect());
    Ok(Layout { kind, size, big_endian: false, fortran_order: false, shape, ends_file: false })
}
