//! The features' moments from their spectra: the host's side of `shaders/second_moment.wgsl` and
//! `shaders/cross_moment.wgsl`.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Population, SPECTRUM_ROWS, shared_wgsl};
use crate::backend::gpu::{Recorder, Shader};
use crate::compute::source::{self, shader, shader_struct};
use crate::compute::stack::{Stack, View};
use crate::error::Result;
use crate::theory::scaled_series::MAX_ORDERS;

shader_struct!(SecondParams { covariance: View, spectra: View, out: View, rows: u32, columns: u32, transposed: u32 });
shader_struct!(CrossParams { spectra: View, etas: View, teachers: View, out: View, size: u32, labellings: u32 });

pub(in crate::compute) static SECOND: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&shared_wgsl(), shader!("block"), shader!("second_moment")], 2, 1));
pub(in crate::compute) static CROSS: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&shared_wgsl(), shader!("cross_moment")], 3, 1));

/// The moments of each spectrum's features. All but the first have a column for each labelling.
pub struct Moments {
    pub covariance: Stack,
    /// The covariance with the labels.
    pub cross: Stack,
    pub means: Stack,
    pub deviations: Stack,
}

impl Moments {
    /// For the first `k` features and some labellings.
    pub fn part(&self, k: usize, labellings: Range<usize>) -> Self {
        let [cross, means, deviations] =
            [&self.cross, &self.means, &self.deviations].map(|all| all.part(0..k, labellings.clone()));
        Self { covariance: self.covariance.corner(k, k), cross, means, deviations }
    }
}

impl Population {
    fn feature_covariances(&self, recorder: &mut Recorder<'_>, spectra: &Stack) -> Result<Stack> {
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

    /// Each labelling has a column of `etas`, and a column of `teachers` with its Hermite coefficients.
    pub fn moments(
        &self,
        recorder: &mut Recorder<'_>,
        spectra: &Stack,
        etas: &Stack,
        teachers: &Stack,
    ) -> Result<Moments> {
        let [_, size, labellings] = etas.shape();
        let shapes = [spectra.rows, spectra.columns, teachers.rows, teachers.columns];
        assert_eq!(shapes, [SPECTRUM_ROWS, size, MAX_ORDERS, labellings], "the shader trusts these shapes");
        let out = Stack::blank(recorder, [spectra.count, 3 * size, labellings])?;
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
        let [cross, means, deviations] =
            [0, 1, 2].map(|third| out.part(third * size..(third + 1) * size, 0..labellings));
        Ok(Moments { covariance: self.feature_covariances(recorder, spectra)?, cross, means, deviations })
    }
}
