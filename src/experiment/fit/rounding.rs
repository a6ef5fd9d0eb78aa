//! What rounding to a narrow format does to an array. Each group of values is scaled so that its largest size is the
//! format's, and rounded to nearest, with ties to even. An error is the rms of the change over the rms of the values.

use std::f64::consts::LN_2;

use crate::math::special::ln_normal_tail;
use crate::stats::tally_fields;

/// The values in a group of `error_int4_blocks`.
pub const BLOCK: u64 = 32;
const INT8: f64 = 127.0;
const INT4: f64 = 7.0;
/// E4M3's largest value, and its least normal one.
const FP8: f64 = 448.0;
const FP8_LEAST: f64 = 1.0 / 64.0;
/// Adding this and taking it away again rounds to a whole number, on any instruction set.
const ROUNDER: f64 = (3u64 << 51) as f64;
const LANES: usize = 8;

/// Folds each lane apart and then the lanes together, so that the compiler may use vectors. 0 must change nothing.
#[inline(always)]
fn folded(values: &[f64], term: impl Fn(f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let ((whole, rest), mut lanes) = (values.as_chunks::<LANES>(), [0.0; LANES]);
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(chunk[lane]));
        }
    }
    let [a, b, c, d] = [0, 1, 2, 3].map(|lane| join(lanes[lane], lanes[lane + 4]));
    rest.iter().fold(join(join(a, c), join(b, d)), |so_far, &value| join(so_far, term(value)))
}

#[inline(always)]
pub fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    folded(values, term, |a, b| a + b)
}

#[inline(always)]
pub fn largest_size(values: &[f64]) -> f64 {
    farthest_from(0.0, values)
}

/// The largest distance of a finite value.
#[inline(always)]
pub fn farthest_from(centre: f64, values: &[f64]) -> f64 {
    folded(
        values,
        |value| if value.is_finite() { (value - centre).abs() } else { 0.0 },
        |a, b| if b > a { b } else { a },
    )
}

/// The sum of the squared changes, with `levels` steps on each side of 0 up to `largest`.
#[inline(always)]
fn in_integers(values: &[f64], largest: f64, levels: f64) -> f64 {
    let step = (largest / levels).max(f64::MIN_POSITIVE);
    let per_step = step.recip();
    let change = |steps: f64| (steps + ROUNDER) - ROUNDER - steps;
    step * step * sum_of(values, |value| change(value * per_step).powi(2))
}

/// The same for E4M3, up to a size of 1. Its step is an eighth of the power of two below a value.
#[inline(always)]
fn in_fp8(values: &[f64]) -> f64 {
    let change = |scaled: f64| {
        let power = f64::from_bits(scaled.to_bits() & f64::INFINITY.to_bits());
        let rounder = ROUNDER / 8.0 * if power > FP8_LEAST { power } else { FP8_LEAST };
        (scaled + rounder) - rounder - scaled
    };
    sum_of(values, |value| change(value * FP8).powi(2)) / (FP8 * FP8)
}

/// Sums of squares, in units of the array's largest size.
#[derive(Default)]
pub struct Rounding {
    values: f64,
    int8: f64,
    int8_rows: f64,
    fp8: f64,
    int4_blocks: f64,
}

tally_fields!(Rounding: values, int8, int8_rows, fp8, int4_blocks);

impl Rounding {
    /// For the formats that have one scale.
    #[inline(always)]
    pub fn add(&mut self, values: &[f64]) {
        self.values += sum_of(values, |value| value * value);
        self.int8 += in_integers(values, 1.0, INT8);
        self.fp8 += in_fp8(values);
    }

    /// For the others: some whole blocks of a row, whose largest size is given.
    #[inline(always)]
    pub fn add_of_row(&mut self, values: &[f64], largest: f64) {
        self.int8_rows += in_integers(values, largest, INT8);
        let (blocks, rest) = values.as_chunks::<{ BLOCK as usize }>();
        for block in blocks {
            self.int4_blocks += in_integers(block, largest_size(block), INT4);
        }
        self.int4_blocks += in_integers(rest, largest_size(rest), INT4);
    }

    /// For int8, int8 by rows, fp8 and int4 in blocks.
    pub fn errors(&self) -> [f64; 4] {
        [self.int8, self.int8_rows, self.fp8, self.int4_blocks].map(|changes| (changes / self.values).sqrt())
    }
}

/// E M² = ∫ 2t P(M > t) dt, for M the largest size of this many standard normals.
fn mean_square_of_largest(count: u64) -> f64 {
    const STEP: f64 = 0.05;
    let passes = |t: f64| -(count as f64 * (-2.0 * ln_normal_tail(t).exp()).ln_1p()).exp_m1();
    (0..200).map(|nth| (f64::from(nth) + 0.5) * STEP).map(|t| 2.0 * t * passes(t) * STEP).sum()
}

/// The same four errors for independent normal values. A group's largest is exact, and the others err evenly within a step.
pub fn of_normal_values(len: u64, row_len: u64) -> [f64; 4] {
    let of_group = |count: u64, levels: f64| {
        count.saturating_sub(1) as f64 * mean_square_of_largest(count) / (12.0 * levels * levels)
    };
    let of_blocks = (row_len / BLOCK) as f64 * of_group(BLOCK, INT4) + of_group(row_len % BLOCK, INT4);
    // A mantissa m has the relative step 1/8m, and the mean of 1/m² over an octave is 3/(8 ln 2).
    let of_fp8 = 3.0 / (8.0 * LN_2) / (64.0 * 12.0);
    [of_group(len, INT8) / len as f64, of_group(row_len, INT8) / row_len as f64, of_fp8, of_blocks / row_len as f64]
        .map(f64::sqrt)
}
