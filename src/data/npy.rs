//! NumPy's `.npy` format.
//!
//! The header is read here because `npyz` refuses Python 2's `(2L,)`, allocates whatever length a
//! header claims, and overflows on a huge shape.

use std::io::{self, Write};

use std::io::Read;

use super::Parsed;
use super::array::{Kind, Layout};
use super::bytes::take;
use super::table::Table;
use crate::error::quoted;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 20;
const MOST_AXES: usize = 32;

pub(super) fn read(source: &mut dyn Read) -> Parsed<Table> {
    let mut exactly = |len: u64| match take(source, len)? {
        bytes if bytes.len() as u64 == len => Ok(bytes),
        _ => Err("is truncated inside its .npy header".to_owned()),
    };
    let length_bytes = match exactly(8)?[6] {
        1 => 2,
        2 | 3 => 4,
        version => return Err(format!("has .npy version {version}; versions 1 to 3 can be read")),
    };
    let length = exactly(length_bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > LONGEST_HEADER {
        return Err(format!("claims a .npy header of {length} bytes, over the limit of {LONGEST_HEADER}"));
    }
    let header = String::from_utf8_lossy(&exactly(length)?).replace('"', "'").replace(char::is_whitespace, "");
    layout(&header)?.read(source, "NumPy")
}

fn layout(header: &str) -> Parsed<Layout> {
    let damaged = |key: &str| format!("has a damaged .npy header: no valid '{key}'");
    let after = |key: &str| header.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or_else(|| damaged(key));
    let between = |key: &str, open: char, close: char| {
        after(key)?
            .strip_prefix(open)
            .and_then(|rest| rest.split_once(close))
            .map(|(inside, _)| inside)
            .ok_or_else(|| damaged(key))
    };
    if after("descr")?.starts_with('[') {
        return Err(
            "is a record array; save a plain one, as with numpy.lib.recfunctions.structured_to_unstructured".into()
        );
    }
    let dtype = between("descr", '\'', '\'')?;
    let (kind, size) = match dtype.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
        [b'u', size @ (b'1' | b'2' | b'4' | b'8')] | [b'b', size @ b'1'] => (Kind::Unsigned, size),
        [b'i', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, size),
        [b'f', size @ (b'2' | b'4' | b'8')] => (Kind::Float, size),
        _ => {
            return Err(format!(
                "holds the type {}; integers, booleans and float16 to float64 can be read",
                quoted(dtype)
            ));
        }
    };
    let fortran_order = match after("fortran_order")? {
        rest if rest.starts_with("True") => true,
        rest if rest.starts_with("False") => false,
        _ => return Err(damaged("fortran_order")),
    };
    let sides = between("shape", '(', ')')?.split_terminator(',');
    let shape: Option<Vec<u64>> = sides.map(|side| side.trim_end_matches('L').parse().ok()).collect();
    let shape = shape.filter(|shape| shape.len() <= MOST_AXES).ok_or_else(|| damaged("shape"))?;
    Ok(Layout { kind, size: usize::from(size - b'0'), big_endian: dtype.starts_with('>'), fortran_order, shape })
}

/// A square float64 matrix as a `.npy` file.
pub fn write(out: &mut impl Write, [rows, columns]: [usize; 2], values: &[f64]) -> io::Result<()> {
    // Padded so that the data start at byte 128.
    let header =
        format!("{:<117}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({rows}, {columns}), }}"));
    out.write_all(&[MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes()].concat())?;
    values.chunks(1 << 16).try_for_each(|piece| {
        out.write_all(piece.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())
    })
}
