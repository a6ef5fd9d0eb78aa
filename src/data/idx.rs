//! The IDX format of MNIST and Fashion-MNIST.

use std::io::Read;

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, take};
use super::common::Parsed;
use super::options::ReadOptions;
use super::table::Table;

pub fn recognises(head: &[u8]) -> bool {
    matches!(head, [0, 0, 0x08 | 0x09 | 0x0b..=0x0e, 1..=4, ..])
}

pub fn read(source: &mut ByteSource<'_>, options: &ReadOptions) -> Parsed<Table> {
    layout(source)?.read(source, "IDX", options)
}

pub fn layout(source: &mut dyn Read) -> Parsed<Layout> {
    let magic = take(source, 4)?;
    let (kind, size) = match magic[2] {
        0x08 => (Kind::Unsigned, 1),
        0x09 => (Kind::Signed, 1),
        0x0b => (Kind::Signed, 2),
        0x0c => (Kind::Signed, 4),
        0x0d => (Kind::Float, 4),
        _ => (Kind::Float, 8),
    };
    let sides = take(source, 4 * u64::from(magic[3]))?;
    let shape: Vec<u64> = sides.as_chunks().0.iter().map(|&side| u32::from_be_bytes(side).into()).collect();
    if shape.len() != usize::from(magic[3]) {
        return Err("is truncated inside its IDX header".into());
    }
    Ok(Layout { kind, size, big_endian: true, fortran_order: false, shape, ends_file: true })
}
