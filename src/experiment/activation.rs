//! What theory says of an activation: its Hermite coefficients, tail class and Orlicz norms.

use serde_json::json;

use super::layer::{BIAS_RANGE, SIGMA_RANGE};
use super::require_activations;
use crate::backend::cpu;
use crate::command::perform;
use crate::error::{Error, Result, require};
use crate::math::linspace;
use crate::message::{Message, message};
use crate::model::growth::TailClass;
use crate::model::{Activation, Pair};
use crate::options::options;
use crate::report::plot::{Axis, Figure, Panel, Scale, Series, Stroke, typeset};
use crate::report::summary::Column;
use crate::report::{Findings, Report, brief, known};
use crate::results::ProfileResult;
use crate::run::{RunOptions, driver};
use crate::setting::ACTIVATION;
use crate::theory::hermite::Series as HermiteSeries;
use crate::theory::kernel::{kernel, require_moments, single_moment};
use crate::theory::law::Law;
use crate::theory::orlicz;
use crate::theory::phase::{Settled, critical_sigma, require_critical_sigma};
use crate::watch::Phase;

const ORDERS: usize = 17;
const ORDERS_PRINTED: usize = 7;

options! {
    /// The Hermite coefficients, tail class and Orlicz norms of activations of a standard normal.
    ///
    /// ```
    /// use widetail::{Profile, RunOptions};
    ///
    /// let mut profile = Profile::default();
    /// profile.activations = vec!["relu".parse()?];
    /// let report = profile.run(&RunOptions::default())?;
    /// assert!((report.profile_results().unwrap()[0].hermite[1].unwrap() - 0.5).abs() < 1e-12);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Profile {
        /// Names or expressions in x. By default relu.
        #[arg(short = 'a', value_name = "ACTIVATION")]
        pub activations as "activation": Vec<Activation> = super::built_ins(&["relu"]);
        /// The correlation of the summand's two pre-activations; 0.5 by default.
        pub rho: f64 = 0.5, in -1.0..=1.0;
        /// The weights' standard deviation in the deep network whose phase is found, or critical; 1 by default.
        pub sigma: f64 = 1.0, in SIGMA_RANGE;
        /// Take each activation's critical value in place of `sigma`.
        #[arg(skip)]
        pub critical: bool;
        /// The biases' standard deviation in that network; 0 by default.
        pub bias: f64, in BIAS_RANGE;
    }
}

fn columns() -> [Column<ProfileResult>; 10] {
    [
        Column::new("activation", |r: &ProfileResult| r.activation.clone()),
        Column::new("degree", |r: &ProfileResult| r.growth_degree),
        Column::new("tail", |r: &ProfileResult| r.tail_class),
        Column::new("order", |r: &ProfileResult| r.tail_order),
        Column::new("norm", |r: &ProfileResult| r.orlicz_norm),
        Column::new("centred", |r: &ProfileResult| r.orlicz_norm_centred),
        Column::new("summand's tail", |r: &ProfileResult| r.summand_tail_class),
        Column::new("order", |r: &ProfileResult| r.summand_tail_order),
        Column::new("norm", |r: &ProfileResult| r.summand_orlicz_norm),
        Column::new("centred", |r: &ProfileResult| r.summand_orlicz_norm_centred),
    ]
}

fn phase_note(result: &ProfileResult) -> Message {
    let ProfileResult { activation, sigma, bias, fixed_point, chi, phase, critical_sigma, .. } = result;
    let variance =
        fixed_point.map_or("has no fixed point".into(), |variance| format!("settles on {}", brief(variance)));
    let chi = chi.map_or(String::new(), |chi| format!(" (χ = {})", brief(chi)));
    let phase = phase.map_or(String::new(), |phase| format!(", and it is {phase}{chi}"));
    let critical = critical_sigma.map_or("no σ is critical".into(), |sigma| format!("the critical σ is {sigma:.6}"));
    let (sigma, bias) = (brief(*sigma), brief(*bias));
    message!("{activation}: with σ = {sigma} and bias {bias}, a deep network's variance {variance}{phase}; {critical}")
}

impl Profile {
    /// Computes and reports. Nothing is sampled.
    pub fn run(&self, options: &RunOptions) -> Result<Report> {
        perform(options, |_, options| {
            self.check().map_err(|error| error.about(ACTIVATION))?;
            let mut config = json!({"activations": self.activations, "rho": self.rho});
            if self.critical || (self.sigma, self.bias) != (1.0, 0.0) {
                config["sigma"] = if self.critical { json!("critical") } else { json!(self.sigma) };
                config["bias"] = json!(self.bias);
            }
            driver::once("activation", config, options, |_| {
                let phase = options.watch.begin("integrating the Orlicz norms", 0);
                let findings = self.findings(&phase);
                if phase.was_cut_short() { Err(Error::Interrupted) } else { Ok((findings, cpu::info())) }
            })
        })
    }

