//! How far a sound device may differ from the CPU in a mean of an activation's values.

use super::probe;
use crate::math::{geomspace, largest, linspace};
use crate::model::expr::Expr;

/// Sums in another order, and fused or unfused multiplies, stay well inside this share.
pub const LEAST_MARGIN: f64 = 1e-4;
/// The share by which a pre-activation can differ between devices.
const NUDGE: f64 = 1e-6;

/// φ(`gain`·z) on typical normals z.
pub struct Profile {
    pub rms: f64,
    /// The largest size that a few thousand draws can meet.
    pub peak: f64,
    /// The share of the mean square that is variance.
    pub varying: f64,
}

/// Points between ±`reach`, which miss the round numbers that activations jump at.
fn grid(reach: f64) -> impl Iterator<Item = f64> + Clone {
    linspace(-0.9871 * reach, 0.9937 * reach, 256)
}

impl Profile {
    pub fn new(expr: &Expr, gain: f32) -> Self {
        let value = |z: f64| expr.eval(f64::from(gain) * z);
        let weighted = || grid(3.0).map(|z| ((-0.5 * z * z).exp(), value(z)));
        let moment = |power: i32| weighted().map(|(weight, value)| weight * value.powi(power)).sum::<f64>();
        let (mean, square) = (moment(1) / moment(0), moment(2) / moment(0));
        // At a large gain, the slope of a saturating activation is a spike at zero.
        let near_zero = geomspace(1e-9, 0.01, 32).flat_map(|z| [z, -z]);
        let peak = largest(grid(4.5).chain(near_zero).map(|z| value(z).abs()));
        Self { rms: square.sqrt(), peak, varying: 1.0 - mean * mean / square }
    }

    /// The factor that gives it a root mean square of ½, or less if its peak would then pass half of `most_peak`.
    pub fn scale(&self, most_peak: f64) -> f32 {
        let size = self.rms.max(self.peak / most_peak);
        if size > 0.0 { (0.5 / size).min(1e37) as f32 } else { 1.0 }
    }
}

/// As a share of the size of `scale`·φ(`gain`·z), for |z| up to `reach`. It is [`LEAST_MARGIN`] for the usual
/// activations, and more for one that cancels or oscillates.
pub fn margin(expr: &Expr, [gain, scale]: [f32; 2], reach: f64) -> f64 {
    let points: Vec<f32> = grid(reach).map(|z| gain * z as f32).collect();
    let error = |(&x, found): (&f32, f32)| {
        let nudged = expr.eval(f64::from(x) * (1.0 + NUDGE));
        (f64::from(found) - nudged).abs() / (nudged.abs() + f64::from(scale).recip())
    };
    let errors = points.iter().zip(probe::evaluate_on_cpu(expr, &points)).map(error);
    LEAST_MARGIN + 8.0 * errors.filter(|error| error.is_finite()).sum::<f64>() / points.len() as f64
}

/// Whether f32 gives φ on normals to within its last few digits, at this size of its values.
pub fn is_exact_in_f32(expr: &Expr, size: f64) -> bool {
    const REACH: f64 = 7.0;
    const TOLERANCE: f64 = 2e-6;
    let points: Vec<f32> = grid(REACH).map(|z| z as f32).collect();
    let is_close = |(&x, found): (&f32, f32)| {
        let exact = expr.eval(x.into());
        (f64::from(found) - exact).abs() <= TOLERANCE * (exact.abs() + size)
    };
    (1e-15..=1e15).contains(&size) && points.iter().zip(probe::evaluate_on_cpu(expr, &points)).all(is_close)
}
