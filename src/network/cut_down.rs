//! Small, well-conditioned networks that between them take every shader that a program does, for the check of a GPU.

use std::sync::Arc;

use super::design::{Design, Outline, Stage};
use super::grammar::Bindings;
use super::layer::{Chain, Forward, Item, Layer};
use super::layers::dense::Dense;
use super::limit::{Limit, Walk};
use super::planner::Planner;
use crate::compute::cut_down::REACH;
use crate::compute::margin::{LEAST_MARGIN, Profile, margin};
use crate::error::Result;
use crate::model::expr::Expr;
use crate::model::{Activation, KernelKind};

/// Applies a function to standard normals, at a gain that the program has.
struct Probe {
    phi: Expr,
    scaling: [f32; 2],
}

impl Layer for Probe {
    /// The scaling leaves its output near the size of its input.
    fn limit(&self, input: Limit, _: &mut Walk<'_>) -> Result<Limit> {
        Ok(input)
    }

    fn prepare(&self, input: Limit, planner: &mut Planner<'_>) -> Result<(Limit, Forward)> {
        let map = planner.constants.map(&self.phi, [0.0, f32::MAX], |_| self.scaling.map(f64::from));
        Ok((input, Box::new(move |input, _| Ok((input.mapped(map), Box::new(|gradient, _, _| Ok(gradient.clone())))))))
    }
}

/// A layer that applies a function, with the share by which devices may differ on it.
pub fn probe((phi, gain): &(Expr, f64)) -> (Item, f64) {
    let scaling = [*gain as f32, Profile::new(phi, *gain as f32).scale(1e3)];
    let item = Item { text: "probe".into(), layer: Arc::new(Probe { phi: phi.clone(), scaling }) };
    (item, margin(phi, scaling, REACH) + 1e-6 * gain.min(1e4))
}

/// One for the linear algebra, and one for each function. Each comes with the share by which devices may differ.
pub fn designs(probes: &[(Expr, f64)], is_tangent: bool, is_plain: bool, has_attention: bool) -> Vec<(Design, f64)> {
    let text = match (is_plain, has_attention) {
        (true, _) => "dense, dense",
        (false, false) => "dense, dense, layernorm",
        (false, true) => "dense, attention(heads=2, head_dim=4, causal, qk_norm, rotary=100), dense, layernorm",
    };
    let identity = Activation::built_in("x");
    let bindings = Bindings { sigma: 1.0, bias: 0.25, ..Bindings::of(&identity) };
    let kernel = if is_tangent { KernelKind::Ntk } else { KernelKind::Nngp };
    let linear = Design::new(Some(text), bindings, &[1], kernel, 1).expect("the text is right");
    let of_probe = |(item, margin): (Item, f64)| {
        let layers = Chain(vec![Item { text: "dense".into(), layer: Arc::new(Dense::new(1.0, 0.0)) }, item]);
        let networks = vec![vec![Stage { depth: 1, layers }]];
        (Design { networks, is_tangent: false, dim: 1, width: 1, plain: None, outline: Outline::default() }, margin)
    };
    [(linear, 4.0 * LEAST_MARGIN)].into_iter().chain(probes.iter().map(probe).map(of_probe)).collect()
}
