//! The raw values of a binary array, once its header has been read.

use std::io::Read;

use super::bytes::take;
use super::table::{Channels, Table, Values};
use super::{MAX_VALUES, Parsed};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
}

pub struct Layout {
    pub kind: Kind,
    /// Bytes a value: 1, 2, 4 or 8, and not 1 for floats.
    pub size: usize,
    pub big_endian: bool,
    pub fortran_order: bool,
    pub shape: Vec<u64>,
}

impl Layout {
    /// The rest of `source` as a table. The first axis gives the rows; the others are flattened.
    pub fn read(&self, source: &mut dyn Read, format: &str) -> Parsed<Table> {
        let shape = &self.shape;
        let count =
            shape.iter().try_fold(1u64, |count, &side| count.checked_mul(side)).filter(|&count| count <= MAX_VALUES);
        let count =
            count.ok_or_else(|| format!("claims the shape {shape:?}, over the limit of {MAX_VALUES} values"))? as usize;
        if count == 0 || shape.is_empty() {
            return Err(format!("has the shape {shape:?}, with no rows of numbers"));
        }
        let claimed = count * self.size;
        let mut bytes = take(source, claimed as u64 + 1)?;
        if bytes.len() != claimed {
            let problem = if bytes.len() < claimed {
                format!("is truncated at {} bytes of data", bytes.len())
            } else {
                "runs on past its data".into()
            };
            return Err(format!("{problem}: its header claims {claimed} bytes, for the shape {shape:?}"));
        }
        if self.fortran_order {
            bytes =
                (0..count).flat_map(|at| &bytes[self.fortran_place(at) * self.size..][..self.size]).copied().collect();
        }
        let values = match (self.kind, self.size) {
            (Kind::Unsigned, 1) => Values::Bytes(bytes),
            _ => Values::Floats(bytes.chunks_exact(self.size).map(|raw| self.decode(raw)).collect()),
        };
        let columns = count / shape[0] as usize;
        let mut table = Table::new(values, columns, format)?;
        table.channels = match shape[..] {
            [_] | [_, _] => table.channels,
            [_, _, _, count @ 1..=4] => Channels { count: count as usize, run: 1 },
            [_, count @ 1..=4, _, _] => Channels { count: count as usize, run: columns / count as usize },
            _ => Channels { count: 1, run: 1 },
        };
        Ok(table)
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
            (Kind::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
        }
    }
}
