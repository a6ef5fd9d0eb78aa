//! K and c from the features' spectra: the host's side of `shaders/second_moment.wgsl` and
//! `shaders/cross_moment.wgsl`.

use std::sync::LazyLock;

use super::{Population, SPECTRUM_ROWS, shared_wgsl};
use crate::backend::gpu::{Recorder, Shader};
use crate::compute::source::{self, shader, shader_struct};
use crate::compute::stack::{Stack, View};
use crate::error::Result;
use crate::theory::scaled_series::MOST_ORDERS;

shader_struct!(SecondParams { covariance: View, spectra: View, out: View, rows: u32, columns: u32, transposed: u32 });
shader_struct!(CrossParams { spectra: View, etas: View, teachers: View, out: View, size: u32, labellings: u32 });

pub(in crate::compute) static SECOND: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&shared_wgsl(), shader!("block"), shader!("second_moment")], 2, 1));
pub(in crate::compute) static CROSS: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&shared_wgsl(), shader!("cross_moment")], 3, 1));

impl Population {
    /// K = E σ(Fx) σ(Fx)ᵀ for each spectrum.
    pub fn second_moments(&self, recorder: &mut Recorder<'_>, spectra: &Stack) -> Result<Stack> {
        let size = spectra.columns;
        assert!(spectra.rows == SPECTRUM_ROWS && size <= self.covariance.rows, "the shader trusts these shapes");
        let out = Stack::blank(recorder, [spectra.count, size, size])?;
        let params = SecondParams {
            covariance: self.covariance.view(),
            spectra: spectra.view(),
            out: out.view(),
            rows: size as u32,
            columns: size as u32,
            transposed: 0,
        };
        let work = source::items(out.count * size.div_ceil(4).pow(2), 1500.0);
        recorder.dispatch(&SECOND, &params, &[&self.covariance.buffer, &spectra.buffer, &out.buffer], work)?;
        Ok(out)
    }

    /// c = E y σ(Fx) for each spectrum. Each labelling has a column of `etas`, and a column of
    /// `teachers` with its Hermite coefficients.
    pub fn cross_moments(
        recorder: &mut Recorder<'_>,
        spectra: &Stack,
        etas: &Stack,
        teachers: &Stack,
    ) -> Result<Stack> {
        let [_, size, labellings] = etas.shape();
        let shapes = [spectra.rows, spectra.columns, teachers.rows, teachers.columns];
        assert_eq!(shapes, [SPECTRUM_ROWS, size, MOST_ORDERS, labellings], "the shader trusts these shapes");
        let out = Stack::blank(recorder, [spectra.count, size, labellings])?;
        let params = CrossParams {
            spectra: spectra.view(),
            etas: etas.view(),
            teachers: teachers.view(),
            out: out.view(),
            size: size as u32,
            labellings: labellings as u32,
        };
        let work = source::items(out.count * size * labellings.div_ceil(4), 1000.0);
        recorder.dispatch(&CROSS, &params, &[&spectra.buffer, &etas.buffer, &teachers.buffer, &out.buffer], work)?;
        Ok(out)
    }
}
