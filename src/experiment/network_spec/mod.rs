//! The network that a user asked for: its layers, its depths, and which kernel is wanted of it.

pub mod captions;
pub mod jobs;
pub mod reach;

use serde::{Deserialize, Serialize};

use super::built_ins;
use super::compared::{Compared, compared};
use super::layer::{FirstLayer, Layer};
use crate::compute::network::MAX_LAYERS;
use crate::error::{Result, bad_input, require};
use crate::model::{Activation, KernelKind, Points, Sampler};
use crate::network::design::{Design, Outline, as_plain};
use crate::network::grammar::{self, Bindings};
use crate::setting::{DEPTH, NETWORK, PRECISION, SAMPLER, SIGMA_CRITICAL, WEIGHTS};
use crate::stored::is_default;
use crate::watch::Watch;

/// What results call the activation of a network that names all its own.
const NO_ACTIVATION: &str = "network=x";
const MAX_DEPTHS: usize = 64;

/// A run has a *channel* for each activation at each depth, in that order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NetworkSpec {
    /// Rising.
    #[serde(skip_serializing_if = "is_depth_one")]
    pub depths: Vec<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub kernel: KernelKind,
    /// In the grammar, unless it is a plain chain.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Option<String>,
    /// Its name, if it was given one or is one of several.
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
}

fn is_depth_one(depths: &[usize]) -> bool {
    depths == [1]
}

impl Default for NetworkSpec {
    fn default() -> Self {
        Self { depths: vec![1], kernel: KernelKind::Nngp, network: None, label: None }
    }
}

/// A plain chain, in the grammar.
pub fn plain_text(phi: &Activation, depth: usize) -> String {
    let is_name = phi.formula().chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let activation = if is_name { phi.formula().into() } else { format!("map({})", phi.formula()) };
    format!("{depth}*(dense, {activation})")
}

impl NetworkSpec {
    /// For a command that takes one network, and whose usual activation is ReLU.
    pub fn new(
        network: Option<&String>,
        depths: &[usize],
        kernel: KernelKind,
        activations: &[Activation],
        layer: &Layer,
    ) -> Result<(Self, Vec<Activation>)> {
        let only = Self::compared(network, depths, kernel, [activations, &built_ins(&["relu"])], layer)?.remove(0);
        require!(only.0.label.is_none(), "this command takes one {NETWORK}, with no name before it");
        Ok(only)
    }

