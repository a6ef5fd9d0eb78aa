//! What tables, figures and the answer call each model.

use super::Settings;
use super::limit::Predictions;
use crate::model::KernelKind;
use crate::report::summary::Printed;
use crate::results::{PredictResult, Predictor};

/// With what sets it apart from the other networks.
pub fn name(result: &PredictResult, [has_sigmas, has_biases]: [bool; 2]) -> String {
    match result.model {
        Predictor::Linear => "plain ridge".into(),
        Predictor::Finite => format!("width {}", result.width.printed()),
        Predictor::Limit => {
            let sigma = has_sigmas.then(|| format!("σ = {}", result.sigma.printed()));
            let bias = has_biases.then(|| format!("bias {}", result.bias.printed()));
            let network = result.network.clone().unwrap_or_default();
            let has = |name: &str| network.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| word == name);
            let depth = has("L").then(|| format!("L = {}", result.depth.printed()));
            let activation = has("act").then(|| format!("act = {}", result.activation.printed()));
            Vec::from_iter([Some(network.clone()), depth, activation, sigma, bias].into_iter().flatten()).join(", ")
        }
    }
}

pub fn network_in_words(settings: &Settings, limit: &Predictions) -> String {
    let kernel = if settings.options.kernel == KernelKind::Ntk { ", tangent kernel" } else { "" };
    format!("{}{kernel}", name(&limit.results[0], [true; 2]))
}
