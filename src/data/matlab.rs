//! MATLAB's level 5 format, which `save` writes by default. See MathWorks, *MAT-File Format*, chapter 1.
//!
//! It is read here because the `matfile` crate prints its errors and inflates without a limit.

use std::io::{Cursor, Read, Seek, SeekFrom};

use flate2::read::ZlibDecoder;

use super::array::{Kind, Layout};
use super::bytes::{ByteSource, take, unreadable};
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

pub struct Variable<'a> {
    pub name: String,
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

/// Where a variable is in its file.
#[derive(Clone, Copy)]
pub struct Place {
    start: u64,
    len: u64,
    is_compressed: bool,
    big_endian: bool,
}

/// The name and place of each variable.
pub fn variables(file: &mut (impl Read + Seek)) -> Parsed<Vec<(String, Place)>> {
    let end = file.seek(SeekFrom::End(0)).and_then(|end| file.rewind().map(|()| end)).map_err(unreadable)?;
    let (big_endian, mut start) = (take(file, HEADER as u64)?.last() == Some(&b'I'), HEADER as u64);
    let mut variables = Vec::new();
    while start < end {
        file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
        let (kind, len, _) = Elements { stream: Box::new(&mut *file), big_endian }.tag()?;
        let place = Place { start, len: 8 + u64::from(len), is_compressed: kind == COMPRESSED, big_endian };
        start += place.len;
        if start > end {
            return Err(DAMAGED.into());
        }
        // MATLAB keeps its objects' contents in a variable with no name.
        variables.extend(Some(place.open(&mut *file)?.name).filter(|name| !name.is_empty()).map(|name| (name, place)));
    }
    Ok(variables)
}

impl Place {
    pub fn open<'a>(self, mut file: impl Read + Seek + 'a) -> Parsed<Variable<'a>> {
        let outer_tag = if self.is_compressed { 8 } else { 0 };
        file.seek(SeekFrom::Start(self.start + outer_tag)).map_err(unreadable)?;
        let element = file.take(self.len - outer_tag);
        let stream: Box<dyn Read> =
            if self.is_compressed { Box::new(ZlibDecoder::new(element)) } else { Box::new(element) };
        let mut rest = Elements { stream, big_endian: self.big_endian };
        if rest.tag()?.0 != MATRIX {
            return Err(DAMAGED.into());
        }
        let flags = *rest.words()?.first().ok_or(DAMAGED)?;
        // An object, such as a table, has no dimensions.
        let shape = if flags & 0xff == 17 { Vec::new() } else { rest.words()?.into_iter().map(u64::from).collect() };
        Ok(Variable { name: String::from_utf8_lossy(&rest.field()?).into(), flags, shape, rest })
    }
}

impl Variable<'_> {
    pub fn require_numbers(&self) -> Parsed<()> {
        let (name, is_complex) = (quoted(&self.name), self.flags & 0x800 > 0);
        match self.flags & 0xff {
            5 => Err(message!("holds {name} as a sparse matrix; save full(X)")),
            6..=15 if is_complex => Err(message!("holds {name} as complex numbers; save [real(X) imag(X)]")),
            6..=15 => Ok(()),
            _ => Err(message!("holds {name} as text, cells, a struct or a table; save a numeric matrix")),
        }
    }

    /// The layout and the bytes of its values. It can be asked once.
    pub fn values(&mut self) -> Parsed<(Layout, impl Read)> {
        self.require_numbers()?;
        // Whatever their class, values may be stored in any type that holds them.
        let (stored, len, _) = self.rest.tag()?;
        let (kind, size) = match stored {
            1 | 3 | 5 => (Kind::Signed, 1 << (stored / 2)),
            2 | 4 | 6 => (Kind::Unsigned, 1 << (stored / 2 - 1)),
            7 => (Kind::Float, 4),
            9 => (Kind::Float, 8),
            12 => (Kind::Signed, 8),
            13 => (Kind::Unsigned, 8),
            _ => return Err(DAMAGED.into()),
        };
        let (big_endian, shape) = (self.rest.big_endian, self.shape.clone());
        let layout = Layout { kind, size, big_endian, fortran_order: true, shape, ends_file: true };
        Ok((layout, self.rest.stream.by_ref().take(len.into())))
    }

    /// The checksum of a compressed variable is met only after its values.
    pub fn finish(&mut self) -> Parsed<()> {
        take(&mut self.rest.stream, 16).map(drop)
    }
}

pub fn read(bytes: &[u8], options: &ReadOptions) -> Parsed<Table> {
    let (names, places): (Vec<_>, Vec<_>) = variables(&mut Cursor::new(bytes))?.into_iter().unzip();
    let mut variable = places[options.choose_array(&names)?].open(Cursor::new(bytes))?;
    let format = format!("MATLAB; array {}", quoted(&variable.name));
    let table = variable
        .values()
        .and_then(|(layout, mut values)| layout.read(&mut ByteSource::Stream(&mut values), &format, options))?;
    if table.rows() == table.rows_in_file {
        variable.finish()?;
    }
    Ok(table)
}
