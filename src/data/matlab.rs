//! MATLAB's level 5 format, which `save` writes by default. See MathWorks, *MAT-File Format*, chapter 1.
//!
//! It is read here because the `matfile` crate prints its errors and inflates without a limit.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, take};
use super::common::Parsed;
use super::options::ReadOptions;
use super::table::Table;
use crate::error::quoted;
use crate::message::message;

const HEADER: usize = 128;
/// The types of the elements that hold a variable.
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
/// More than a variable's flags, dimensions or name can take.
const LONGEST_FIELD: u32 = 1 << 12;
const DAMAGED: &str = "is a truncated or damaged MATLAB file";

pub fn recognises(head: &[u8]) -> bool {
    matches!(head.get(HEADER - 4..HEADER), Some([0, 1, b'I', b'M'] | [1, 0, b'M', b'I'])) && head.starts_with(b"MATLAB")
}

/// Reads a variable's elements, each of which is a type, a length, and data padded to 8 bytes.
struct Elements<'a> {
    stream: Box<dyn Read + 'a>,
    big_endian: bool,
}

struct Variable<'a> {
    name: String,
    flags: u32,
    shape: Vec<u64>,
    /// At its values.
    rest: Elements<'a>,
}

fn word(bytes: [u8; 4], big_endian: bool) -> u32 {
    if big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
}

impl Elements<'_> {
    fn word(&mut self) -> Parsed<u32> {
        Ok(word(take(&mut self.stream, 4)?.try_into().map_err(|_| DAMAGED)?, self.big_endian))
    }

    /// The type, the length, and the length with padding. A small element packs the first two into one word.
    fn tag(&mut self) -> Parsed<(u32, u32, u64)> {
        match self.word()? {
            packed if packed >> 16 > 0 => Ok((packed & 0xffff, packed >> 16, 4)),
            kind => self.word().map(|len| (kind, len, u64::from(len).next_multiple_of(8))),
        }
    }

    fn field(&mut self) -> Parsed<Vec<u8>> {
        let (_, len, padded) = self.tag()?;
        let bytes = take(&mut self.stream, padded.min(LONGEST_FIELD.into()))?;
        bytes.get(..len as usize).map(Vec::from).ok_or_else(|| DAMAGED.into())
    }

    fn words(&mut self) -> Parsed<Vec<u32>> {
        Ok(self.field()?.as_chunks().0.iter().map(|&bytes| word(bytes, self.big_endian)).collect())
    }
}

/// The variable at the start of `bytes`, which then move past it.
fn next_variable<'a>(bytes: &mut &'a [u8], big_endian: bool) -> Parsed<Variable<'a>> {
    let (kind, len, _) = Elements { stream: Box::new(*bytes), big_endian }.tag()?;
    let (element, rest) = bytes.split_at_checked(8 + len as usize).ok_or(DAMAGED)?;
    *bytes = rest;
    let stream: Box<dyn Read> =
        if kind == COMPRESSED { Box::new(ZlibDecoder::new(&element[8..])) } else { Box::new(element) };
    let mut rest = Elements { stream, big_endian };
    if rest.tag()?.0 != MATRIX {
        return Err(DAMAGED.into());
    }
    let flags = *rest.words()?.first().ok_or(DAMAGED)?;
    // An object, such as a table, has no dimensions.
    let shape = if flags & 0xff == 17 { Vec::new() } else { rest.words()?.into_iter().map(u64::from).collect() };
    Ok(Variable { name: String::from_utf8_lossy(&rest.field()?).into(), flags, shape, rest })
}

pub fn read(bytes: &[u8], options: &ReadOptions) -> Parsed<Table> {
    let (big_endian, mut starts, mut names) = (bytes[HEADER - 1] == b'I', Vec::new(), Vec::new());
    let mut rest = &bytes[HEADER..];
    while !rest.is_empty() {
        let (start, name) = (rest, next_variable(&mut rest, big_endian)?.name);
        // MATLAB keeps its objects' contents in a variable with no name.
        if !name.is_empty() {
            starts.push(start);
            names.push(name);
        }
    }
    let Variable { name, flags, shape, mut rest } =
        next_variable(&mut starts[options.choose_array(&names)?], big_endian)?;
    let (name, is_complex) = (quoted(&name), flags & 0x800 > 0);
    match flags & 0xff {
        5 => return Err(message!("holds {name} as a sparse matrix; save full(X)")),
        6..=15 if is_complex => return Err(message!("holds {name} as complex numbers; save [real(X) imag(X)]")),
        6..=15 => {}
        _ => return Err(message!("holds {name} as text, cells, a struct or a table; save a numeric matrix")),
    }
    // Whatever their class, values may be stored in any type that holds them.
    let (stored, len, _) = rest.tag()?;
    let (kind, size) = match stored {
        1 | 3 | 5 => (Kind::Signed, 1 << (stored / 2)),
        2 | 4 | 6 => (Kind::Unsigned, 1 << (stored / 2 - 1)),
        7 => (Kind::Float, 4),
        9 => (Kind::Float, 8),
        12 => (Kind::Signed, 8),
        13 => (Kind::Unsigned, 8),
        _ => return Err(DAMAGED.into()),
    };
    let layout = Layout { kind, size, big_endian, fortran_order: true, shape, ends_file: true };
    let values = &mut rest.stream.by_ref().take(len.into());
    let table = layout.read(&mut ByteSource::Stream(values), &format!("MATLAB; array {name}"), options)?;
    // The checksum of a compressed variable is met only at its end.
    if table.rows() == table.rows_in_file {
        take(&mut rest.stream, 16)?;
    }
    Ok(table)
}
