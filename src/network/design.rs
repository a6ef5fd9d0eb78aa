//! One activation's networks at each of a run's depths, before any points or width.

use std::sync::Arc;

use super::entries::Entries;
use super::grammar::{self, Bindings};
use super::layer::{Chain, Item, Layer};
use super::layers::activation::Pointwise;
use super::layers::dense::Dense;
use super::limit::{Limit, Walk, Width};
use crate::compute::network::model::Trajectory;
use crate::error::{Result, require};
use crate::message::Message;
use crate::model::{Activation, Architecture, KernelKind};
use crate::setting::NETWORK;
use crate::watch::Watch;

/// The layers that are added to reach a depth.
pub struct Stage {
    pub depth: usize,
    pub layers: Chain,
}

/// What the layers show with no points at all.
#[derive(Clone, Default)]
pub struct Outline {
    /// Why there is no limit.
    pub obstacle: Option<Message>,
    /// The most layers that draw random numbers in one network.
    pub draws: usize,
    pub has_masks: bool,
    pub mixes_columns: bool,
    pub needs_quadrature: bool,
}

pub struct Design {
    /// Each starts from the inputs. A plain chain's depths share their first layers, so they are stages of one.
    pub networks: Vec<Vec<Stage>>,
    pub is_tangent: bool,
    /// Of the inputs.
    pub dim: usize,
    /// N, on which only a network with no limit depends.
    pub width: usize,
    /// If it is a plain chain.
    pub plain: Option<Architecture>,
    pub outline: Outline,
}

impl Design {
    /// `depths` rise, and take the place of the bindings' own. With no width, a network whose numbers need one has only its
    /// outline.
    pub fn new(
        text: Option<&str>,
        bindings: Bindings<'_>,
        depths: &[usize],
        kernel: KernelKind,
        dim: usize,
    ) -> Result<Self> {
        let Bindings { activation, sigma, bias, .. } = bindings;
        let mut needs_width = false;
        let mut of_text = |text: &str, depth: usize| {
            let parsed = grammar::parse(text, Bindings { depth, ..bindings })?;
            needs_width |= parsed.needs_width;
            let stand_in =
                (parsed.needs_width && bindings.width.is_none()).then(|| plain_stages(bindings, &[1]).remove(0).layers);
            Ok(vec![Stage { depth, layers: stand_in.unwrap_or_else(|| parsed.chain()) }])
        };
        let (networks, plain) = match text {
            Some(text) => (depths.iter().map(|&depth| of_text(text, depth)).collect::<Result<_>>()?, None),
            None => (vec![plain_stages(bindings, depths)], Some(Architecture::new(activation, kernel, sigma, bias)?)),
        };
        let is_tangent = kernel == KernelKind::Ntk;
        let mut design =
            Self { networks, is_tangent, dim, width: bindings.width.unwrap_or(1), plain, outline: Outline::default() };
        design.outline = design.find_outline()?;
        design.outline.obstacle =
            needs_width.then(|| "it has a number that depends on N".into()).or(design.outline.obstacle);
        Ok(design)
    }

    fn find_outline(&self) -> Result<Outline> {
        let (watch, mut outline) = (Watch::default(), Outline::default());
        for stages in &self.networks {
            let mut walk = self.walk(&watch);
            let inputs = self.inputs(Entries::of_points(Vec::new()), self.is_tangent);
            let output = stages.iter().try_fold(inputs, |limit, stage| stage.layers.limit(limit, &mut walk))?;
            require!(output.depth > 0, "{NETWORK} needs a dense layer");
            walk.require_numbers()?;
            require!(
                !(walk.has_experts && self.is_tangent),
                "a {NETWORK} with experts has no tangent kernel here, and cannot be trained"
            );
            outline = Outline {
                obstacle: outline.obstacle.or(walk.obstacle),
                draws: outline.draws.max(walk.draws),
                has_masks: outline.has_masks || walk.has_masks,
                mixes_columns: outline.mixes_columns || walk.mixes_columns,
                needs_quadrature: outline.needs_quadrature || walk.needs_quadrature,
            };
        }
        Ok(outline)
    }

    /// That of the deepest network's last layer, if it is one.
    pub fn last_activation(&self) -> Option<&Activation> {
        self.networks.last()?.last()?.layers.0.last()?.layer.activation()
    }

