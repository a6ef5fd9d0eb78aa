//! The raw values of a binary array, once its header has been read.

use super::bytes::{ByteSource, take};
use super::common::{MAX_VALUES, Parsed};
use super::options::ReadOptions;
use super::table::{Table, Values};
use crate::memory::room_for;
use crate::message::message;

/// A smaller array is read whole, whatever rows are needed, so that it is checked and hashed as it always was.
const ALWAYS_WHOLE: u64 = 1 << 26;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// bfloat16.
    Brain,
}

pub struct Layout {
    pub kind: Kind,
    /// Bytes a value: 1, 2, 4 or 8, and not 1 for floats.
    pub size: usize,
    pub big_endian: bool,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
    /// Whether nothing may follow it.
    pub ends_file: bool,
}

impl Layout {
    /// The array that `source` is at, as a table. The first axis gives the rows; the others are flattened.
    pub fn read(&self, source: &mut ByteSource<'_>, format: &str, options: &ReadOptions) -> Parsed<Table> {
        let shape = &self.shape;
        let too_large = || message!("claims the shape {shape:?}, over the limit of {MAX_VALUES} values");
        let claimed =
            shape.iter().try_fold(self.size as u64, |bytes, &side| bytes.checked_mul(side)).ok_or_else(too_large)?;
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
                _ => {
                    return Err(message!(
                        "is truncated at {} bytes of data: its header claims {claimed} bytes, for the shape {shape:?}",
                        bytes.len()
                    ));
                }
            }
        }
        if self.ends_file && wanted == claimed && !take(source, 1)?.is_empty() {
            return Err(message!("runs on past its data: its header claims {claimed} bytes, for the shape {shape:?}"));
        }
        let mut table = Self { shape: [&[rows], &shape[1..]].concat(), ..*self }.table(bytes, format)?;
        table.rows_in_file = shape[0] as usize;
        table.skipped.extend((rows < shape[0]).then(|| format!("the other {} rows", shape[0] - rows)));
        Ok(table)
    }

    fn table(&self, mut bytes: Vec<u8>, format: &str) -> Parsed<Table> {
        let (shape, count) = (&self.shape, bytes.len() / self.size);
        let decoded = match (self.kind, self.size) {
            (Kind::Unsigned, 1) => usize::from(self.fortran_order),
            (Kind::Float | Kind::Brain, ..=4) => 4,
            _ => 8,
        };
        room_for((count * decoded) as f64)?;
        if self.fortran_order {
            bytes =
                (0..count).flat_map(|at| &bytes[self.fortran_place(at) * self.size..][..self.size]).copied().collect();
        }
        let values = match (self.kind, self.size) {
            (Kind::Unsigned, 1) => Values::Bytes(bytes),
            (Kind::Float | Kind::Brain, ..=4) => {
                Values::Singles(bytes.chunks_exact(self.size).map(|raw| self.decode(raw) as f32).collect())
            }
            _ => Values::Floats(bytes.chunks_exact(self.size).map(|raw| self.decode(raw)).collect()),
        };
        Table::shaped(values, &shape.iter().map(|&side| side as usize).collect::<Vec<_>>(), format)
    }

    /// Where the value at this place in C order is stored in Fortran order.
    fn fortran_place(&self, mut at: usize) -> usize {
        self.shape.iter().rev().map(|&side| side as usize).fold(0, |place, side| {
            let index = at % side;
            at /= side;
            place * side + index
        })
    }

    fn decode(&self, raw: &[u8]) -> f64 {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { raw.iter().fold(0, push) } else { raw.iter().rev().fold(0, push) };
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Unsigned, _) => bits as f64,
            (Kind::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            (Kind::Brain, _) => half::bf16::from_bits(bits as u16).into(),
            (Kind::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
        }
    }
}
