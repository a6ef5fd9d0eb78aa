//! A law held as point masses on an uneven grid.
//!
//! A mass that falls between two nodes is split so that its mean is kept. Only positive terms are
//! ever added, so relative accuracy holds however deep the tail.

/// Masses are stored times this, so that those far below 1e-308 survive.
const BOOST: f64 = 1e150;

#[derive(Clone)]
pub struct Lattice {
    pub nodes: Vec<f64>,
    masses: Vec<f64>,
}

impl Lattice {
    /// The law of weighted points, each given as a value and its boosted weight.
    pub fn from_points(nodes: Vec<f64>, points: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut lattice = Self { masses: vec![0.0; nodes.len()], nodes };
        for (value, mass) in points {
            let cell = lattice.cell_of(value);
            lattice.deposit(cell, mass, mass * (value - lattice.nodes[cell]));
        }
        let total: f64 = lattice.masses.iter().sum();
        lattice.masses.iter_mut().for_each(|mass| *mass *= BOOST / total);
        lattice
    }

    /// A weight for [`Self::from_points`], from its logarithm.
    pub fn weight(ln_weight: f64) -> f64 {
        (ln_weight + BOOST.ln()).exp()
    }

    fn cell_of(&self, value: f64) -> usize {
        self.nodes.partition_point(|&node| node <= value).clamp(1, self.nodes.len() - 1) - 1
    }

    /// Adds mass to a cell, given its first moment about the cell's left node.
    fn deposit(&mut self, cell: usize, mass: f64, moment: f64) {
        let right = (moment / (self.nodes[cell + 1] - self.nodes[cell])).max(0.0).min(mass);
        self.masses[cell] += mass - right;
        self.masses[cell + 1] += right;
    }

    /// Moves the mean to zero. A width of N would multiply any error in it by N.
    pub fn centred(mut self) -> Self {
        let mean: f64 = self.nodes.iter().zip(&self.masses).map(|(node, mass)| node * (mass / BOOST)).sum();
        self.nodes.iter_mut().for_each(|node| *node -= mean);
        self
    }

    /// The law of the sum with an independent `other`, less pairs rarer than exp(`ln_least`).
    pub fn convolve(&self, other: &Self, nodes: Vec<f64>, ln_least: f64) -> Self {
        let mut sum = Self { masses: vec![0.0; nodes.len()], nodes };
        let last_cell = sum.nodes.len() - 2;
        let twins = std::ptr::eq(self, other);
        for (i, (&x, &mass)) in self.nodes.iter().zip(&self.masses).enumerate() {
            let least = (ln_least + 2.0 * BOOST.ln() - mass.ln()).exp();
            let Some(first) = other.masses.iter().position(|&mass| mass >= least) else { continue };
            let mut end = other.masses.iter().rposition(|&mass| mass >= least).map_or(0, |j| j + 1);
            let mut share = mass / BOOST.sqrt();
            if twins {
                // Each unordered pair is visited once.
                let (cell, both) = (sum.cell_of(2.0 * x), mass * mass / BOOST);
                sum.deposit(cell, both, both * (2.0 * x - sum.nodes[cell]));
                (end, share) = (end.min(i), 2.0 * share);
            }
            let (mut j, mut cell) = (first, sum.cell_of(x + other.nodes[first]));
            while j < end {
                let left = sum.nodes[cell] - x;
                let right = if cell == last_cell { f64::INFINITY } else { sum.nodes[cell + 1] - x };
                let (mut mass, mut moment) = (0.0, 0.0);
                while j < end && other.nodes[j] < right {
                    mass += other.masses[j];
                    moment += other.masses[j] * (other.nodes[j] - left);
                    j += 1;
                }
                if mass > 0.0 {
                    sum.deposit(cell, mass / BOOST.sqrt() * share, moment / BOOST.sqrt() * share);
                }
                cell += 1;
            }
        }
        sum
    }

    /// For each node, ln of the mass at and below it, and of the mass at and above it.
    pub fn ln_tails(&self) -> [Vec<f64>; 2] {
        let running = |total: &mut f64, mass: &f64| {
            *total += mass;
            Some(total.ln() - BOOST.ln())
        };
        let mut above: Vec<f64> = self.masses.iter().rev().scan(0.0, running).collect();
        above.reverse();
        [self.masses.iter().scan(0.0, running).collect(), above]
    }
}

/// Both tails of a lattice as functions: a cell's midpoint splits its two nodes' masses.
pub struct Tails {
    midpoints: Vec<f64>,
    below: Vec<f64>,
    above: Vec<f64>,
}

impl Tails {
    pub fn new(lattice: &Lattice) -> Self {
        let [mut below, mut above] = lattice.ln_tails();
        below.pop();
        above.remove(0);
        Self { midpoints: lattice.nodes.windows(2).map(|ends| 0.5 * (ends[0] + ends[1])).collect(), below, above }
    }

    /// ln P(|S| ≥ s).
    pub fn ln_survival(&self, s: f64) -> f64 {
        crate::math::special::ln_add(self.interpolate(&self.above, s), self.interpolate(&self.below, -s))
    }

    fn interpolate(&self, ln_tail: &[f64], x: f64) -> f64 {
        let after = self.midpoints.partition_point(|&midpoint| midpoint <= x);
        if after == 0 || after == self.midpoints.len() || ln_tail[after - 1].min(ln_tail[after]) == f64::NEG_INFINITY {
            return f64::NEG_INFINITY;
        }
        let share = (x - self.midpoints[after - 1]) / (self.midpoints[after] - self.midpoints[after - 1]);
        ln_tail[after - 1] + share * (ln_tail[after] - ln_tail[after - 1])
    }
}
