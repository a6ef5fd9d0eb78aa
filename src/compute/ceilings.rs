//! How far a trial's pre-activations may stray above their size in the limit before f32 fails their activation.

use std::collections::HashMap;

use crate::error::{Result, require};
use crate::math::largest;
use crate::model::Activation;
use crate::model::scaling::Scaling;
use crate::theory::kernel::energy;

/// The ceilings that a layer may have, as ratios of a trial's variance to the limit's.
const CEILINGS: [f64; 9] = [1e16, 1e12, 1e8, 1e6, 1e4, 1e3, 100.0, 10.0, 1.0];
/// Features and slopes up to these multiples of their usual size can be multiplied and summed.
const LARGEST_FEATURE: f64 = 1e12;
const LARGEST_SLOPE: f64 = 1e6;

pub struct Ceilings {
    /// How many standard deviations a draw can reach.
    pub reach: f64,
    /// Scales within a factor of √2 share their check.
    known: HashMap<(String, i64), f64>,
}

impl Ceilings {
    pub fn new(reach: f64) -> Self {
        Self { reach, known: HashMap::new() }
    }

    pub fn of(&mut self, phi: &Activation, slope: Option<&Activation>, std: f64) -> Result<f64> {
        let scale = if phi.homogeneous().is_some() && std > 0.0 { 0 } else { (2.0 * std.log2()) as i64 };
        let key = (phi.formula().to_owned(), scale);
        let ceiling = self.known.get(&key).copied().map_or_else(|| ceiling_of(phi, slope, std, self.reach), Ok)?;
        self.known.insert(key, ceiling);
        Ok(ceiling)
    }
}

/// The largest ceiling under which f32 is accurate, or the reason that it is not even at the limit's variance.
fn ceiling_of(phi: &Activation, slope: Option<&Activation>, std: f64, reach: f64) -> Result<f64> {
    let std = if phi.homogeneous().is_some() && std > 0.0 { 1.0 } else { std };
    let check = |phi: &Activation, most: f64, reach: f64| {
        let size = Some(energy(phi, std).sqrt()).filter(|&size| size > 0.0).unwrap_or(1.0);
        Scaling { gain: std as f32, scale: size.recip() as f32, unit: size }.check(phi, std, reach)?;
        let extreme = largest([-reach, reach].map(|z| phi.eval(std * z).abs()));
        require!(extreme <= most * size, "activation '{phi}' grows too fast for f32 in a deep network");
        Ok(())
    };
    let check_both = |ceiling: f64| {
        check(phi, LARGEST_FEATURE, reach * ceiling.sqrt())?;
        slope.iter().try_for_each(|slope| check(slope, LARGEST_SLOPE, reach * ceiling.sqrt())).map(|()| ceiling)
    };
    CEILINGS.into_iter().find_map(|ceiling| check_both(ceiling).ok()).map_or_else(|| check_both(1.0), Ok)
}
