//! Networks on two points on the host: the twin of `shaders/pair.wgsl`.
//!
//! A vector has a trial in each lane or, for wide layers, one trial's neurons. Networks of all the widths and
//! activations go through each layer together, so that they share its draws.

use faer::MatRef;

use super::job::{BIAS_NEURON, Case, Deliver, NetworkJob, Products, VisitProducts, purpose};
use super::model::{FULL_RANGE, Model};
use super::pair_algebra::{Handover, Signal};
use super::pair_terms::{Factors, Lanewise, Terms, factors, signals};
use crate::backend::Device;
use crate::error::Result;
use crate::math::lanes::{LANES, TILE};
use crate::model::Pair;
use crate::rng::counter::{Field, Walk, counter, in_stratum};
use crate::rng::draws::{Draws, Recipe};

/// From this width on, a trial has all the lanes, so that a few long trials still spread over the cores.
pub const SHARED_FROM: usize = 4096;
/// The networks that go together, whose histories must fit in memory.
const MAX_CASES: usize = 16;

/// The trials from `trial` on, at a layer.
struct Lanes<'a> {
    job: &'a NetworkJob,
    device: Device<'a>,
    trial: u64,
    /// How many lanes share a trial: one, or all.
    sharers: usize,
    normals: Draws,
    terms: Terms,
}

/// One case's trials.
struct Network<'a> {
    case: &'a Case,
    model: &'a Model,
    /// The inputs of each layer so far, or without a tangent kernel of the last.
    history: Vec<Vec<Handover>>,
    /// For each trial, whether a variance has left f32's range.
    has_strayed: Vec<bool>,
}

/// One of a network's depths, on its way back to the first layer.
struct Descent {
    network: usize,
    depth: (usize, usize),
    signals: Vec<Signal>,
    kernels: Vec<[f64; 3]>,
}

/// With `visit`, the last states' neurons are shown as they go by. That includes those of any trials that only fill lanes.
pub fn run(
    job: &NetworkJob,
    pair: Pair,
    device: Device<'_>,
    trials: &[u64],
    deliver: &mut Deliver<'_>,
    mut visit: Option<&mut VisitProducts<'_>>,
) -> Result<()> {
    let sharers = LANES / job.trials_together();
    let mut lanes = Lanes { job, device, trial: 0, sharers, normals: Draws::default(), terms: Terms::default() };
    let at_once = lanes.trials() as u64;
    for group in trials.chunk_by(|a, b| a / at_once == b / at_once) {
        lanes.trial = group[0] - group[0] % at_once;
        for cases in job.cases.chunks(MAX_CASES) {
            let first = vec![vec![Handover::first(pair); lanes.trials()]];
            let mut networks: Vec<Network<'_>> = cases
                .iter()
                .map(|case| Network {
                    case,
                    model: &job.models()[case.model],
                    history: first.clone(),
                    has_strayed: vec![false; lanes.trials()],
                })
                .collect();
            let mut descents = lanes.forward(&mut networks, &mut visit)?;
            if job.is_tangent() {
                lanes.backward(&networks, &mut descents)?;
            }
            for (Descent { network, depth, kernels, .. }, &trial) in
                descents.iter().flat_map(|descent| std::iter::repeat(descent).zip(group))
            {
                let [first, both, second] = kernels[(trial - lanes.trial) as usize];
                deliver(
                    trial,
                    networks[*network].case,
                    *depth,
                    MatRef::from_row_major_array(&[[first, both], [both, second]]),
                );
            }
        }
    }
    Ok(())
}

fn squares([x, y]: [f32; 2]) -> [f64; 3] {
    let [x, y] = [x, y].map(f64::from);
    [x * x, x * y, y * y]
}

