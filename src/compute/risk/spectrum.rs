//! Each feature's Hermite coefficients at its own scale: the host's side of `shaders/spectrum.wgsl`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rayon::prelude::*;

use super::{Population, SPECTRUM_ROWS, shared_wgsl};
use crate::backend::gpu::{Buffer, Gpu, Recorder, Shader};
use crate::compute::features::{Coefficients, coefficients};
use crate::compute::source::{self, shader, shader_struct};
use crate::compute::stack::{Stack, View};
use crate::error::Result;
use crate::theory::scaled_series::{MAX_ORDERS, NODES, ScaledSeries, panel_of};

shader_struct!(Params {
    covariance: View,
    out: View,
    mu: Coefficients,
    noise_variance: f32,
    size: u32,
    orders: u32,
    panels: u32,
    first_panel: i32,
});

pub(in crate::compute) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&shared_wgsl(), &source::functions(), shader!("spectrum")], 2, 2));

/// An activation's [`ScaledSeries`] over a range of scales, on the device.
pub struct Table {
    buffer: Buffer,
    panels: RangeInclusive<i32>,
}

impl Table {
    pub fn new(gpu: &Gpu, series: &ScaledSeries, scales: RangeInclusive<f64>) -> Result<Self> {
        let panels = panel_of(*scales.start())..=panel_of(*scales.end());
        let narrowed = |number: i32| -> Vec<[f32; NODES]> {
            let fits_f32 = |energy: f64| (1e-30..1e30).contains(&energy);
            match series.panel(number).filter(|panel| fits_f32(panel.energy[0])) {
                Some(panel) => [panel.variance].iter().chain(&panel.orders).map(|row| row.map(|c| c as f32)).collect(),
                None => vec![[-1.0; NODES]; 1 + MAX_ORDERS],
            }
        };
        let rows: Vec<[f32; NODES]> = panels.clone().into_par_iter().flat_map_iter(narrowed).collect();
        Ok(Self { buffer: gpu.constant(&rows)?, panels })
    }
}

/// Where a feature map's coefficients come from.
#[derive(Clone, Copy)]
pub enum Expansion<'a> {
    Table(&'a Table),
    /// Σ μⱼ Heⱼ(x) / j! plus noise of this level.
    Polynomial(&'a [f64], f64),
}

impl Population {
    /// A spectrum of the first `size` features for each expansion and trial, with the trial varying fastest.
    pub fn spectra(&self, recorder: &mut Recorder<'_>, expansions: &[Expansion<'_>], size: usize) -> Result<Stack> {
        let trials = self.covariance.count;
        assert!(size <= self.covariance.rows, "the shader trusts this size");
        let spectra = Stack::blank(recorder, [expansions.len() * trials, SPECTRUM_ROWS, size])?;
        for (at, &expansion) in expansions.iter().enumerate() {
            let out = spectra.matrices(at * trials..(at + 1) * trials);
            let shared = Params {
                covariance: self.covariance.view(),
                out: out.view(),
                size: size as u32,
                ..bytemuck::Zeroable::zeroed()
            };
            let (params, table) = match expansion {
                Expansion::Table(Table { buffer, panels }) => {
                    let (first_panel, panels) = (*panels.start(), panels.clone().count() as u32);
                    (Params { orders: MAX_ORDERS as u32, panels, first_panel, ..shared }, buffer)
                }
                Expansion::Polynomial(mu, noise) => {
                    let (orders, noise_variance) = (mu.len() as u32, (noise * noise) as f32);
                    (Params { mu: coefficients(mu), noise_variance, orders, ..shared }, &self.covariance.buffer)
                }
            };
            let buffers = [&self.covariance.buffer, table, &self.findings, &out.buffer];
            recorder.dispatch(&SHADER, &params, &buffers, source::items(trials * size, 2000.0))?;
        }
        Ok(spectra)
    }
}
