//! The raw values of a binary array, once its header has been read.

use std::cmp::Ordering;
use std::sync::LazyLock;

use half::{bf16, f16};

use super::bytes::{ByteSource, take};
use super::common::{MAX_VALUES, Parsed};
use super::options::ReadOptions;
use super::table::{Table, Values};
use crate::math::lanes::vectorized;
use crate::memory::room_for;
use crate::message::{Message, message};

/// A smaller array is read whole, whatever rows are needed, so that it is checked and hashed as it always was.
const ALWAYS_WHOLE: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// bfloat16.
    Brain,
    /// A byte with 4 bits of exponent and 3 of mantissa, and no infinity.
    E4M3,
    /// The first byte of a float16.
    E5M2,
}

#[derive(Clone)]
pub struct Layout {
    pub kind: Kind,
    /// Bytes a value: 1, 2, 4 or 8, and not 1 for [`Kind::Float`].
    pub size: usize,
    pub big_endian: bool,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
    /// Whether nothing may follow it.
    pub ends_file: bool,
}

impl Layout {
    /// `None` if there are more than a file could hold.
    pub fn bytes(&self) -> Option<u64> {
        self.shape.iter().try_fold(self.size as u64, |bytes, &side| bytes.checked_mul(side))
    }

    pub fn require_length(&self, found: u64) -> Parsed<()> {
        match found.cmp(&self.bytes().unwrap_or(u64::MAX)) {
            Ordering::Less => Err(self.truncated_at(found)),
            Ordering::Greater => Err(self.runs_on()),
            Ordering::Equal => Ok(()),
        }
    }

    pub fn truncated_at(&self, found: u64) -> Message {
        message!("is truncated at {found} bytes of data: {}", self.claim())
    }

    pub fn runs_on(&self) -> Message {
        message!("runs on past its data: {}", self.claim())
    }

    fn claim(&self) -> String {
        format!("its header claims {} bytes, for the shape {:?}", self.bytes().unwrap_or(u64::MAX), self.shape)
    }

    /// The array that `source` is at, as a table. The first axis gives the rows; the others are flattened.
    pub fn read(&self, source: &mut ByteSource<'_>, format: &str, options: &ReadOptions) -> Parsed<Table> {
        let shape = &self.shape;
        let too_large = || message!("claims the shape {shape:?}, over the limit of {MAX_VALUES} values");
        let claimed = self.bytes().ok_or_else(too_large)?;
        if claimed == 0 || shape.is_empty() {
            return Err(message!("has the shape {shape:?}, with no rows of numbers"));
        }
        let rows =
            options.rows.filter(|_| claimed > ALWAYS_WHOLE).map_or(shape[0], |rows| shape[0].min(rows.max(1) as u64));
        let wanted = claimed / shape[0] * rows;
        if wanted / self.size as u64 > MAX_VALUES {
            return Err(too_large());
        }
        // In Fortran order, each column's rows lie together.
        let (run, gap) = match self.fortran_order && rows < shape[0] {
            true => (rows * self.size as u64, (shape[0] - rows) * self.size as u64),
            false => (wanted, 0),
        };
        let mut bytes = take(source, run)?;
        while (bytes.len() as u64) < wanted {
            source.skip(gap)?;
            match take(source, run)? {
                more if more.len() as u64 == run => bytes.extend(more),
                _ => return Err(self.truncated_at(bytes.len() as u64)),
            }
        }
        if self.ends_file && wanted == claimed && !take(source, 1)?.is_empty() {
            return Err(self.runs_on());
        }
        let mut table = Self { shape: [&[rows], &shape[1..]].concat(), ..*self }.table(bytes, format)?;
        table.rows_in_file = shape[0] as usize;
        table.skipped.extend((rows < shape[0]).then(|| format!("the other {} rows", shape[0] - rows)));
        Ok(table)
    }

