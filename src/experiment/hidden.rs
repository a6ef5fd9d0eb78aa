//! The hidden layers: how many there are, which kernel is wanted of them, and what that takes to find or to draw.

use serde::{Deserialize, Serialize};

use super::built_ins;
use super::compared::{Compared, compared, definitions};
use super::layer::{FirstLayer, Layer};
use crate::compute::network::{MAX_DEEP_NEURONS, MAX_LAYERS, MAX_POINTS, NetworkJob};
use crate::error::{Error, Result, bad_input, require};
use crate::math::sorted;
use crate::model::{Activation, KernelKind, Points, Sampler};
use crate::network::design::{Design, Outline, as_plain};
use crate::network::grammar::{self, Bindings};
use crate::network::sampler::{Allowance, Setting};
use crate::report::brief;
use crate::report::plot::typeset;
use crate::rng::counter::{MAX_NEURONS, key};
use crate::setting::{DEPTH, KERNEL_NTK, NETWORK, PRECISION, ROWS, SAMPLER, SIGMA, SIGMA_CRITICAL, WEIGHTS};
use crate::stored::is_default;
use crate::theory::kernel::{checked_scaling, require_no_overflow};
use crate::watch::Watch;

/// What results call the activation of a network that names all its own.
const NO_ACTIVATION: &str = "network=x";
const MAX_DEPTHS: usize = 64;

/// A run has a *channel* for each activation at each depth, in that order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hidden {
    /// Rising.
    #[serde(skip_serializing_if = "is_one_layer")]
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

/// How far down a list of depths an activation gets.
pub struct Reach {
    /// How many of them, from the first.
    pub depths: usize,
    /// Why not all.
    pub cause: Option<Error>,
}

/// Why a network that was drawn has no kernel.
pub fn strayed(phi: &Activation) -> Error {
    bad_input!(
        "a network of '{phi}' strayed so far from its limit that f32 cannot hold it; use wider layers, a smaller {DEPTH}, or another {SIGMA}"
    )
}

/// For a caption: the activation, if the networks have only one that they do not name themselves.
pub fn shared_activation<'a>(activations: impl Iterator<Item = &'a Activation>) -> String {
    let mut given = activations.filter(|&phi| *phi != Activation::built_in(NO_ACTIVATION));
    let only = given.next().filter(|&first| given.all(|other| other == first));
    only.map_or(String::new(), |phi| format!(", {}", typeset(phi.name())))
}

fn is_one_layer(depths: &[usize]) -> bool {
    depths == [1]
}

impl Default for Hidden {
    fn default() -> Self {
        Self { depths: vec![1], kernel: KernelKind::Nngp, network: None, label: None }
    }
}

