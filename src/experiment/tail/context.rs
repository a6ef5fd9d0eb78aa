//! What the table and the figures need to know of a run, beside its results.

use super::settings::View;
use crate::experiment::curve::PAPER_WINDOW;
use crate::experiment::overlay::Subject;
use crate::experiment::slope::ln_window;
use crate::experiment::sweep::{Across, Axes, Sweepable};
use crate::report::plot::Axis;
use crate::results::TailResult;

/// What a table and figures need to know of a run, beside its results.
pub struct Context {
    pub axes: Axes,
    /// The setting that is swept, with its axis.
    pub across: Option<(Across, Axis)>,
    /// What all the results have in common, for a caption.
    pub setting: String,
    /// Sentences that say what the networks' labels stand for.
    pub definitions: String,
    pub is_stratified: bool,
    /// ln P at its top and bottom, unless each curve has its own.
    pub window: Option<[f64; 2]>,
}

impl Context {
    pub fn new<E: Sweepable>(variants: &[E], view: &View) -> Self {
        let axes = Axes::new(variants);
        Self {
            axes,
            across: axes.across.map(|across| (across, across.axis(variants))),
            setting: variants[0].layer().caption(true, axes.varied),
            definitions: String::new(),
            is_stratified: false,
            window: Some(ln_window(view.window.unwrap_or(PAPER_WINDOW))),
        }
    }
}

pub fn subject(result: &TailResult) -> Subject<'_> {
    let &TailResult { depth, width, rho, sigma, .. } = result;
    Subject { network: result.label.as_deref(), activation: &result.activation, depth, width, rho, sigma }
}
