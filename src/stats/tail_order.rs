//! The likeliest tail order of binned sizes. Above a threshold u, the family is
//!
//! P(X > t) / P(X > u) = exp(−c ((t/u)^α − 1) / α).
//!
//! α is the order, and α = 0 is a power law of index c. In x = ln(t/u) the hazard is c e^{αx}, so this is Gompertz's
//! law, whose log-likelihood is concave in α and ln c. It has the same α above any other threshold.

use std::array::from_fn;

use crate::math::special::{normal_quantile, normal_tail};

/// Fewer values above a threshold say nothing of an order.
pub const FEWEST_VALUES: f64 = 25.0;
/// A narrower cell is taken as this wide, in units of the mean x. Its chance is then the density times a constant.
const LEAST_WIDTH: f64 = 1e-6;

/// Values that lie from `low` to `high`, of those that were counted because they passed `start`.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub start: f64,
    pub low: f64,
    pub high: f64,
    pub count: f64,
}

impl Cell {
    /// The x of its start and of its low end, and its width in x.
    fn in_logs(&self, threshold: f64) -> [f64; 3] {
        [[self.start, threshold], [self.low, threshold], [self.high, self.low]].map(|[a, b]| ((a - b) / b).ln_1p())
    }
}

fn weighted_mean(cells: &[Cell], values: &[f64]) -> f64 {
    let total: f64 = cells.iter().map(|cell| cell.count).sum();
    cells.iter().zip(values).map(|(cell, value)| cell.count * value).sum::<f64>() / total
}

/// For each cell, the mean of ln(t/start) within it under the likeliest power law, and the mean of them all, which is
/// one over Hill's index.
pub fn log_excesses(cells: &[Cell]) -> (Vec<f64>, f64) {
    let logs = Vec::from_iter(cells.iter().map(|cell| cell.in_logs(cell.start)));
    let (mut each, mut mean) = (Vec::new(), f64::INFINITY);
    for _ in 0..4 {
        let inside = |width: f64| match width / mean {
            steep if steep > 0.01 => mean - width / steep.exp_m1(),
            steep => width * (0.5 - steep / 12.0),
        };
        each = logs.iter().map(|&[_, low, width]| low + inside(width)).collect();
        mean = weighted_mean(cells, &each);
    }
    (each, mean)
}

/// ∫ sᵏ e^{as} ds from 0 to x, for k = 0, 1, 2.
fn integrals(a: f64, x: f64) -> [f64; 3] {
    let z = a * x;
    if z.abs() < 0.01 {
        let series = |k: f64| 1.0 / k + z * (1.0 / (k + 1.0) + z * (0.5 / (k + 2.0) + z / (6.0 * (k + 3.0))));
        return [x * series(1.0), x * x * series(2.0), x * x * x * series(3.0)];
    }
    let growth = z.exp();
    let plain = (growth - 1.0) / a;
    let first = (x * growth - plain) / a;
    [plain, first, (x * x * growth - 2.0 * first) / a]
}

/// A log-likelihood with its derivatives in α and ln c.
#[derive(Clone, Copy, Default)]
pub struct Likelihood {
    value: f64,
    score: [f64; 2],
    /// Minus the second derivatives: in α twice, in each once, and in ln c twice.
    information: [f64; 3],
}

impl Likelihood {
    /// Of one value, which outlasts the hazard before its cell and then falls to the hazard D inside it:
    /// −before + ln(1 − e^{−D}).
    fn of_value([start, low, width]: [f64; 3], [order, ln_c]: [f64; 2]) -> Self {
        let (c, [to_start, to_low, across]) = (ln_c.exp(), [start, low, width].map(|x| integrals(order, x)));
        let before: [f64; 3] = from_fn(|k| c * (to_low[k] - to_start[k]));
        let inside = (ln_c + order * low).exp() * across[0];
        // ln D moves with α by the mean x in the cell, and bends by its variance.
        let offset = across[1] / across[0];
        let (place, spread) = (low + offset, across[2] / across[0] - offset * offset);
        let chance = -(-inside).exp_m1();
        let slope = inside * (1.0 - chance) / chance;
        let bend = slope * (1.0 - slope - inside);
        Self {
            value: chance.ln() - before[0],
            score: [slope * place - before[1], slope - before[0]],
            information: [
                before[2] - bend * place * place - slope * spread,
                before[1] - bend * place,
                before[0] - bend,
            ],
        }
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        self.value += times * other.value;
        self.score = from_fn(|k| self.score[k] + times * other.score[k]);
        self.information = from_fn(|k| self.information[k] + times * other.information[k]);
    }

    /// Newton's step for a score. It is NaN where there is no peak to step to.
    fn step_for(&self, [in_order, in_c]: [f64; 2]) -> [f64; 2] {
        let [first, mixed, second] = self.information;
        let determinant = Some(first * second - mixed * mixed).filter(|&it| it > 1e-12 * first * first && first > 0.0);
        [second * in_order - mixed * in_c, first * in_c - mixed * in_order]
            .map(|it| it / determinant.unwrap_or(f64::NAN))
    }
}