impl Lanes<'_> {
    fn trials(&self) -> usize {
        LANES / self.sharers
    }

    /// Draws a tile of counters from `call` on, or as much of one as `calls` need.
    fn draw(&mut self, layer: usize, call: usize, calls: usize) {
        let start = in_stratum(counter(purpose(self.job.is_tangent()), self.trial, call as u32, 0), layer);
        let counters = match self.sharers {
            1 => Walk::grid(start, Field::Index, Field::Neuron),
            _ => Walk::along(start, Field::Neuron),
        };
        self.normals.fill(self.job.key, &counters, calls.div_ceil(self.sharers).min(TILE / LANES), &Recipe::NORMAL);
    }

    /// For each width, each trial's sums over a layer. `add` is given a width's number, its two normals and their two
    /// fresh ones, and how many places of those tiles hold its neurons.
    fn layer_sums(
        &mut self,
        layer: usize,
        widths: &[usize],
        mut add: impl FnMut(&mut Terms, usize, [&[f32]; 4], usize, &mut Lanewise),
    ) -> Result<Vec<Vec<[f64; 9]>>> {
        // Without fresh normals, one counter serves two neurons.
        let neurons_a_call = if self.job.is_tangent() { 1 } else { 2 };
        let calls = widths.iter().max().map_or(0, |widest| widest.div_ceil(neurons_a_call));
        let (mut sums, trials) = (vec![Lanewise::default(); widths.len()], self.trials());
        self.device.check_stop()?;
        for call in (0..calls).step_by(TILE / trials) {
            self.draw(layer, call, calls - call);
            for (at, (width, sums)) in widths.iter().zip(&mut sums).enumerate() {
                for half in 0..neurons_a_call {
                    let left = (width - half).div_ceil(neurons_a_call).saturating_sub(call);
                    let normals = [0, 1, 2, 3].map(|word| &self.normals.values[(2 * half + word) % 4][..]);
                    if left > 0 {
                        add(&mut self.terms, at, normals, TILE.min(left * trials), sums);
                    }
                }
            }
        }
        let of_trial =
            |sums: &Lanewise, nth: usize| sums.each_ref().map(|lanes| lanes[nth..][..self.sharers].iter().sum());
        Ok(sums.iter().map(|sums| (0..trials).map(|nth| of_trial(sums, nth)).collect()).collect())
    }

    /// Gives each wanted depth with its NNGP kernel, which is the readout's part of a tangent kernel.
    fn forward(
        &mut self,
        networks: &mut [Network<'_>],
        visit: &mut Option<&mut VisitProducts<'_>>,
    ) -> Result<Vec<Descent>> {
        let (first_trial, trials) = (self.trial, self.trials());
        let (is_tangent, mut descents) = (self.job.is_tangent(), Vec::new());
        for layer in 0..networks.iter().map(|network| network.case.deepest()).max().unwrap_or(0) {
            let active: Vec<usize> = (0..networks.len()).filter(|&at| layer < networks[at].case.deepest()).collect();
            let widths: Vec<usize> = active.iter().map(|&at| networks[at].case.neurons).collect();
            let factors: Vec<Factors> = active.iter().map(|&at| networks[at].checked_factors(layer)).collect();
            let all_sums = self.layer_sums(layer, &widths, |terms, at, normals, len, sums| {
                let model = networks[active[at]].model;
                terms.find_features(model, layer, &factors[at], normals, len);
                terms.add_forward(&factors[at], is_tangent.then_some(normals), sums);
                if let Some(visit) = visit
                    && let Some(&(_, channel)) =
                        networks[active[at]].case.depths.iter().find(|(depth, _)| *depth == layer + 1)
                {
                    visit(Products { channel, first_trial, trials, values: terms.products() });
                }
            })?;
            if is_tangent {
                self.draw(layer, BIAS_NEURON, 1);
            }
            for (&at, sums) in active.iter().zip(&all_sums) {
                let fresh = |nth: usize| [2, 3].map(|word| f64::from(self.normals.values[word][nth]));
                descents.extend(networks[at].descent(at, layer, sums));
                networks[at].hand_over(layer, sums, fresh, is_tangent);
            }
        }
        Ok(descents)
    }

    /// Adds each layer's part to the kernels.
    fn backward(&mut self, networks: &[Network<'_>], descents: &mut [Descent]) -> Result<()> {
        for layer in (0..descents.iter().map(|descent| descent.depth.0).max().unwrap_or(0)).rev() {
            let mut active: Vec<&mut Descent> = descents.iter_mut().filter(|descent| layer < descent.depth.0).collect();
            let widths: Vec<usize> = active.iter().map(|descent| networks[descent.network].case.neurons).collect();
            let spread = |descent: &&mut Descent| {
                (factors(&networks[descent.network].history[layer]), signals(&descent.signals))
            };
            let lanewise: Vec<_> = active.iter().map(spread).collect();
            let all_sums = self.layer_sums(layer, &widths, |terms, at, normals, len, sums| {
                let (model, (factors, signals)) = (networks[active[at].network].model, &lanewise[at]);
                terms.find_features(model, layer, factors, normals, len);
                terms.add_backward(model, layer, factors, signals, normals, sums);
            })?;
            for (descent, sums) in active.iter_mut().zip(&all_sums) {
                descent.step_down(&networks[descent.network], layer, sums);
            }
        }
        Ok(())
    }
}

impl Network<'_> {
    fn inputs(&self) -> &[Handover] {
        &self.history[self.history.len() - 1]
    }

    /// A trial whose variance is out of range goes on as if it were zero.
    fn checked_factors(&mut self, layer: usize) -> Factors {
        let (range, last) = (self.model.layers[layer].range, self.history.len() - 1);
        for (inputs, has_strayed) in self.history[last].iter_mut().zip(&mut self.has_strayed) {
            if !(range.holds(inputs.covariance[0]) && range.holds(inputs.covariance[2])) {
                (*inputs, *has_strayed) = (Handover::default(), true);
            }
        }
        factors(self.inputs())
    }

    /// If this layer is the last at one of the depths.
    fn descent(&self, network: usize, layer: usize, sums: &[[f64; 9]]) -> Option<Descent> {
        let depth = *self.case.depths.iter().find(|(depth, _)| *depth == layer + 1)?;
        let (width, shares) =
            (self.case.neurons as f64, squares(self.model.layers[layer].of_pair().map(|own| own.next_share)));
        let kernel = |(sums, &has_strayed): (&[f64; 9], &bool)| {
            if has_strayed { [f64::NAN; 3] } else { [0, 1, 2].map(|at| sums[at] / width * shares[at]) }
        };
        let kernels = sums.iter().zip(&self.has_strayed).map(kernel).collect();
        Some(Descent { network, depth, signals: vec![Signal::of_readout(width); sums.len()], kernels })
    }

    /// `fresh` gives the bias's fresh normals in a trial.
    fn hand_over(&mut self, layer: usize, sums: &[[f64; 9]], fresh: impl Fn(usize) -> [f64; 2], keeps_all: bool) {
        let (width, bias) = (self.case.neurons as f64, self.model.layers[layer].of_pair().map(|own| own.bias));
        let next = |(nth, (inputs, sums)): (usize, (&Handover, &[f64; 9]))| {
            let factor = inputs.factor;
            let with_gap = [bias[0], bias[1] - factor.predicted() * bias[0]];
            let mean = |sums: [f64; 3], bias: [f32; 2]| [0, 1, 2].map(|at| sums[at] / width + squares(bias)[at]);
            let (covariance, basis) =
                (mean([sums[0], sums[1], sums[2]], bias), mean([sums[0], sums[3], sums[4]], with_gap));
            let overlap =
                |i: usize, j: usize| sums[5 + 2 * i + j] / width.sqrt() + f64::from(with_gap[i]) * fresh(nth)[j];
            let overlap = [0, 1].map(|i| [0, 1].map(|j| overlap(i, j)));
            Handover { factor: factor.next(covariance, basis), covariance, basis, overlap }
        };
        let next = self.inputs().iter().zip(sums).enumerate().map(next).collect();
        if !keeps_all {
            self.history.clear();
        }
        self.history.push(next);
    }
}

impl Descent {
    fn step_down(&mut self, network: &Network<'_>, layer: usize, sums: &[[f64; 9]]) {
        let shares = squares(network.model.layers[layer].of_pair().map(|own| own.share));
        for (nth, (inputs, sums)) in network.history[layer].iter().zip(sums).enumerate() {
            let (gradients, seen) = ([sums[0], sums[1], sums[2]], [[sums[5], sums[6]], [sums[7], sums[8]]]);
            if !(FULL_RANGE.holds(gradients[0]) && FULL_RANGE.holds(gradients[2])) {
                (self.kernels[nth], self.signals[nth]) = ([f64::NAN; 3], Signal::default());
                continue;
            }
            (0..3).for_each(|at| self.kernels[nth][at] += gradients[at] * shares[at] * inputs.covariance[at]);
            self.signals[nth] = Signal::below(inputs, gradients, seen, network.case.neurons as f64);
        }
    }
}