    /// Each network, or with none a plain chain, with the activations that it then has. `usual` are those that the command
    /// has if the user gives none.
    pub fn compared<'a>(
        texts: impl IntoIterator<Item = &'a String>,
        depths: &[usize],
        kernel: KernelKind,
        [activations, usual]: [&[Activation]; 2],
        layer: &Layer,
    ) -> Result<Vec<(Self, Vec<Activation>)>> {
        let networks = compared(texts, depths, activations != usual && activations != built_ins(&["relu"]))?;
        let mut depths = if depths.is_empty() { vec![1] } else { depths.to_vec() };
        depths.sort_unstable();
        depths.dedup();
        require!(depths.len() <= MAX_DEPTHS, "{DEPTH} takes up to {MAX_DEPTHS} values");
        let chain = Self { depths, kernel, ..Self::default() };
        if networks.is_empty() {
            return Ok(vec![(chain, activations.into())]);
        }
        networks.into_iter().map(|network| chain.with_text(network, activations, layer)).collect()
    }

    /// A text that is a plain chain becomes one.
    fn with_text(
        &self,
        network: Compared,
        activations: &[Activation],
        layer: &Layer,
    ) -> Result<(Self, Vec<Activation>)> {
        let Compared { label, text, uses_depth, uses_activation } = network;
        let (depths, kernel) = (if uses_depth { self.depths.clone() } else { vec![1] }, self.kernel);
        let stand_in = Activation::built_in(NO_ACTIVATION);
        let parse = |&depth: &usize| grammar::parse(&text, Bindings { depth, ..Bindings::of(&stand_in) });
        let parsed = depths.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let own = |phi: Activation| if uses_activation { activations.into() } else { vec![phi] };
        if let Some(plain) = parsed.iter().map(|parsed| as_plain(&parsed.chain())).collect::<Option<Vec<_>>>() {
            let (layers, mut functions): (Vec<usize>, Vec<Activation>) = plain.into_iter().unzip();
            functions.dedup();
            if (layers == depths || !uses_depth)
                && functions.len() == 1
                && layers.iter().all(|&count| count <= MAX_LAYERS)
            {
                return Ok((Self { depths: layers, kernel, network: None, label }, own(functions.remove(0))));
            }
        }
        require!(!layer.critical, "{SIGMA_CRITICAL} is for plain chains, and {NETWORK} is not one");
        Ok((Self { depths, kernel, network: Some(text), label }, own(stand_in)))
    }

    /// Refuses layers that do not fit together or the first layer's weights.
    pub fn outline(&self, phi: &Activation, layer: &FirstLayer) -> Result<Outline> {
        require!(
            (is_depth_one(&self.depths) && self.network.is_none()) || layer.sampler == Sampler::Projected,
            "a deep network is drawn with no weight matrix, which is exact only for Gaussian weights in f32; with a {DEPTH} above 1 or a {NETWORK}, leave out {WEIGHTS}, {PRECISION} and {SAMPLER}"
        );
        Ok(self.design(phi, layer)?.outline)
    }

    /// The same, for a command that measures from the limit.
    pub fn outline_with_limit(&self, phi: &Activation, layer: &FirstLayer) -> Result<Outline> {
        match self.outline(phi, layer)? {
            Outline { obstacle: Some(obstacle), .. } => {
                Err(bad_input!("{NETWORK} has no infinite-width limit to measure from: {obstacle}"))
            }
            outline => Ok(outline),
        }
    }

    pub fn design(&self, activation: &Activation, layer: &FirstLayer) -> Result<Design> {
        self.design_at(None, activation, layer)
    }

    /// For one width, on which only a network with no limit depends.
    pub fn design_at(&self, width: Option<usize>, activation: &Activation, layer: &FirstLayer) -> Result<Design> {
        let bindings = Bindings { depth: 1, activation, sigma: layer.sigma, bias: layer.bias, width };
        Design::new(self.network.as_deref(), bindings, &self.depths, self.kernel, layer.dim)
    }

    /// Whether its results are told apart by a depth.
    pub fn has_depth(&self) -> bool {
        self.network.as_ref().map_or(!self.is_one_layer(), |text| text.contains('L'))
    }

    /// One channel's network, in the grammar.
    pub fn text(&self, phi: &Activation, depth: usize) -> String {
        self.network.clone().unwrap_or_else(|| plain_text(phi, depth))
    }

    /// Whether the kernel is one layer's mean of independent summands, which is what the papers' theorems and our exact
    /// laws are about.
    pub fn is_one_layer(&self) -> bool {
        is_depth_one(&self.depths) && !self.is_tangent() && self.network.is_none()
    }

    pub fn is_tangent(&self) -> bool {
        self.kernel == KernelKind::Ntk
    }

    pub fn deepest(&self) -> usize {
        self.depths[self.depths.len() - 1]
    }

    /// Each channel's activation and depth.
    pub fn channels<'a>(&self, activations: &'a [Activation]) -> Vec<(&'a Activation, usize)> {
        activations.iter().flat_map(|phi| self.depths.iter().map(move |&depth| (phi, depth))).collect()
    }

    /// The limiting kernel at each depth, in row order.
    pub fn limits(
        &self,
        phi: &Activation,
        layer: &FirstLayer,
        rows: &Points,
        columns: Option<&Points>,
        watch: &Watch,
    ) -> Result<Vec<Vec<f64>>> {
        self.design(phi, layer)?.matrices(rows, columns, watch)
    }

    /// The same, with only the first `count` depths.
    pub fn first(&self, count: usize) -> Self {
        Self { depths: self.depths[..count].to_vec(), ..self.clone() }
    }
}
