//! What theory says of an activation: its Hermite coefficients, tail class and Orlicz norms.

use serde_json::{Value, json};

use super::require_activations;
use crate::backend::cpu;
use crate::error::{Result, require};
use crate::math::linspace;
use crate::model::activation::Activation;
use crate::model::growth::TailClass;
use crate::model::pair::Pair;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset};
use crate::report::{Column, Findings, Report, brief};
use crate::run::driver;
use crate::run::options::RunOptions;
use crate::theory::hermite::Series as HermiteSeries;
use crate::theory::kernel::{kernel, require_moments, single_moment};
use crate::theory::law::Law;
use crate::theory::orlicz;

const ORDERS: usize = 17;
const ORDERS_PRINTED: usize = 7;

/// The Hermite coefficients, tail class and Orlicz norms of activations of a standard normal.
///
/// ```
/// use widetail::{Profile, RunOptions};
///
/// let mut profile = Profile::default();
/// profile.activations = vec!["relu".parse()?];
/// let report = profile.run(&RunOptions::default())?;
/// assert!((report.results()[0].numbers("hermite")[1] - 0.5).abs() < 1e-12);
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// By default, ReLU.
    pub activations: Vec<Activation>,
    /// The correlation of the summand's two pre-activations; 0.5 by default.
    pub rho: f64,
}

impl Default for Profile {
    fn default() -> Self {
        Self { activations: super::built_ins(&["relu"]), rho: 0.5 }
    }
}

impl Profile {
    /// Computes and reports. Nothing is sampled.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        require_activations(&self.activations)?;
        require!(self.rho.abs() <= 1.0, "--rho must be from -1 to 1, not {}", self.rho);
        for phi in &self.activations {
            require_moments(phi, 1.0)?;
            require!(
                single_moment(phi, 1.0, 2).is_finite(),
                "activation '{phi}' has a second moment that is beyond f64, or cannot be integrated"
            );
        }
        let config = json!({"activations": self.activations, "rho": self.rho});
        driver::once("activation", config, options, |_, options| {
            let _phase = options.watch.begin("integrating the Orlicz norms", 0);
            Ok((self.findings(), cpu::info()))
        })
    }

    fn findings(&self) -> Findings {
        let columns = vec![
            Column::new("activation", "activation"),
            Column::new("degree", "growth_degree"),
            Column::new("tail", "tail_class"),
            Column::new("order", "tail_order"),
            Column::new("norm", "orlicz_norm"),
            Column::new("centred", "orlicz_norm_centred"),
            Column::new("summand's tail", "summand_tail_class"),
            Column::new("order", "summand_tail_order"),
            Column::new("norm", "summand_orlicz_norm"),
            Column::new("centred", "summand_orlicz_norm_centred"),
        ];
        let mut findings = Findings { keys: &["activation"], columns, ..Findings::default() };
        let series: Vec<HermiteSeries> =
            self.activations.iter().map(|phi| HermiteSeries::new(phi, 1.0, ORDERS)).collect();
        for (phi, series) in self.activations.iter().zip(&series) {
            let result = self.result(phi, series, &mut findings.warnings);
            let mu: Vec<String> = (0..ORDERS_PRINTED).map(|order| brief(series.mu(order))).collect();
            let noise = brief(series.residual(2).sqrt());
            findings.notes.extend(series.is_sound().then(|| {
                format!(
                    "{phi}: Hermite coefficients μ_0 onward {}, …; noise beyond the linear part {noise}",
                    mu.join(", ")
                )
            }));
            findings.results.push(result);
        }
        let footnote = "G is standard normal, and μ_{j} = E He_{j}(G) φ(G).".into();
        findings.figures.push(Figure { name: "activation".into(), panels: self.panels(&series), footnote });
        findings
    }

    fn result(&self, phi: &Activation, series: &HermiteSeries, warnings: &mut Vec<String>) -> Value {
        let (pair, growth) = (Pair::unit(self.rho), phi.growth());
        let (class, summand_class, centre) = (growth.tail_class(), pair.summand_class(phi), kernel(phi, pair));
        let mut norms = |what: &str, law: Option<Law<'_>>, class: TailClass, mean: f64| {
            // With a logarithm on top of the power, the norm of exactly this order is infinite.
            let alpha = class.orlicz_order().filter(|_| growth.logs <= 0.0 || class == TailClass::Bounded);
            let norms = [0.0, mean].map(|centre| orlicz::norm(law.as_ref()?, centre, alpha?));
            if norms.contains(&None) {
                warnings.push(format!(
                    "{phi}: the {what} has no Orlicz norm that can be given; its tail is {}",
                    class.name()
                ));
            }
            norms
        };
        let own = norms("activation", Law::of_activation(phi, 1.0), class, series.mu(0));
        let summand = norms("summand", Law::of_summand(phi, pair), summand_class, centre);
        let checked = |value: f64| series.is_sound().then_some(value);
        warnings
            .extend((!series.is_sound()).then(|| format!("{phi}: the quadrature of its Hermite coefficients failed")));
        warnings.extend(centre.is_nan().then(|| format!("{phi}: the quadrature of its kernel failed")));
        json!({
            "activation": phi,
            "hermite": (0..ORDERS).map(|order| checked(series.mu(order))).collect::<Vec<_>>(),
            "noise_levels": (0..=ORDERS).map(|orders| checked(series.residual(orders).sqrt())).collect::<Vec<_>>(),
            "noise_level": checked(series.residual(2).sqrt()),
            "growth_degree": if class == TailClass::Bounded { Some(0.0) } else { class.order().map(|_| growth.degree) },
            "tail_class": class.name(),
            "tail_order": class.order(),
            "orlicz_order": class.orlicz_order(),
            "orlicz_norm": own[0],
            "orlicz_norm_centred": own[1],
            "kernel": centre,
            "summand_tail_class": summand_class.name(),
            "summand_tail_order": summand_class.order(),
            "summand_orlicz_order": summand_class.orlicz_order(),
            "summand_orlicz_norm": summand[0],
            "summand_orlicz_norm_centred": summand[1],
        })
    }

    fn panels(&self, series: &[HermiteSeries]) -> Vec<Panel> {
        let mut shape = Panel::new("Activation", Axis::new("x", Scale::Linear), Axis::new("φ(x)", Scale::Linear));
        let share = Axis::new("share of E φ(G)^{2}, μ_{j}^{2} / j!", Scale::Log);
        let mut spectrum = Panel::new("Hermite spectrum", Axis::new("order j", Scale::Index), share);
        for (colour, (phi, series)) in self.activations.iter().zip(series).enumerate() {
            let curve = linspace(-3.0, 3.0, 241).map(|x| [x, phi.eval(x)]);
            shape.series.push(Series::line(Some(colour), Stroke::Solid, curve).labelled(typeset(phi.name())));
            let shares = (0..ORDERS).map(|order| [order as f64, series.coefficient(order).powi(2) / series.energy]);
            let shares = Series::line(Some(colour), Stroke::Dotted, shares.filter(|[_, share]| *share > 1e-20));
            spectrum.series.push(Series { markers: true, ..shares }.labelled(typeset(phi.name())));
        }
        vec![shape, spectrum]
    }
}
