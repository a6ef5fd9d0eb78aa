//! How heavy the kernel of a deep, finite network is, roughly.
//!
//! One input's variance q is a Markov chain: a layer turns it into σ²Q + σ_b², where Q is a mean of N values of
//! φ(√q z)². So the moments hⱼ(q) = E Qʲ of the last layer follow from those of a network one layer shorter, on a grid
//! of ln q. If Q were lognormal, its logarithm would have the variance (ln h₂ₖ − 2 ln hₖ) / k² for any k. That is
//! taken as its *log-variance* for the k-th moment.

use crate::math::special::{ln_add, ln_normal_density, ln_sum};
use crate::math::{geomspace, linspace, sorted};
use crate::model::{Activation, Architecture};

/// The grid of ln q covers this much on both sides of 0 and of the first layer's. Beyond, activations are powers.
const SPAN: f64 = 12.0;
const STEP: f64 = 0.5;
/// The moments that are followed.
const ORDERS: [f64; 3] = [1.0, 2.0, 4.0];
/// Logarithms are kept within this, so that an activation that overflows or vanishes is merely extreme.
const LARGEST_LN: f64 = 600.0;

/// A network of one depth and width.
#[derive(Clone, Copy, Debug)]
pub struct Heaviness {
    /// For the mean, and for the mean square.
    pub log_variances: [f64; 2],
    /// The usual size of the last layer's pre-activations.
    pub last_std: f64,
}

/// One neuron at one variance.
struct Neuron {
    /// φ², largest first, with its probability.
    squares: Vec<(f64, f64)>,
    /// ln E φ′², and the relative variance of a backward signal's square after φ′.
    slope: [f64; 2],
}

pub struct Chain {
    net: Architecture,
    /// ln q at the grid's first node, and the node of the first layer.
    low: f64,
    start: usize,
    neurons: Vec<Neuron>,
}

/// φ(`std`·z)² on a grid that is fine near zero, where a saturated activation does all its changing.
fn squares(phi: &Activation, std: f64) -> Vec<(f64, f64)> {
    let edges = sorted(linspace(-12.0, 12.0, 97).chain(geomspace(1e-4, 0.2, 12).flat_map(|z| [z, -z])));
    let node = |ends: &[f64]| {
        let z = ends[0].midpoint(ends[1]);
        (phi.eval(std * z).powi(2).min(1e120), (ends[1] - ends[0]) * ln_normal_density(z).exp())
    };
    let mut nodes: Vec<(f64, f64)> = edges.windows(2).map(node).collect();
    nodes.sort_by(|a, b| b.0.total_cmp(&a.0));
    nodes
}

/// The mean, and the mean square over the squared mean.
fn mean_and_ratio(nodes: &[(f64, f64)]) -> (f64, f64) {
    let moment =
        |power: i32, unit: f64| nodes.iter().map(|(value, weight)| weight * (value / unit).powi(power)).sum::<f64>();
    let mean = moment(1, 1.0) / moment(0, 1.0);
    (mean, if mean > 0.0 { moment(2, mean) / moment(0, 1.0) } else { 1.0 })
}

fn bounded_ln(value: f64) -> f64 {
    value.ln().clamp(-LARGEST_LN, LARGEST_LN)
}

impl Neuron {
    /// ln Q with ln of its probability. The mean of the common neurons is taken as lognormal, and to it may come one
    /// neuron that is rare and large enough to move it alone.
    fn layer(&self, width: f64) -> Vec<(f64, f64)> {
        let (whole_mean, mut rare) = (mean_and_ratio(&self.squares).0, 0.0);
        let is_jump = |&&(square, weight): &&(f64, f64)| {
            let is_jump = width * (rare + weight) < 0.05 && square > 0.25 * width * whole_mean;
            rare += if is_jump { weight } else { 0.0 };
            is_jump
        };
        let (jumps, common) = self.squares.split_at(self.squares.iter().take_while(is_jump).count());
        let (mean, ratio) = mean_and_ratio(common);
        let variance = ((ratio - 1.0).max(0.0) / width).ln_1p();
        let of_common = |z: f64| {
            (bounded_ln(mean) - 0.5 * variance + z * variance.sqrt(), ln_normal_density(z) + (-width * rare).ln_1p())
        };
        let of_jump = |&(square, weight): &(f64, f64)| (bounded_ln(mean + square / width), (width * weight).ln());
        linspace(-8.0, 8.0, 17).map(of_common).chain(jumps.iter().map(of_jump)).collect()
    }
}

impl Chain {
    /// For an input whose first pre-activations have this size, which is above 0.
    pub fn new(net: &Architecture, std: f64) -> Self {
        let first = 2.0 * std.ln();
        let [below, above] = [first.max(0.0), (-first).max(0.0)].map(|to_zero| ((to_zero + SPAN) / STEP) as usize);
        let low = first - STEP * below as f64;
        let neuron = |node: usize| {
            let std = (0.5 * (low + STEP * node as f64)).exp();
            let (mean, ratio) = net.slope.as_ref().map_or((0.0, 1.0), |slope| mean_and_ratio(&squares(slope, std)));
            Neuron { squares: squares(&net.phi, std), slope: [bounded_ln(mean), 3.0 * ratio - 1.0] }
        };
        Self { net: net.clone(), low, start: below, neurons: (0..=below + above).map(neuron).collect() }
    }