    pub fn depths(&self) -> usize {
        self.networks.iter().map(Vec::len).sum()
    }

    /// Where there is a limit, dense layers alone read the inputs, and only their inner products matter.
    pub fn input_dim(&self) -> usize {
        if self.outline.obstacle.is_some() { self.dim } else { 1 }
    }

    pub(super) fn walk<'a>(&self, watch: &'a Watch) -> Walk<'a> {
        let is_deep = self.plain.is_none() || self.outline.draws > 1;
        Walk {
            input_dim: self.input_dim(),
            width: self.width,
            needs_means: self.plain.is_none(),
            is_deep,
            ..Walk::new(watch)
        }
    }

    /// From the inputs' inner products.
    pub(super) fn inputs(&self, products: Entries, is_tangent: bool) -> Limit {
        let kernel = if self.input_dim() > 1 { products.affine(1.0 / self.input_dim() as f64, 0.0) } else { products };
        Limit {
            width: Width::Count(self.dim),
            depth: 0,
            is_gaussian: false,
            tangent: is_tangent.then(|| kernel.rounded().affine(0.0, 0.0)),
            means: vec![0.0; kernel.diagonal().len()],
            covariances: None,
            kernel,
        }
    }

    /// Calls `visit` with the limit at each depth.
    pub(super) fn follow(&self, inputs: Limit, walk: &mut Walk<'_>, mut visit: impl FnMut(&Limit)) -> Result<()> {
        for (stages, mut limit) in self.networks.iter().zip(std::iter::repeat_n(inputs, self.networks.len())) {
            for stage in stages {
                limit = stage.layers.limit(limit, walk)?;
                visit(&limit);
            }
        }
        Ok(())
    }

    pub(super) fn on_lengths(&self, lengths: &[f64], is_tangent: bool) -> Limit {
        self.inputs(Entries::of_points(lengths.iter().map(|length| length * length).collect()), is_tangent)
    }

    /// At each depth, the kernel's diagonal on inputs of these lengths.
    pub fn diagonals(&self, lengths: &[f64], watch: &Watch) -> Result<Vec<Vec<f64>>> {
        let (inputs, mut found) = (self.on_lengths(lengths, self.is_tangent), Vec::new());
        self.follow(inputs, &mut self.walk(watch), |limit| found.push(limit.read_out().diagonal().to_vec()))?;
        Ok(found)
    }

    /// At each depth, the neurons in the last state, where N is `width`.
    pub fn last_widths(&self, width: usize, watch: &Watch) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        self.follow(self.on_lengths(&[], false), &mut self.walk(watch), |limit| found.push(limit.width.at(width)))?;
        Ok(found)
    }

    /// For each input of these lengths, its entries at each activation.
    pub fn trajectories(&self, lengths: &[f64], watch: &Watch) -> Result<Vec<Trajectory>> {
        let mut walk = Walk { is_surveying: true, ..self.walk(watch) };
        self.follow(self.on_lengths(lengths, self.is_tangent), &mut walk, |_| ())?;
        Ok((0..lengths.len()).map(|point| walk.activations.iter().map(|all| all[point]).collect()).collect())
    }
}

fn plain_stages(Bindings { activation, sigma, bias, .. }: Bindings<'_>, depths: &[usize]) -> Vec<Stage> {
    let block = [
        Item { text: "dense".into(), layer: Arc::new(Dense::new(sigma, bias)) },
        Item { text: activation.name().into(), layer: Arc::new(Pointwise::new(activation.clone())) },
    ];
    let stage = |(before, &depth): (usize, &usize)| Stage {
        depth,
        layers: Chain(block.iter().cycle().take(2 * (depth - before)).cloned().collect()),
    };
    [0].into_iter().chain(depths.iter().copied()).zip(depths).map(stage).collect()
}

/// The depth and the activation of a chain that only repeats a default `dense` and one activation.
pub fn as_plain(Chain(items): &Chain) -> Option<(usize, Activation)> {
    let phi = items.get(1)?.layer.activation()?;
    let is_block = |block: &[Item]| matches!(block, [dense, next] if &*dense.text == "dense" && next.layer.activation() == Some(phi));
    items.chunks(2).all(is_block).then(|| (items.len() / 2, phi.clone()))
}
