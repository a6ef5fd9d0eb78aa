//! The search for the noise whose left-out predictions have the least mean squared error.

use super::targets::Guess;
use crate::error::Result;

/// Of log₁₀ ε. Below this range a kernel's own rounding shows, and above it nothing is learnt.
const LEAST: f64 = -10.0;
const MOST: f64 = 3.0;
const STEP: f64 = 0.5;
/// A gain below this share of the error is not worth a factorisation.
const NEGLIGIBLE: f64 = 1e-4;
const MAX_REFINEMENTS: usize = 14;

/// Each fold's predictions from the others, at one noise.
#[derive(Clone)]
pub struct LeftOut {
    pub noise: f64,
    pub guess: Guess,
    pub error: f64,
}

/// Tries the whole range, or only around a noise that is `near` the best, and then refines the best that it has.
/// `None` if `left_out` gives nothing at any noise.
pub fn best_noise(
    near: Option<f64>,
    mut left_out: impl FnMut(f64) -> Result<Option<LeftOut>>,
) -> Result<Option<LeftOut>> {
    let (mut tried, mut best) = (Vec::new(), None::<(f64, LeftOut)>);
    // From the largest, which wins a tie and is the best conditioned.
    let mut waiting = match near {
        Some(noise) => vec![noise.log10()],
        None => (0..).map(|nth| LEAST + STEP * f64::from(nth)).take_while(|&log| log <= MOST).collect(),
    };
    for _ in 0..waiting.len() + MAX_REFINEMENTS {
        let Some(log) = waiting.pop().or_else(|| next(&tried, best.as_ref().map(|&(log, _)| log))) else { break };
        let found = left_out(10f64.powf(log))?;
        let point = [log, found.as_ref().map_or(f64::INFINITY, |found| found.error)];
        tried.insert(tried.partition_point(|other| other[0] < log), point);
        if point[1] < best.as_ref().map_or(f64::INFINITY, |(_, best)| best.error * (1.0 - 1e-7)) {
            best = found.map(|found| (log, found));
        }
    }
    Ok(best.map(|(_, found)| found))
}

/// Outwards while the error falls, and then to the foot of the parabola through the best point and its neighbours.
fn next(tried: &[[f64; 2]], best: Option<f64>) -> Option<f64> {
    let Some(best) = best else { return Some(tried.last()?[0] + 2.0).filter(|&log| log <= MOST) };
    let at = tried.iter().position(|point| point[0] == best)?;
    let [x, y] = tried[at];
    let outwards = |[inner, error]: [f64; 2]| {
        let further = (x + 1.5 * (x - inner)).clamp(LEAST, MOST);
        (error - y > NEGLIGIBLE * y && further != x).then_some(further)
    };
    match (at.checked_sub(1).map(|before| tried[before]), tried.get(at + 1).copied()) {
        (None, None) => Some(if x - STEP >= LEAST { x - STEP } else { x + STEP }),
        (None, Some(inner)) | (Some(inner), None) => outwards(inner),
        (Some([left, at_left]), Some([right, at_right])) => {
            let [falling, rising] = [(y - at_left) / (x - left), (at_right - y) / (right - x)];
            let curvature = (rising - falling) / (right - left);
            let slope = falling + curvature * (x - left);
            let gain = slope * slope / (4.0 * curvature);
            (gain > 0.1 * NEGLIGIBLE * y).then_some((x - slope / (2.0 * curvature)).clamp(left, right))
        }
    }
}