    /// ln(σ²Q + σ_b²), from ln Q.
    fn next_variance(&self, ln_kernel: f64) -> f64 {
        ln_add(ln_kernel + 2.0 * self.net.sigma.ln(), 2.0 * self.net.bias.ln())
    }

    /// The node below a ln q, and how many steps above that it lies.
    fn place(&self, ln_variance: f64) -> (usize, f64) {
        let steps = (ln_variance - self.low) / STEP;
        let node = (steps as usize).min(self.neurons.len() - 2);
        (node, steps - node as f64)
    }

    /// At each of some rising depths.
    pub fn heaviness(&self, width: usize, depths: &[usize]) -> Vec<Heaviness> {
        let layers: Vec<Vec<(f64, f64)>> = self.neurons.iter().map(|neuron| neuron.layer(width as f64)).collect();
        let mean = |layer: &[(f64, f64)], ln_value: &dyn Fn(f64) -> f64| {
            ln_sum(&Vec::from_iter(layer.iter().map(|&(ln_kernel, ln_weight)| ln_weight + ln_value(ln_kernel))))
        };
        // ln hⱼ at each node, for each order.
        let mut moments =
            ORDERS.map(|order| Vec::from_iter(layers.iter().map(|layer| mean(layer, &|ln_kernel| order * ln_kernel))));
        // ln of the j-th root of the j-th moment of T, which the tangent kernel carries from layer to layer.
        let first = self.low + STEP * self.start as f64;
        let (mut incoming, mut ln_variance, mut found) = ([first; 3], first, Vec::new());
        for depth in 1..=depths[depths.len() - 1] {
            let mut norms = [0, 1, 2].map(|at| moments[at][self.start] / ORDERS[at]);
            let (last_std, ln_kernel) = ((0.5 * ln_variance.clamp(-LARGEST_LN, LARGEST_LN)).exp(), norms[0]);
            if self.net.slope.is_some() {
                // Θ = K + K̇T as in the limit, with a lognormal factor on K̇. The terms rise and fall together.
                let (node, above) = self.place(ln_variance);
                let [ln_slope, spread] = self.neurons[node + usize::from(above > 0.5)].slope;
                let factor = |order: f64| ln_slope + 0.5 * (order - 1.0) * (spread / width as f64).ln_1p();
                norms = [0, 1, 2].map(|at| ln_add(norms[at], factor(ORDERS[at]) + incoming[at]));
                incoming = norms.map(|norm| self.next_variance(norm));
            }
            let log_variances =
                [2.0 * (norms[1] - norms[0]), norms[2] - norms[1]].map(|found| if found < 0.0 { 0.0 } else { found });
            found.extend(depths.contains(&depth).then_some(Heaviness { log_variances, last_std }));
            ln_variance = self.next_variance(ln_kernel);
            moments = moments.map(|shorter| {
                let after = |ln_kernel: f64| {
                    let (node, above) = self.place(self.next_variance(ln_kernel));
                    shorter[node] + above * (shorter[node + 1] - shorter[node])
                };
                layers.iter().map(|layer| mean(layer, &after)).collect()
            });
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::network::KernelKind;
    use crate::testing::assert_close;

    fn log_variances(name: &str, sigma: f64, kind: KernelKind, width: usize, depth: usize) -> [f64; 2] {
        let net = Architecture::new(&Activation::built_in(name), kind, sigma, 0.0).unwrap();
        Chain::new(&net, sigma).heaviness(width, &[depth])[0].log_variances
    }

    #[test]
    fn products_of_layers_have_their_known_variances() {
        // E R² = (1 + 5/N)^L for ReLU at any σ.
        for (sigma, width, depth) in [(2f64.sqrt(), 16, 100), (1.0, 1000, 300), (3.0, 4, 3)] {
            let expected = depth as f64 * (5.0 / width as f64).ln_1p();
            let found = log_variances("relu", sigma, KernelKind::Nngp, width, depth)[0];
            assert_close(found / expected, 1.0, 0.1, (width, depth));
        }
        // For x², ln R = 4 ln Y₁ + 2 ln Y₂ + ln Y₃, and Var Y = 96 / 9N.
        let expected = 21.0 * 96.0 / 9e5;
        log_variances("x^2", 1.0, KernelKind::Nngp, 100_000, 3)
            .iter()
            .for_each(|found| assert_close(found / expected, 1.0, 0.05, "x^2"));
    }

    #[test]
    fn saturation_bounds_the_kernel_but_not_its_gradients() {
        let [nngp, ntk] = [KernelKind::Nngp, KernelKind::Ntk].map(|kind| log_variances("tanh", 3.0, kind, 32, 100)[0]);
        assert!(nngp < 0.02 && ntk > 10.0, "{nngp} {ntk}");
    }
}
