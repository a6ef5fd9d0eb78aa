//! Gradient descent on an infinitely wide network whose tangent kernel Θ stays as it began.
//!
//! The residuals r = f − y are then linear in their start, r = A r₀, where A is a polynomial in Θ. With outputs that start
//! as Gaussians of covariance K/γ², the mean loss on P points is (‖Ay‖² + tr(AKAᵀ)/γ²)/2P. See Lee et al., *Wide Neural
//! Networks of Any Depth Evolve as Linear Models Under Gradient Descent* (2019).

use faer::MatRef;

use crate::error::Result;
use crate::math::linalg::{eigen, product};

/// One eigenvector of Θ.
struct Mode {
    /// Its eigenvalue, over P.
    curvature: f64,
    /// The mean squares along it, over the outputs, of the labels and of γ times the first outputs.
    of_labels: f64,
    of_outputs: f64,
}

pub struct LazyLimit {
    /// By rising curvature.
    modes: Vec<Mode>,
    outputs: usize,
}

impl LazyLimit {
    /// `labels` has a row for each output.
    pub fn new(tangent: MatRef<'_, f64>, kernel: MatRef<'_, f64>, labels: MatRef<'_, f64>) -> Result<Self> {
        let ((values, vectors), (outputs, points)) = (eigen(tangent)?, labels.shape());
        let [along_labels, along_kernel] = [labels, kernel].map(|rows| product(rows, vectors.as_ref()));
        let mode = |nth: usize| Mode {
            curvature: values[nth].max(0.0) / points as f64,
            of_labels: along_labels.col(nth).squared_norm_l2() / outputs as f64,
            of_outputs: (vectors.col(nth).transpose() * along_kernel.col(nth)).max(0.0),
        };
        Ok(Self { modes: (0..points).map(mode).collect(), outputs })
    }

    /// λ: the top eigenvalue of Θ, over P.
    pub fn curvature(&self) -> f64 {
        self.modes.last().map_or(0.0, |mode| mode.curvature)
    }

    /// The mean loss after 0, 1, 2 and more steps.
    pub fn losses(&self, gamma: f64, rate: f64, momentum: f64) -> impl Iterator<Item = f64> {
        // For each mode, A's eigenvalue and its velocity.
        let mut states = vec![(1.0, 0.0); self.modes.len()];
        std::iter::repeat_with(move || {
            let mut sum = 0.0;
            for (mode, (share, velocity)) in self.modes.iter().zip(&mut states) {
                sum += *share * *share * (mode.of_labels + mode.of_outputs / gamma / gamma);
                *velocity = momentum * *velocity + mode.curvature / self.outputs as f64 * *share;
                *share -= rate * *velocity;
            }
            0.5 * sum / self.modes.len() as f64
        })
    }
}
