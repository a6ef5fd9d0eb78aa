//! The models that are compared.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bad_input, quoted, require, suggestion};

/// Beyond this, a polynomial in f32 loses its digits to cancellation.
const MAX_ORDERS: usize = 12;

/// A feature map for [`Ridge`](crate::Ridge). It parses from its name, such as `noisy-poly-4`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Model {
    /// Random features with the activation itself.
    #[default]
    Rfm,
    /// The activation's constant and linear parts, and noise in place of the rest.
    NoisyLinear,
    /// The Hermite orders below this one, and noise in place of the rest.
    NoisyPoly(usize),
    /// The best linear activation.
    OracleLinear,
    /// The best cubic activation with noise.
    OracleCubic,
    /// [`Model::Rfm`] with the best λ.
    RfmTuned,
    /// Infinitely many features: [`Model::Rfm`] with their Gram matrix replaced by its mean, k times the kernel.
    Kernel,
    /// Features with a random bias and an unpenalised intercept. Each trial chooses λ and the bias's scale on its
    /// training rows.
    RfmBest,
}

const NAMES: [(&str, Model); 7] = [
    ("rfm", Model::Rfm),
    ("noisy-linear", Model::NoisyLinear),
    ("oracle-linear", Model::OracleLinear),
    ("oracle-cubic", Model::OracleCubic),
    ("kernel", Model::Kernel),
    ("rfm-tuned", Model::RfmTuned),
    ("rfm-best", Model::RfmBest),
];

impl Model {
    /// The Hermite orders that a surrogate keeps.
    pub(crate) fn orders(self) -> Option<usize> {
        match self {
            Self::NoisyLinear => Some(2),
            Self::NoisyPoly(orders) => Some(orders),
            _ => None,
        }
    }

    /// Oracles have an activation of their own.
    pub(crate) fn is_oracle(self) -> bool {
        matches!(self, Self::OracleLinear | Self::OracleCubic)
    }

    /// Whether its features are the activation's own.
    pub(crate) fn is_faithful(self) -> bool {
        matches!(self, Self::Rfm | Self::RfmTuned | Self::RfmBest | Self::Kernel)
    }

    pub(crate) fn is_tuned(self) -> bool {
        self.is_oracle() || matches!(self, Self::RfmTuned | Self::RfmBest)
    }

    pub(crate) fn check(self) -> Result<()> {
        require!(
            self.orders().is_none_or(|orders| (1..=MAX_ORDERS).contains(&orders)),
            "noisy-poly-L takes L from 1 to {MAX_ORDERS}"
        );
        Ok(())
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_lowercase();
        let polynomial = name.strip_prefix("noisy-poly-").and_then(|orders| orders.parse().ok()).map(Self::NoisyPoly);
        let model =
            NAMES.into_iter().find(|(known, _)| *known == name).map(|(_, model)| model).or(polynomial).ok_or_else(
                || {
                    let hint = suggestion(&name, NAMES.map(|(known, _)| known).into_iter().chain(["noisy-poly-4"]));
                    bad_input!("unknown model {}{hint}", quoted(text))
                },
            )?;
        model.check().map(|()| model)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.into_iter().find(|(_, model)| model == self) {
            Some((name, _)) => out.write_str(name),
            None => write!(out, "noisy-poly-{}", self.orders().unwrap_or(0)),
        }
    }
}

impl TryFrom<String> for Model {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Model> for String {
    fn from(model: Model) -> Self {
        model.to_string()
    }
}
