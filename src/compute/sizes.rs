//! The largest entry and the Frobenius norm of square matrices: the host's side of `shaders/sizes.wgsl`.

use std::sync::LazyLock;

use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Buffer, LOOP_BUDGET, Readings, Recorder, Shader, Ticket, Work};
use crate::error::Result;

const WORKGROUP: usize = 128;
/// The quads for one workgroup: a whole matrix, up to 256 points.
const BAND_QUADS: usize = 1 << 14;

/// Each band is read back, so there are only this many, unless their loops would be too long.
const MAX_BANDS: usize = 8;

shader_struct!(Params { matrices: View, size: u32, band_rows: u32, bands: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(WORKGROUP), shader!("reduce"), shader!("sizes")], 1, 1));

/// Both sizes of each band of rows of each matrix, on the device.
pub struct Sizes {
    pub(super) buffer: Buffer,
    pub(super) bands: usize,
    count: usize,
}

pub struct FetchedSizes {
    ticket: Ticket,
    bands: usize,
}

impl Sizes {
    pub fn record(recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<Self> {
        let [count, size, columns] = matrices.shape();
        assert_eq!(size, columns, "the shader trusts that the matrices are square");
        let band_rows = (BAND_QUADS / size.div_ceil(4)).max(size.div_ceil(MAX_BANDS));
        let band_rows = band_rows.min(LOOP_BUDGET / 2 * WORKGROUP / size.div_ceil(4)).clamp(1, size);
        let bands = size.div_ceil(band_rows);
        let buffer = recorder.scratch(2 * count * bands)?;
        let params =
            Params { matrices: matrices.view(), size: size as u32, band_rows: band_rows as u32, bands: bands as u32 };
        let work = Work { groups: count * bands, each: source::QUAD_WORK * (band_rows * size / 2 + 128) as f64 };
        recorder.dispatch(&SHADER, &params, &[&matrices.buffer, &buffer], work)?;
        Ok(Self { buffer, bands, count })
    }

    pub fn fetch(&self, recorder: &mut Recorder<'_>) -> Result<FetchedSizes> {
        Ok(FetchedSizes { ticket: recorder.fetch(&self.buffer, 2 * self.count * self.bands)?, bands: self.bands })
    }
}

impl FetchedSizes {
    fn of_bands<'a>(&self, readings: &'a Readings, nth: usize) -> impl Iterator<Item = [f64; 2]> + 'a {
        readings.get::<[f32; 2]>(&self.ticket)[nth * self.bands..][..self.bands].iter().map(|both| both.map(f64::from))
    }

    /// `None` here and below if f32 overflowed.
    pub fn largest(&self, readings: &Readings, nth: usize) -> Option<f64> {
        self.frobenius(readings, nth)?;
        self.of_bands(readings, nth).map(|[largest, _]| largest).reduce(f64::max)
    }

    pub fn frobenius(&self, readings: &Readings, nth: usize) -> Option<f64> {
        let square: f64 = self.of_bands(readings, nth).map(|[_, norm]| norm * norm).sum();
        square.is_finite().then(|| square.sqrt())
    }
}