    fn check(&self) -> Result<()> {
        self.require_ranges()?;
        require_activations(&self.activations)?;
        for phi in &self.activations {
            require_moments(phi, 1.0)?;
            self.critical.then(|| require_critical_sigma(phi, self.bias)).transpose()?;
            require!(
                single_moment(phi, 1.0, 2).is_finite(),
                "activation '{phi}' has a second moment that is beyond f64, or cannot be integrated"
            );
        }
        Ok(())
    }

    fn findings(&self, phase: &Phase<'_>) -> Findings {
        let (mut results, mut notes, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let series: Vec<HermiteSeries> =
            self.activations.iter().map(|phi| HermiteSeries::new(phi, 1.0, ORDERS)).collect();
        for (phi, series) in self.activations.iter().zip(&series) {
            results.push(self.result(phi, series, phase, &mut warnings));
            let mu: Vec<String> = (0..ORDERS_PRINTED).map(|order| brief(series.mu(order))).collect();
            let noise = brief(series.residual(2).sqrt());
            notes.extend(series.is_sound().then(|| {
                message!(
                    "{phi}: its Hermite coefficients from μ_0 on are {}, …; its nonlinear part has a standard deviation of {noise}",
                    mu.join(", ")
                )
            }));
            notes.extend(results.last().map(phase_note));
        }
        let caption = "G is standard normal, and μ_{j} = E He_{j}(G) φ(G).".into();
        let figures = vec![Figure::new("activation", self.panels(&series), caption)];
        Findings { keys: &["activation"], notes, warnings, figures, ..Findings::new(results, &columns()) }
    }

    fn result(
        &self,
        phi: &Activation,
        series: &HermiteSeries,
        phase: &Phase<'_>,
        warnings: &mut Vec<Message>,
    ) -> ProfileResult {
        let (pair, growth) = (Pair::unit(self.rho), phi.growth());
        let (class, summand_class, centre) = (growth.tail_class(), pair.summand_class(phi), kernel(phi, pair));
        let mut norms = |what: &str, law: Option<Law<'_>>, class: TailClass, mean: f64| {
            // With a logarithm on top of the power, the norm of exactly this order is infinite.
            let alpha = class.orlicz_order().filter(|_| growth.logs <= 0.0 || class == TailClass::Bounded);
            let norms = [0.0, mean].map(|centre| orlicz::norm(law.as_ref()?, centre, alpha?, phase));
            if norms.contains(&None) {
                warnings.push(message!(
                    "{phi}: the {what} has no Orlicz norm that can be given; its tail is {}",
                    class.name()
                ));
            }
            norms
        };
        let own = norms("activation", Law::of_activation(phi, 1.0), class, series.mu(0));
        let summand = norms("summand", Law::of_summand(phi, pair), summand_class, centre);
        let checked = |value: f64| known(series.is_sound().then_some(value));
        warnings
            .extend((!series.is_sound()).then(|| message!("{phi}: the quadrature of its Hermite coefficients failed")));
        warnings.extend(centre.is_nan().then(|| message!("{phi}: the quadrature of its kernel failed")));
        let critical_sigma = critical_sigma(phi, self.bias).ok();
        let sigma = critical_sigma.filter(|_| self.critical).unwrap_or(self.sigma);
        let settled = Settled::new(phi, sigma, self.bias);
        ProfileResult {
            activation: phi.to_string(),
            hermite: (0..ORDERS).map(|order| checked(series.mu(order))).collect(),
            noise_levels: (0..=ORDERS).map(|orders| checked(series.residual(orders).sqrt())).collect(),
            noise_level: checked(series.residual(2).sqrt()),
            growth_degree: if class == TailClass::Bounded { Some(0.0) } else { class.order().map(|_| growth.degree) },
            tail_class: class.name(),
            tail_order: class.order(),
            orlicz_order: class.orlicz_order(),
            orlicz_norm: known(own[0]),
            orlicz_norm_centred: known(own[1]),
            kernel: known(centre),
            summand_tail_class: summand_class.name(),
            summand_tail_order: summand_class.order(),
            summand_orlicz_order: summand_class.orlicz_order(),
            summand_orlicz_norm: known(summand[0]),
            summand_orlicz_norm_centred: known(summand[1]),
            sigma,
            bias: self.bias,
            fixed_point: known(settled.variance),
            chi: known(settled.chi),
            phase: settled.phase(),
            critical_sigma,
        }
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
