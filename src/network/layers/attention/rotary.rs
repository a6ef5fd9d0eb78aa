//! Rotary positions: neurons i and i + d/2 of a head turn by the column's number times a frequency, base^(−2i/d).
//!
//! See Su et al., *RoFormer* (2021), and for the stretching of long waves Grattafiori et al., *The Llama 3 Herd* (2024), and
//! Peng et al., *YaRN* (2023).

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
    stretched: Stretched,
    /// How many of a head's neurons turn, if not all do. It takes the place of d.
    dim: Option<usize>,
    /// What the neurons that turn are multiplied by.
    gain: f64,
}

/// Which waves get the factor. Those up to the first number are left alone, and those from the second on get all of it.
#[derive(Clone, Copy, Debug)]
enum Stretched {
    All,
    ByWavelength([f64; 2]),
    /// By i.
    ByPair([f64; 2]),
}

/// For one size of head: the cosines and the sines, with a row for each pair of neurons.
#[derive(Clone, Copy)]
pub struct Turns([Constant; 2]);

impl Rotary {
    pub fn given(arguments: &mut dyn Arguments) -> Result<Option<Self>> {
        let base = arguments.number("rotary", 1.0..=1e30)?;
        let factor = arguments.number("rotary_factor", 1e-3..=1e9)?;
        let mut ends = |[first, last]: [&'static str; 2], least: f64| match [
            arguments.number(first, least..=1e30)?,
            arguments.number(last, least..=1e30)?,
        ] {
            [None, None] => Ok(None),
            [Some(low), Some(high)] if low < high && factor.is_some() => Ok(Some([low, high])),
            _ => Err(bad_input!("{first} needs a larger {last}, and a rotary_factor")),
        };
        let stretched = match [ends(["rotary_short", "rotary_long"], 1.0)?, ends(["rotary_from", "rotary_to"], 0.0)?] {
            [None, None] => Stretched::All,
            [Some(band), None] => Stretched::ByWavelength(band),
            [None, Some(ramp)] => Stretched::ByPair(ramp),
            _ => return Err(bad_input!("it takes rotary_short or rotary_from, not both")),
        };
        let (dim, gain) =
            (arguments.count("rotary_dim", 1..=MAX_HEAD_DIM)?, arguments.number("rotary_gain", 1e-3..=1e3)?);
        let has_details = factor.or(gain).is_some() || dim.is_some();
        require!(base.is_some() || !has_details, "rotary_factor, rotary_dim and rotary_gain need rotary");
        Ok(base.map(|base| Self { base, factor: factor.unwrap_or(1.0), stretched, dim, gain: gain.unwrap_or(1.0) }))
    }

    pub fn dim(self, head_dim: usize) -> usize {
        self.dim.unwrap_or(head_dim)
    }

    fn frequency(self, pair: usize, head_dim: usize) -> f64 {
        let plain = self.base.powf(-2.0 * pair as f64 / self.dim(head_dim) as f64);
        let kept = match self.stretched {
            Stretched::All => 0.0,
            Stretched::ByWavelength([short, long]) => (plain / TAU - long.recip()) / (short.recip() - long.recip()),
            Stretched::ByPair([first, last]) => (last - pair as f64) / (last - first),
        };
        let kept = kept.clamp(0.0, 1.0);
        plain * (kept + (1.0 - kept) / self.factor)
    }

    pub fn prepare(self, head_dim: usize, constants: &mut Constants) -> Result<Turns> {
        require!(
            head_dim.is_multiple_of(2) && head_dim <= MAX_HEAD_DIM,
            "rotary positions need an even head_dim of up to {MAX_HEAD_DIM}, not {head_dim}"
        );
        let dim = self.dim(head_dim);
        require!(dim <= head_dim, "rotary_dim may be up to the head_dim of {head_dim}, not {dim}");
        // A head's neurons are all alike, so any of them may be the ones that turn.
        let frequencies = Vec::from_iter((0..dim.div_ceil(2)).map(|pair| self.frequency(pair, head_dim)));
        let mut table = |name: &str, function: fn(f64) -> f64| {
            let entry = |pair: usize, column: usize| {
                frequencies.get(pair).map_or(function(0.0), |frequency| self.gain * function(column as f64 * frequency))
            };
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
        let llama3 = Rotary {
            base: 5e5,
            factor: 8.0,
            stretched: Stretched::ByWavelength([2048.0, 8192.0]),
            dim: None,
            gain: 1.0,
        };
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
        assert_close(
            Rotary { base: 100.0, factor: 4.0, stretched: Stretched::All, ..llama3 }.frequency(1, 4),
            0.025,
            1e-15,
            "linear",
        );
    }
}
