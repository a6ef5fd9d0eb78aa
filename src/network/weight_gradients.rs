//! What a backward pass makes of the gradient in each dense layer's weights, which is GXᵀ for inputs X and gradients G.

use super::reading::Reading;
use super::state::{State, Trial};
use crate::compute::ops::constants::Constant;
use crate::compute::ops::interface::Matrix;
use crate::compute::pivoted::MAX_POINTS;
use crate::error::Result;

/// What a dense layer's inputs and its bias are multiplied by, at each point.
#[derive(Clone, Copy)]
pub struct Shares {
    pub of_inputs: Constant,
    pub of_bias: Option<Constant>,
}

/// One dense layer, as the backward pass meets it.
pub struct AtDense<'a> {
    pub input: &'a State,
    pub gradient: &'a State,
    /// For weights that are standard normal.
    pub shares: Shares,
    /// The inputs' share for weights at their own scale, as a row and a factor.
    pub unscaled: (Constant, f64),
    /// Whether its inputs are few, so that it draws every weight.
    pub draws_all: bool,
}

pub trait WeightGradients {
    fn add(&mut self, layer: AtDense<'_>, trial: &Trial<'_>) -> Result<()>;
}

impl AtDense<'_> {
    /// XᵀX, with the bias as one more input.
    fn input_products(&self, trial: &Trial<'_>) -> Result<Matrix> {
        let squared = |row: Constant| {
            let row = trial.ops.constant(row);
            trial.ops.inner(&row, &row, 1.0, None)
        };
        let of_bias = self.shares.of_bias.map(squared).transpose()?;
        trial.ops.multiply(self.input.covariance(trial)?, &squared(self.shares.of_inputs)?, of_bias.as_ref())
    }
}

/// For layers whose weights are of no interest.
pub struct Ignored;

impl WeightGradients for Ignored {
    fn add(&mut self, _: AtDense<'_>, _: &Trial<'_>) -> Result<()> {
        Ok(())
    }
}

/// The tangent kernel so far. Where columns do not meet, one pass serves them all, and a layer adds GᵀG ⊙ XᵀX.
pub struct Tangent(pub Matrix);

impl WeightGradients for Tangent {
    fn add(&mut self, layer: AtDense<'_>, trial: &Trial<'_>) -> Result<()> {
        self.0 = trial.ops.multiply(layer.gradient.covariance(trial)?, &layer.input_products(trial)?, Some(&self.0))?;
        Ok(())
    }
}

/// The pass from one column's output, where columns do meet. It keeps each layer's G and G XᵀX.
#[derive(Default)]
pub struct OfOneOutput(Vec<[State; 2]>);

impl WeightGradients for OfOneOutput {
    fn add(&mut self, layer: AtDense<'_>, trial: &Trial<'_>) -> Result<()> {
        let gradient = layer.gradient.kept(trial)?;
        let weighted = gradient.times(layer.input_products(trial)?, 1.0, None).kept(trial)?;
        self.0.push([gradient, weighted]);
        Ok(())
    }
}

impl OfOneOutput {
    /// Its row of the tangent kernel. With another pass's G′, an entry is the sum over layers of tr(G′ᵀ G XᵀX).
    pub fn products_with(&self, passes: &[Self], trial: &Trial<'_>) -> Result<Matrix> {
        let (ops, mut by_column) = (trial.ops, Vec::new());
        for other in passes {
            let mut sum = None;
            for ([_, weighted], [gradient, _]) in self.0.iter().zip(&other.0) {
                let [mean] = trial.column_products([[weighted, gradient]])?;
                sum = Some(ops.column_sums(&mean, None, 1.0, sum.as_ref())?);
            }
            by_column.extend(sum);
        }
        let terms = ops.join(&Vec::from_iter(by_column.iter().map(|row| (row, 0..1))))?;
        ops.product(&ops.constant(trial.ones), &ops.transposed(&terms), 1.0, None)
    }
}

/// Notes each layer's |GXᵀ|², with no biases, as the reading that this makes of its unit.
pub struct SquaredNorms<'a>(pub &'a dyn Fn(f64) -> Reading);

impl WeightGradients for SquaredNorms<'_> {
    fn add(&mut self, layer: AtDense<'_>, trial: &Trial<'_>) -> Result<()> {
        let (ops, (shares, unit)) = (trial.ops, layer.unscaled);
        let shares = ops.constant(shares);
        // The multiply-adds of GXᵀ itself, and of the two Gram matrices, over the columns. Each entry of those costs more besides.
        const FOR_AN_ENTRY: f64 = 1000.0;
        let [inputs, outputs, columns] =
            [layer.input.width, layer.gradient.width, shares.columns].map(|size| size as f64);
        let is_direct =
            inputs * outputs <= columns * (0.5 * (inputs + outputs) + FOR_AN_ENTRY) || shares.columns > MAX_POINTS;
        let terms = if layer.draws_all && is_direct {
            let inputs = ops.multiply(&layer.input.values(trial)?, &shares, None)?;
            let in_weights = layer.gradient.times(ops.transposed(&inputs), 1.0, None);
            let [squares] = trial.column_products([[&in_weights, &in_weights]])?;
            squares
        } else {
            let products = ops.multiply(layer.gradient.covariance(trial)?, layer.input.covariance(trial)?, None)?;
            ops.scaled_product([&shares, &products], layer.input.width as f64, Some(&shares), None)?
        };
        trial.note(self.0(unit), terms);
        Ok(())
    }
}
