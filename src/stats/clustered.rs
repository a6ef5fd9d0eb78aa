//! A survival curve of values that come in clusters, such as the neurons of one network. Every error comes from how the
//! counts vary between the clusters, which are independent of each other.

use serde::{Deserialize, Serialize};

use super::interval::{binomial, student_95};
use super::survival::{Stratum, fit_slope};
use super::{slope_weights, tally_fields};

/// Sums over the clusters, up to the last edge that any has reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clustered {
    #[serde(rename = "networks")]
    pub clusters: u64,
    pub values: u64,
    /// The values at or above each edge.
    pub counts: Vec<f64>,
    /// Of the counts at each edge with those at the edges up to it, row by row.
    products: Vec<f64>,
}

tally_fields!(Clustered: clusters, values, counts, products);

fn place(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

impl Clustered {
    /// Adds a cluster of this many values, with its counts at or above each edge. All clusters have one size.
    pub fn add(&mut self, values: u64, counts: &[f64]) {
        self.add_whole(values, &counts[..counts.partition_point(|&count| count > 0.0)]);
    }

    fn add_whole(&mut self, values: u64, counts: &[f64]) {
        let edges = self.counts.len().max(counts.len());
        self.counts.resize(edges, 0.0);
        self.products.resize(place(edges, 0), 0.0);
        for (edge, count) in counts.iter().enumerate() {
            self.counts[edge] += count;
            let row = self.products[place(edge, 0)..].iter_mut();
            row.zip(&counts[..=edge]).for_each(|(sum, other)| *sum += count * other);
        }
        self.clusters += 1;
        self.values += values;
    }

    /// From clusters of any sizes, each with its number of values and its counts at the same edges. A cluster is taken as
    /// one of the mean size that has the same excess over its expected counts, as in the variance of a ratio estimator.
    pub fn of_unequal(clusters: &[(u64, Vec<u64>)]) -> Self {
        let values: u64 = clusters.iter().map(|(values, _)| values).sum();
        let total = |edge: usize| clusters.iter().map(|(_, counts)| counts[edge]).sum::<u64>() as f64;
        let totals = Vec::from_iter((0..clusters.first().map_or(0, |(_, counts)| counts.len())).map(total));
        let mut all = Self::default();
        for (own, counts) in clusters {
            let lacking = (clusters.len() as f64).recip() - *own as f64 / values as f64;
            let evened = counts.iter().zip(&totals).map(|(&count, total)| count as f64 + lacking * total);
            all.add_whole(*own, &Vec::from_iter(evened));
        }
        Self { counts: totals, ..all }
    }

    pub fn ln_p(&self, edge: usize) -> f64 {
        (self.counts[edge] / self.values as f64).ln()
    }

    /// The share of its own cluster that lies in one bin with a value of that bin, on average.
    pub fn crowding(&self, edge: usize) -> f64 {
        let [count, product] =
            [&self.counts, &self.products].map(|sums| |at: usize| sums.get(at).copied().unwrap_or(0.0));
        let squares =
            product(place(edge, edge)) - 2.0 * product(place(edge + 1, edge)) + product(place(edge + 1, edge + 1));
        (squares / (count(edge) - count(edge + 1)) - 1.0) * self.clusters as f64 / self.values as f64
    }

    /// Of the estimates of ln P at two edges, to first order.
    pub fn covariance(&self, first: usize, second: usize) -> f64 {
        let (product, clusters) = (self.products[place(first.max(second), first.min(second))], self.clusters as f64);
        (clusters * product / (self.counts[first] * self.counts[second]) - 1.0) / (clusters - 1.0)
    }

    /// The standard error of an estimate that moves by these multiples of the errors of ln P at these edges.
    pub fn se_of(&self, effects: &[(usize, f64)]) -> Option<f64> {
        let terms = effects.iter().flat_map(|&(i, a)| effects.iter().map(move |&(j, b)| a * b * self.covariance(i, j)));
        Some(terms.sum::<f64>().abs().sqrt()).filter(|se| se.is_finite())
    }

    /// The 95% interval of ln P. A few clusters can agree by chance, so here and in [`slope`](Self::slope) the error is never
    /// less than that of independent values.
    pub fn ln_interval(&self, edge: usize) -> [f64; 2] {
        let (ln_p, margin) =
            (self.ln_p(edge), student_95(self.clusters as f64) * self.covariance(edge, edge).abs().sqrt());
        let [low, high] = binomial(self.counts[edge] as u64, self.values).map(f64::ln);
        if self.clusters > 1 { [low.min(ln_p - margin), high.max(ln_p + margin)] } else { [f64::NAN; 2] }
    }

    /// The slope of ln(−ln P) on ln t over rising `(edge, t)`, and its standard error. The slope is Σ wᵢ ln(−ln Pᵢ), and so
    /// moves by wᵢ / ln Pᵢ times the error of each ln Pᵢ.
    pub fn slope(&self, thresholds: &[(usize, f64)]) -> Option<(f64, Option<f64>)> {
        let weights = slope_weights(thresholds.iter().map(|(_, t)| t.ln()))?;
        let effects = thresholds.iter().zip(weights).map(|(&(edge, _), weight)| (edge, weight / self.ln_p(edge)));
        let hits = self.counts.iter().map(|&count| count as u64).collect();
        let (slope, least_se) = fit_slope(&[Stratum { ln_weight: 0.0, samples: self.values, hits }], thresholds)?;
        Some((slope, self.se_of(&Vec::from_iter(effects)).map(|se| se.max(least_se))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn unequal_clusters_have_the_variance_of_a_ratio() {
        let clusters = [(100, vec![30, 4]), (300, vec![60, 0]), (50, vec![20, 9]), (150, vec![10, 1])];
        let all = Clustered::of_unequal(&clusters);
        let excess = |edge: usize| {
            clusters
                .each_ref()
                .map(|(values, counts)| counts[edge] as f64 / [120.0, 14.0][edge] - *values as f64 / 600.0)
        };
        for (i, j) in [(0, 0), (0, 1), (1, 1)] {
            let expected = 4.0 / 3.0 * excess(i).iter().zip(excess(j)).map(|(a, b)| a * b).sum::<f64>();
            assert_close(all.covariance(i, j), expected, 1e-12, (i, j));
        }
        assert_close(all.ln_p(0), 0.2f64.ln(), 1e-15, "the share of all values");
    }
}