impl Hidden {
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
        let parse =
            |&depth: &usize| grammar::parse(&text, Bindings { depth, activation: &stand_in, sigma: 1.0, bias: 0.0 });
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
            (is_one_layer(&self.depths) && self.network.is_none()) || layer.sampler == Sampler::Projected,
            "a deep network is drawn with no weight matrix, which is exact only for Gaussian weights in f32; with a {DEPTH} above 1 or a {NETWORK}, leave out {WEIGHTS}, {PRECISION} and {SAMPLER}"
        );
        Ok(self.design(phi, layer)?.outline)
    }

    /// The same, for a command that measures from the limit.
    pub fn outline_with_limit(&self, phi: &Activation, layer: &FirstLayer) -> Result<Outline> {
        match self.outline(phi, layer)? {
            Outline { obstacle: Some(obstacle), .. } => {
                Err(bad_input!("{NETWORK} has no limit to measure from: {obstacle}"))
            }
            outline => Ok(outline),
        }
    }

    pub fn design(&self, activation: &Activation, layer: &FirstLayer) -> Result<Design> {
        let bindings = Bindings { depth: 1, activation, sigma: layer.sigma, bias: layer.bias };
        Design::new(self.network.as_deref(), bindings, &self.depths, self.kernel, layer.dim)
    }

    /// Whether its results are told apart by a depth.
    pub fn has_depth(&self) -> bool {
        self.network.as_ref().map_or(self.is_deep_or_tangent(), |text| text.contains('L'))
    }

    /// One channel's network, in the grammar.
    pub fn text(&self, phi: &Activation, depth: usize) -> String {
        let is_name = phi.formula().chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let activation = if is_name { phi.formula().into() } else { format!("map({})", phi.formula()) };
        self.network.clone().unwrap_or_else(|| format!("{depth}*(dense, {activation})"))
    }

    /// The layers with weights in the deepest network, as a measure of its cost.
    pub fn cost(&self, phi: &Activation, layer: &FirstLayer) -> usize {
        let design = self.network.as_ref().and_then(|_| self.design(phi, layer).ok());
        design.map_or(self.deepest(), |design| 2 * design.outline.draws)
    }

    /// Whether the kernel is more than one layer's mean of independent summands.
    pub fn is_deep_or_tangent(&self) -> bool {
        !is_one_layer(&self.depths) || self.is_tangent() || self.network.is_some()
    }

    pub fn is_tangent(&self) -> bool {
        self.kernel == KernelKind::Ntk
    }

    pub fn deepest(&self) -> usize {
        self.depths[self.depths.len() - 1]
    }

    pub fn widest(&self) -> usize {
        if self.is_deep_or_tangent() { MAX_DEEP_NEURONS } else { MAX_NEURONS }
    }

    /// Each channel's activation and depth.
    pub fn channels<'a>(&self, activations: &'a [Activation]) -> Vec<(&'a Activation, usize)> {
        activations.iter().flat_map(|phi| self.depths.iter().map(move |&depth| (phi, depth))).collect()
    }

    /// What a channel is called in a note or a warning.
    pub fn channel_name(&self, phi: &Activation, depth: usize) -> String {
        if self.depths.len() > 1 { format!("{phi}, L = {depth}") } else { phi.to_string() }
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

    /// Refuses at once if networks on this many points cannot be drawn, with `matrices` more of P × P for each channel.
    pub fn require_room(&self, layer: &FirstLayer, points: usize, activations: usize, matrices: usize) -> Result<()> {
        let channels = activations * self.depths.len();
        layer.require_memory(points, channels, 4 + matrices * channels)?;
        if !self.is_deep_or_tangent() {
            return Ok(());
        }
        require!(
            points <= MAX_POINTS,
            "networks with a {DEPTH}, a {NETWORK} or {KERNEL_NTK} are drawn on up to {MAX_POINTS} points, not {points}; use {ROWS}"
        );
        Ok(())
    }

    /// The same, with only the first `count` depths.
    pub fn first(&self, count: usize) -> Self {
        Self { depths: self.depths[..count].to_vec(), ..self.clone() }
    }

    /// The depths at which the limit fits in f64, and if they are drawn at some width, the networks in f32 too.
    pub fn reach(
        &self,
        phi: &Activation,
        layer: &FirstLayer,
        points: &Points,
        drawn_width: Option<usize>,
        watch: &Watch,
    ) -> Result<Reach> {
        let alive = points.lengths.iter().zip(&points.stds).filter(|&(_, &std)| std > 0.0);
        let lengths = sorted(alive.map(|(&length, _)| length));
        let extremes = sorted(lengths.first().into_iter().chain(lengths.last()).copied());
        let check = |depths: usize| {
            let design = Design { width: drawn_width.unwrap_or(1), ..self.first(depths).design(phi, layer)? };
            design.diagonals(&extremes, watch)?.iter().try_for_each(|diagonal| require_no_overflow(phi, diagonal))?;
            match drawn_width.filter(|_| !extremes.is_empty()) {
                Some(width) if self.is_deep_or_tangent() => {
                    setting(layer, points, Allowance::at_width(width), watch).require_room(&design, &extremes)
                }
                Some(_) => extremes.iter().try_for_each(|&length| {
                    checked_scaling(phi, libm::hypot(layer.sigma * length, layer.bias), layer.reach()).map(drop)
                }),
                None => Ok(()),
            }
        };
        self.design(phi, layer)?;
        match check(self.depths.len()) {
            Err(cause @ Error::Input(_)) => {
                let depths = Vec::from_iter(1..self.depths.len()).partition_point(|&depths| check(depths).is_ok());
                Ok(Reach { depths, cause: Some(cause) })
            }
            outcome => outcome.map(|()| Reach { depths: self.depths.len(), cause: None }),
        }
    }

    /// What a device needs for the networks, which have no widths yet. With it, each channel's unit at each point. Each
    /// activation comes with the number of depths that it reaches. `width` matters only where there is no limit.
    pub fn job<'a>(
        &self,
        layer: &FirstLayer,
        activations: impl IntoIterator<Item = (&'a Activation, usize)>,
        setting: Setting<'_>,
        width: usize,
        seed: u64,
    ) -> Result<(NetworkJob, Vec<Vec<f64>>)> {
        let design = |(phi, reached)| Ok(Design { width, ..self.first(reached).design(phi, layer)? });
        let (job, mut units) =
            setting.job(&activations.into_iter().map(design).collect::<Result<Vec<_>>>()?, key(seed))?;
        units.iter_mut().for_each(|own| own.resize(self.depths.len(), vec![1.0; job.points]));
        Ok((job, units.concat()))
    }

    /// What a caption adds to the first layer's.
    pub fn caption(&self) -> String {
        let depth = match (&self.network, &self.depths[..]) {
            (Some(text), [depth]) if self.has_depth() => format!(", network {text} with L = {depth}"),
            (Some(text), _) => format!(", network {text}"),
            (None, &[depth]) if depth > 1 => format!(", depth L = {depth}"),
            _ => String::new(),
        };
        format!("{depth}{}", if self.is_tangent() { ", tangent kernel" } else { "" })
    }

    /// The same for the networks of a run, which leaves those with labels to their [definitions](Self::definitions).
    pub fn shared_caption(all: &[&Self]) -> String {
        if all[0].label.is_none() {
            return all[0].caption();
        }
        let mut with_depth = all.iter().filter(|hidden| hidden.network.is_none() || hidden.has_depth());
        let depths = with_depth
            .next()
            .map(|first| &first.depths)
            .filter(|&first| with_depth.all(|other| other.depths == *first));
        Self { depths: depths.cloned().unwrap_or_default(), kernel: all[0].kernel, ..Self::default() }.caption()
    }

    /// For a caption: what each label stands for.
    pub fn definitions(all: &[&Self]) -> String {
        let text = |hidden: &Self| match (&hidden.network, &hidden.depths[..]) {
            (Some(text), _) => text.clone(),
            (None, [depth]) => format!("a plain chain of depth {depth}"),
            (None, _) => "a plain chain".into(),
        };
        definitions(all.iter().filter_map(|hidden| Some((hidden.label.as_deref()?, text(hidden)))))
    }
}

pub fn setting<'a>(layer: &FirstLayer, points: &'a Points, allowance: Allowance, watch: &'a Watch) -> Setting<'a> {
    let first_weights = (layer.sampler == Sampler::Weights).then(|| layer.recipe());
    Setting { points, first_weights, reach: layer.reach(), allowance, watch }
}

/// For networks whose closest points are drawn as parallel, if the width would have their entry far closer than that.
pub fn unresolved_refusal(unresolved: f64, size: f64, width: usize) -> Option<Error> {
    (unresolved > 0.3 * size / (width as f64).sqrt()).then(|| {
        bad_input!(
            "two points come closer than this run's arithmetic can follow, which would move their entry by {}% of its size; use a smaller {DEPTH}, or points further apart",
            brief(100.0 * unresolved / size)
        )
    })
}
