//! NumPy's `.npy` format.
//!
//! The header is read here because `npyz` refuses Python 2's `(2L,)`, allocates whatever length a
//! header claims, and overflows on a huge shape.

use std::io::{self, Read, Write};

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, take};
use super::common::{MAX_BYTES, Parsed};
use super::labels::Labels;
use super::options::ReadOptions;
use super::table::{Table, Values};
use crate::error::quoted;
use crate::message::message;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 20;
const MAX_AXES: usize = 32;

pub(super) fn read(source: &mut ByteSource<'_>, options: &ReadOptions) -> Parsed<Table> {
    let header = header(source)?;
    let (dtype, _, shape) = parse_header(&header)?;
    match dtype.trim_start_matches(['<', '|', '=']).starts_with(['U', 'S']) && options.labels_for.is_some() {
        true => words(source, dtype, &shape),
        false => layout(&header)?.read(source, "NumPy", options),
    }
}

/// The header's text, without spaces. `source` is left at the values.
pub(super) fn header(source: &mut dyn Read) -> Parsed<String> {
    let mut exactly = |len: u64| match take(source, len)? {
        bytes if bytes.len() as u64 == len => Ok(bytes),
        _ => Err(message!("is truncated inside its .npy header")),
    };
    let length_bytes = match exactly(8)?[6] {
        1 => 2,
        2 | 3 => 4,
        version => return Err(message!("has .npy version {version}; versions 1 to 3 can be read")),
    };
    let length = exactly(length_bytes)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > LONGEST_HEADER {
        return Err(message!("claims a .npy header of {length} bytes, over the limit of {LONGEST_HEADER}"));
    }
    Ok(String::from_utf8_lossy(&exactly(length)?).replace('"', "'").replace(char::is_whitespace, ""))
}

pub(super) fn layout(header: &str) -> Parsed<Layout> {
    let (dtype, fortran_order, shape) = parse_header(header)?;
    let big_endian = dtype.starts_with('>');
    let (kind, size) = match dtype.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
        [b'u', size @ (b'1' | b'2' | b'4' | b'8')] | [b'b', size @ b'1'] => (Kind::Unsigned, size),
        [b'i', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, size),
        [b'f', size @ (b'2' | b'4' | b'8')] => (Kind::Float, size),
        b"V2" => return Err(
            "holds raw pairs of bytes, which is how NumPy saves bfloat16; save x.astype('float32'), or use safetensors"
                .into(),
        ),
        b"O" => return Err("holds pickled Python objects; save x.astype(float), or for labels x.astype(str)".into()),
        _ => {
            return Err(message!(
                "holds the type {}; integers, booleans and float16 to float64 can be read",
                quoted(dtype)
            ));
        }
    };
    Ok(Layout { kind, size: usize::from(size - b'0'), big_endian, fortran_order, shape, ends_file: true })
}

/// Labels as strings of one length, padded with zeros: UTF-32 for the type `U`, and bytes for `S`.
fn words(source: &mut ByteSource<'_>, dtype: &str, shape: &[u64]) -> Parsed<Table> {
    let (is_wide, letters) = (dtype.contains('U'), dtype.trim_start_matches(|letter: char| !letter.is_ascii_digit()));
    let size = letters.parse::<u16>().map_or(0, |letters| usize::from(letters) * if is_wide { 4 } else { 1 });
    let (&[count] | &[count, 1]) = shape else {
        return Err(message!("holds words in the shape {shape:?}, where one column is needed"));
    };
    let bytes = take(source, count.saturating_mul(size as u64).min(MAX_BYTES))?;
    if size == 0 || (bytes.len() / size) as u64 != count {
        return Err(message!(
            "is truncated or damaged: its header claims {count} labels of the type {}",
            quoted(dtype)
        ));
    }
    let letter = |&unit: &[u8; 4]| char::from_u32(u32::from_le_bytes(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let word = |raw: &[u8]| {
        if is_wide { raw.as_chunks().0.iter().map(letter).collect() } else { String::from_utf8_lossy(raw).into_owned() }
    };
    let words: Vec<String> = bytes.chunks_exact(size).map(|raw| word(raw).trim_end_matches('\0').into()).collect();
    Table::of_labels(Labels::words(&words), "NumPy")
}

/// The type, whether the order is Fortran's, and the shape.
fn parse_header(header: &str) -> Parsed<(&str, bool, Vec<u64>)> {
    let damaged = |key: &str| message!("has a damaged .npy header: no valid '{key}'");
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
    let fortran_order = match after("fortran_order")? {
        rest if rest.starts_with("True") => true,
        rest if rest.starts_with("False") => false,
        _ => return Err(damaged("fortran_order")),
    };
    let sides = between("shape", '(', ')')?.split_terminator(',');
    let shape: Option<Vec<u64>> = sides.map(|side| side.trim_end_matches('L').parse().ok()).collect();
    let shape = shape.filter(|shape| shape.len() <= MAX_AXES).ok_or_else(|| damaged("shape"))?;
    Ok((dtype, fortran_order, shape))
}

/// A float64 vector or matrix as a `.npy` file.
pub fn write(out: &mut impl Write, shape: &[usize], values: &[f64]) -> io::Result<()> {
    write_as(out, "<f8", shape, values, f64::to_le_bytes)
}

/// A table's points, in the type that it holds them in.
pub fn write_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    let shape = &[table.rows(), table.columns()];
    match &table.values {
        Values::Bytes(values) => write_as(out, "|u1", shape, values, u8::to_le_bytes),
        Values::Singles(values) => write_as(out, "<f4", shape, values, f32::to_le_bytes),
        Values::Floats(values) => write(out, shape, values),
    }
}

fn write_as<T: Copy, const SIZE: usize>(
    out: &mut impl Write,
    dtype: &str,
    shape: &[usize],
    values: &[T],
    encode: impl Fn(T) -> [u8; SIZE],
) -> io::Result<()> {
    let sides = if let [rows, columns] = shape { format!("{rows}, {columns}") } else { format!("{},", values.len()) };
    // Padded so that the data start at byte 128.
    let header = format!("{:<117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({sides}), }}"));
    out.write_all(&[MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes()].concat())?;
    values
        .chunks(1 << 16)
        .try_for_each(|piece| out.write_all(piece.iter().copied().map(&encode).collect::<Vec<_>>().as_flattened()))
}
