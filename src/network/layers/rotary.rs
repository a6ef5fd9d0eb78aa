//! Rotary positions: neurons i and i + d/2 of a head turn by the column's number times a frequency, base^(−2i/d).
//!
//! See Su et al., *RoFormer* (2021), and for the stretching of long waves Grattafiori et al., *The Llama 3 Herd* (2024).

use std::f64::consts::TAU;

use crate::compute::ops::constants::{Constant, Constants};
use crate::compute::ops::interface::{Matrix, Ops};
use crate::error::{Result, bad_input, require};
use crate::network::arguments::Arguments;

/// The tables have half as many rows.
const MAX_HEAD_DIM: usize = 8192;

#[derive(Clone, Copy, Debug)]
pub struct Rotary {
    base: f64,
    /// What wavelengths are multiplied by.
    factor: f64,
    /// Wavelengths up to the first are left alone, and those from the second on get the whole factor.
    band: Option<[f64; 2]>,
}

/// For one size of head: the cosines and the sines, with a row for each pair of neurons.
#[derive(Clone, Copy)]
pub struct Turns([Constant; 2]);

impl Rotary {
    pub fn given(arguments: &mut dyn Arguments) -> Result<Option<Self>> {
        let base = arguments.number("rotary", 1.0..=1e30)?;
        let factor = arguments.number("rotary_factor", 1e-3..=1e9)?;
        let band = match [arguments.number("rotary_short", 1.0..=1e30)?, arguments.number("rotary_long", 1.0..=1e30)?] {
            [None, None] => None,
            [Some(short), Some(long)] if short < long && factor.is_some() => Some([short, long]),
            _ => return Err(bad_input!("rotary_short needs a larger rotary_long, and a rotary_factor")),
        };
        require!(base.is_some() || factor.is_none(), "rotary_factor needs rotary");
        Ok(base.map(|base| Self { base, factor: factor.unwrap_or(1.0), band }))
    }

    fn frequency(self, pair: usize, head_dim: usize) -> f64 {
        let plain = self.base.powf(-2.0 * pair as f64 / head_dim as f64);
        let unstretched = |[short, long]: [f64; 2]| (plain / TAU - long.recip()) / (short.recip() - long.recip());
        let kept = self.band.map_or(0.0, unstretched).clamp(0.0, 1.0);
        plain * (kept + (1.0 - kept) / self.factor)
    }

    pub fn prepare(self, head_dim: usize, constants: &mut Constants) -> Result<Turns> {
        require!(
            head_dim.is_multiple_of(2) && head_dim <= MAX_HEAD_DIM,
            "rotary positions need an even head_dim of up to {MAX_HEAD_DIM}, not {head_dim}"
        );
        let frequencies = Vec::from_iter((0..head_dim / 2).map(|pair| self.frequency(pair, head_dim)));
        let mut table = |name: &str, function: fn(f64) -> f64| {
            let entry = |pair: usize, column: usize| function(column as f64 * frequencies[pair]);
            constants.shared(format!("{name} {self:?} {head_dim}"), head_dim / 2, entry)
        };
        Ok(Turns([table("cos", f64::cos), table("sin", f64::sin)]))
    }
}

impl Turns {
    /// As [`Ops::turn`].
    pub fn apply(self, ops: &dyn Ops, heads: &Matrix, direction: f32, scales: &Matrix) -> Result<Matrix> {
        ops.turn(heads, self.0.map(|table| ops.constant(table)).each_ref(), direction, scales)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// From transformers' `inv_freq`, for Llama 3.1's settings and heads of 128.
    #[test]
    fn frequencies_are_stretched_as_in_transformers() {
        let llama3 = Rotary { base: 5e5, factor: 8.0, band: Some([2048.0, 8192.0]) };
        for (pair, expected) in [
            (1, 8.1461722e-01),
            (28, 3.2114461e-03),
            (30, 1.3718937e-03),
            (33, 3.1269365e-04),
            (35, 9.5562122e-05),
            (63, 3.0689259e-07),
        ] {
            assert_close(llama3.frequency(pair, 128) / expected, 1.0, 1e-6, pair);
        }
        assert_close(Rotary { base: 100.0, factor: 4.0, band: None }.frequency(1, 4), 0.025, 1e-15, "linear");
    }
}