    fn table(&self, bytes: Vec<u8>, format: &str) -> Parsed<Table> {
        let (shape, count) = (&self.shape, bytes.len() / self.size);
        let decoded = match (self.kind, self.size) {
            (Kind::Unsigned, 1) => usize::from(self.fortran_order),
            (Kind::Float | Kind::Brain, ..=4) => 4,
            _ => 8,
        };
        room_for((count * decoded) as f64)?;
        let bytes = self.in_row_order(bytes);
        let values = match (self.kind, self.size) {
            (Kind::Unsigned, 1) => Values::Bytes(bytes),
            (Kind::Float | Kind::Brain, ..=4) => {
                Values::Singles(bytes.chunks_exact(self.size).map(|raw| self.decode(raw) as f32).collect())
            }
            _ => Values::Floats(bytes.chunks_exact(self.size).map(|raw| self.decode(raw)).collect()),
        };
        Table::shaped(values, &shape.iter().map(|&side| side as usize).collect::<Vec<_>>(), format)
    }

    /// Of the whole array's bytes.
    pub fn in_row_order(&self, bytes: Vec<u8>) -> Vec<u8> {
        let row_len = self.shape.last().map_or(1, |&side| side as usize);
        if !self.fortran_order || bytes.is_empty() {
            return bytes;
        }
        let (rows, mut ordered) = (bytes.len() / self.size / row_len, Vec::with_capacity(bytes.len()));
        for row in 0..rows {
            let places = (self.fortran_place(row * row_len)..).step_by(rows).take(row_len);
            places.for_each(|place| ordered.extend_from_slice(&bytes[place * self.size..][..self.size]));
        }
        ordered
    }

    /// Where the value at this place in C order is stored in Fortran order.
    fn fortran_place(&self, mut at: usize) -> usize {
        self.shape.iter().rev().map(|&side| side as usize).fold(0, |place, side| {
            let index = at % side;
            at /= side;
            place * side + index
        })
    }

    /// The values of whole bytes, with vector instructions for the types that large files hold.
    pub fn decode_into(&self, bytes: &[u8], values: &mut [f64]) {
        #[inline(always)]
        fn each<const SIZE: usize>(bytes: &[u8], values: &mut [f64], decode: impl Fn([u8; SIZE]) -> f64) {
            values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, &raw)| *value = decode(raw));
        }
        static HALVES: LazyLock<Vec<f32>> =
            LazyLock::new(|| (0..=u16::MAX).map(|bits| f16::from_bits(bits).into()).collect());
        vectorized!(_ => match (self.kind, self.size, self.big_endian) {
            (Kind::Float, 8, false) => each(bytes, values, f64::from_le_bytes),
            (Kind::Float, 4, false) => each(bytes, values, |raw| f32::from_le_bytes(raw).into()),
            (Kind::Float, 2, false) => {
                let halves = &HALVES[..1 << 16];
                each(bytes, values, |raw| halves[usize::from(u16::from_le_bytes(raw))].into())
            }
            (Kind::Brain, _, false) => each(bytes, values, |raw| f32::from_bits(u32::from(u16::from_le_bytes(raw)) << 16).into()),
            (_, 1, _) => {
                let of_byte: [f64; 256] = std::array::from_fn(|byte| self.decode(&[byte as u8]));
                each(bytes, values, |[byte]| of_byte[usize::from(byte)])
            }
            _ => values.iter_mut().zip(bytes.chunks_exact(self.size)).for_each(|(value, raw)| *value = self.decode(raw)),
        })
    }

    fn decode(&self, raw: &[u8]) -> f64 {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { raw.iter().fold(0, push) } else { raw.iter().rev().fold(0, push) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            (Kind::Brain, _) => bf16::from_bits(bits as u16).into(),
            (Kind::E4M3, _) if bits & 0x7f == 0x7f => f64::NAN,
            // As a float16 its exponent is 8 too small.
            (Kind::E4M3, _) => 256.0 * f64::from(f16::from_bits(((bits & 0x80) << 8 | (bits & 0x7f) << 7) as u16)),
            (Kind::E5M2, _) => f16::from_bits((bits << 8) as u16).into(),
            (Kind::Float, 2) => f16::from_bits(bits as u16).into(),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
        }
    }
}