pub struct OrderFit {
    pub order: f64,
    /// c, which is the slope of −ln P on ln t at the threshold.
    pub hazard: f64,
    /// Of one value in each cell.
    pub each: Vec<Likelihood>,
    whole: Likelihood,
    /// The mean x, in whose units the search is made.
    unit: f64,
}

impl OrderFit {
    /// By Newton's method. `None` if the values are too few, or the likelihood has no peak.
    pub fn new(cells: &[Cell]) -> Option<Self> {
        let count: f64 = cells.iter().map(|cell| cell.count).sum();
        let threshold = cells.iter().map(|cell| cell.start).reduce(f64::min).filter(|_| count >= FEWEST_VALUES)?;
        let unit = log_excesses(cells).1;
        let scaled = |[start, low, width]: [f64; 3]| [start / unit, low / unit, (width / unit).max(LEAST_WIDTH)];
        let logs = Vec::from_iter(cells.iter().map(|cell| scaled(cell.in_logs(threshold))));
        let fit_at = |point: [f64; 2]| {
            let each = Vec::from_iter(logs.iter().map(|&logs| Likelihood::of_value(logs, point)));
            let mut whole = Likelihood::default();
            each.iter().zip(cells).for_each(|(one, cell)| whole.add(one, cell.count));
            (point, Self { order: point[0] / unit, hazard: point[1].exp() / unit, each, whole, unit })
        };
        let (mut point, mut fit) = fit_at([0.0; 2]);
        for _ in 0..100 {
            let (score, step) = (fit.whole.score, fit.whole.step_for(fit.whole.score));
            if score[0] * step[0] + score[1] * step[1] < 1e-11 * count {
                return Some(fit);
            }
            let mut tries = (0..30).map(|halvings| fit_at(from_fn(|k| point[k] + step[k] * 0.5f64.powi(halvings))));
            (point, fit) = tries.find(|(_, tried)| tried.whole.value > fit.whole.value)?;
        }
        None
    }

    /// What one more value in each cell would add to the order. Errors from these hold outside the family too.
    pub fn effects(&self) -> Vec<f64> {
        self.each.iter().map(|one| self.whole.step_for(one.score)[0] / self.unit).collect()
    }

    /// The order's, if the values of the cells that it was fitted to are independent.
    pub fn variance(&self, cells: &[Cell]) -> f64 {
        self.effects().iter().zip(cells).map(|(effect, cell)| cell.count * effect * effect).sum()
    }

    /// The order's standard error if the law is in the family too. It rests less on the largest values.
    pub fn model_se(&self) -> f64 {
        self.whole.step_for([1.0, 0.0])[0].sqrt() / self.unit
    }

    /// How far the order moves once some values are left out, by one Newton step.
    pub fn change_without(&self, parts: &[Likelihood]) -> f64 {
        let mut rest = self.whole;
        parts.iter().for_each(|part| rest.add(part, -1.0));
        rest.step_for(rest.score)[0] / self.unit
    }
}

/// The largest `share` of a normal law's sizes.
fn normal_cells(share: f64) -> Vec<Cell> {
    const CELLS: u32 = 80;
    let [start, end] = [share, 1e-7 * share].map(|share| normal_quantile(share / 2.0));
    let edge = |nth: u32| start * (end / start).powf(f64::from(nth) / f64::from(CELLS));
    let cell = |nth: u32| {
        let [low, high] = [edge(nth), edge(nth + 1)];
        Cell { start, low, high, count: 1e6 * (normal_tail(low) - normal_tail(high)) / share }
    };
    (0..CELLS).map(cell).collect()
}

/// The order that the largest `share` of a normal law's sizes shows. It nears 2 only far beyond any sample.
pub fn normal_order(share: f64) -> Option<f64> {
    OrderFit::new(&normal_cells(share)).map(|fit| fit.order)
}

/// Their Hill's index.
pub fn normal_index(share: f64) -> f64 {
    log_excesses(&normal_cells(share)).1.recip()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn wide_cells_of_a_law_in_the_family_give_its_order() {
        for order in [0.0, 0.5, 3.0] {
            let survival = |t: f64| (-3.0 * integrals(order, (t / 2.0).ln())[0]).exp();
            let cell = |nth: i32| {
                let [low, high] = [nth, nth + 1].map(|nth| 2.0 * 1.2f64.powi(nth));
                Cell { start: 2.0, low, high, count: 1e6 * (survival(low) - survival(high)) }
            };
            let cells = Vec::from_iter((0..60).map(cell).filter(|cell| cell.count > 1e-9));
            let fit = OrderFit::new(&cells).unwrap();
            assert_close(fit.order, order, 1e-4, "order");
            assert_close(fit.hazard, 3.0, 1e-4, "hazard");
        }
        assert_close(normal_order(0.05).unwrap(), 1.805, 1e-3, "a normal law");
    }
}
