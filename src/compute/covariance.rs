//! The products of a network's outputs at each pair of points, summed on the device for a whole
//! batch: the host's side of `shaders/covariance.wgsl`.

use std::sync::LazyLock;

use super::exact_sum::{self, LIMBS};
use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use super::trials::Numbered;
use crate::backend::gpu::{Buffer, Readings, Recorder, Shader, Ticket};
use crate::error::Result;

/// The most trials in one f32 partial sum. A group is shorter only for want of memory.
const LONGEST_PIECE: usize = 64;
const PAIR_WORDS: usize = 4 * LIMBS;

shader_struct!(Params { outputs: View, trials: u32, skip: u32, points: u32, piece_len: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), &exact_sum::wgsl(), shader!("covariance")], 1, 1));

pub struct Covariance {
    sums: Buffer,
    points: usize,
}

fn words(points: usize) -> usize {
    points * (points + 1) / 2 * PAIR_WORDS
}

impl Covariance {
    pub fn new(recorder: &mut Recorder<'_>, points: usize) -> Result<Self> {
        Ok(Self { sums: recorder.zeros(words(points))?, points })
    }

    /// `outputs` are those of [`outputs::record`](super::outputs::record).
    pub fn add(&self, recorder: &mut Recorder<'_>, trials: &Numbered, outputs: &Stack) -> Result<()> {
        assert_eq!(outputs.shape(), [trials.count, self.points, 2], "the shader trusts this shape");
        let piece_len = trials.block_len.min(LONGEST_PIECE);
        let pieces = (trials.skip % piece_len + trials.count).div_ceil(piece_len);
        let params = Params {
            outputs: outputs.view(),
            trials: trials.count as u32,
            skip: trials.skip as u32,
            points: self.points as u32,
            piece_len: piece_len as u32,
        };
        let work = source::items(pieces * self.points * self.points, (16 * piece_len + 1000) as f64);
        recorder.dispatch(&SHADER, &params, &[&outputs.buffer, &self.sums], work)
    }

    pub fn fetch(&self, recorder: &mut Recorder<'_>) -> Result<FetchedCovariance> {
        recorder.fetch(&self.sums, words(self.points)).map(FetchedCovariance)
    }
}

pub struct FetchedCovariance(Ticket);

impl FetchedCovariance {
    /// The sums of the products and of their squares, for f (0) or y (1): a lower triangle in row order.
    pub fn sums<'a>(&self, readings: &'a Readings, output: usize) -> impl Iterator<Item = [f64; 2]> + 'a {
        let pairs = readings.get::<u32>(&self.0).chunks_exact(PAIR_WORDS);
        pairs.map(move |words| [0, 1].map(|power| exact_sum::value(&words[(2 * output + power) * LIMBS..])))
    }
}
