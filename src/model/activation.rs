//! An activation function: parsed once, checked, and ready in every form.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::expr::{Expr, Homogeneous};
use super::growth::{Certainty, Growth};
use super::{domain, parse};
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::math::geomspace;

const LONGEST_LABEL: usize = 40;
const MAX_DERIVATIVE_NODES: usize = 4000;

/// An activation function: a built-in name, or an expression in `x`. `NAME=EXPRESSION` gives it a label,
/// which it then goes by in results and figures.
///
/// ```
/// use widetail::Activation;
///
/// let mish: Activation = "x*tanh(softplus(x))".parse()?;
/// assert_eq!(mish.eval(0.0), 0.0);
/// assert_eq!("Softsign = x/(1+abs(x))".parse::<Activation>()?.to_string(), "Softsign");
/// assert!("log(x)".parse::<Activation>().is_err());
/// # Ok::<(), widetail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Activation {
    label: Option<String>,
    formula: String,
    expr: Expr,
    kinks: Vec<f64>,
}

impl Activation {
    /// The value at `x`, in f64.
    pub fn eval(&self, x: f64) -> f64 {
        self.expr.eval(x)
    }

    /// One of the library's own activations.
    pub(crate) fn built_in(name: &str) -> Self {
        name.parse().expect("the library's own activations parse")
    }

    /// φ², whose kernel is the summand's second moment.
    pub(crate) fn squared(&self) -> Self {
        let expr = Expr::power(self.expr.clone(), 2);
        Self { label: None, formula: format!("({self})^2"), expr, kinks: self.kinks.clone() }
    }

    /// φ′, which a tangent kernel needs, or the reason that there is none.
    pub(crate) fn slope(&self) -> Result<Self> {
        let refusal = |cause: String| bad_input!("activation '{self}' has no tangent kernel: {cause}");
        if let Some(x) = self.jump() {
            return Err(refusal(format!("it jumps at x = {x:.4}, where its derivative is infinite")));
        }
        let expr = self.expr.derivative();
        if expr.nodes().len() > MAX_DERIVATIVE_NODES {
            return Err(refusal(format!("its derivative has more than {MAX_DERIVATIVE_NODES} operations")));
        }
        match domain::fault(&expr) {
            Some(fault) => Err(refusal(format!("its derivative {fault}"))),
            None => Ok(Self { label: None, formula: format!("{self}′"), kinks: domain::kinks(&expr), expr }),
        }
    }

    /// Where it jumps, if it does.
    pub(crate) fn jump(&self) -> Option<f64> {
        domain::jump(&self.expr, &self.kinks)
    }

    /// 1 if it is even, and −1 if it is odd.
    pub(crate) fn parity(&self) -> Option<f64> {
        let holds = |sign: f64| geomspace(1e-6, 1e3, 100).all(|x| self.eval(-x) == sign * self.eval(x));
        [1.0, -1.0].into_iter().find(|&sign| holds(sign))
    }

    /// Its label, or else its formula.
    pub(crate) fn name(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.formula)
    }

    pub(crate) fn formula(&self) -> &str {
        &self.formula
    }

    pub(crate) fn expr(&self) -> &Expr {
        &self.expr
    }

    pub(crate) fn homogeneous(&self) -> Option<Homogeneous> {
        self.expr.homogeneous()
    }

    /// Growth towards plus and minus infinity.
    pub(crate) fn growths(&self) -> [Growth; 2] {
        [1.0, -1.0].map(|direction| Growth::of(&self.expr, direction))
    }

    /// Growth on the side where it is faster.
    pub(crate) fn growth(&self) -> Growth {
        let [right, left] = self.growths();
        right.larger(left)
    }

    /// Where a quadrature over `low..high` should put panel edges: at the kinks and, for a `wide`
    /// Gaussian, at widening steps from zero, which resolve a bend of unit size inside it.
    pub(crate) fn landmarks(&self, low: f64, high: f64, wide: bool) -> impl Iterator<Item = f64> {
        const STEPS: [f64; 11] = [0.0, 1.0, -1.0, 2.5, -2.5, 6.0, -6.0, 15.0, -15.0, 40.0, -40.0];
        let steps = &STEPS[..if wide && self.homogeneous().is_none() { STEPS.len() } else { 0 }];
        self.kinks.iter().chain(steps).copied().filter(move |&x| low < x && x < high)
    }

    pub(crate) fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    /// Refuses an activation whose square has no mean under a Gaussian of this variance.
    pub(crate) fn require_second_moment(&self, variance: f64) -> Result<()> {
        let Growth { rate, reach, certainty, .. } = self.growth();
        let explodes = rate > 0.0 && (reach > 2.0 || (reach == 2.0 && 4.0 * rate * variance >= 1.0));
        require!(
            !explodes || certainty > Certainty::Envelope,
            "activation '{self}' has no finite second moment: its square grows faster than the Gaussian density falls"
        );
        Ok(())
    }
}

impl FromStr for Activation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (label, formula) = text.split_once('=').map_or((None, text), |(label, formula)| (Some(label), formula));
        let skipped = text.chars().count() - formula.chars().count();
        let (label, expr) = (label.map(checked_label).transpose()?, parse::parse(text, skipped)?);
        let formula = formula.to_ascii_lowercase().replace(' ', "");
        if let Some(fault) = domain::fault(&expr) {
            return Err(bad_input!("activation '{formula}' {fault}"));
        }
        let activation = Self { label, formula, kinks: domain::kinks(&expr), expr };
        activation.require_second_moment(0.0)?;
        Ok(activation)
    }
}

/// A label goes into figures as it is, so it holds none of their markup.
pub fn checked_label(text: &str) -> Result<String> {
    let label = text.trim_matches(' ');
    require!(
        (1..=LONGEST_LABEL).contains(&label.chars().count())
            && label.chars().all(|letter| letter.is_alphanumeric() || " _-+.,()".contains(letter)),
        "the name {} before the = must be 1 to {LONGEST_LABEL} letters, digits, spaces or _-+.,()",
        quoted(text)
    );
    Ok(label.into())
}

impl fmt::Display for Activation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl TryFrom<String> for Activation {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Activation> for String {
    fn from(activation: Activation) -> Self {
        match activation.label {
            Some(label) => format!("{label}={}", activation.formula),
            None => activation.formula,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::growth::TailClass::{self, Bounded, Heavier, Unknown, Weibull};
    use crate::testing::property_config;

    fn refusal(text: &str) -> String {
        text.parse::<Activation>().unwrap_err().to_string()
    }

    #[test]
    fn operators_bind_as_in_mathematics() {
        for (text, x, value) in [
            ("-x^2", 3.0, -9.0),
            ("2^3^2*x", 1.0, 512.0),
            ("x^3", -1.5, -3.375),
            ("1-x-1", 2.0, -2.0),
            ("8/2/2*x", 1.0, 2.0),
            ("x**2 + 1e-1", 2.0, 4.1),
            ("(1+x^2)^-1", 1.0, 0.5),
            ("ReLU", -1.0, 0.0),
            ("leaky_relu(0.2)", -5.0, -1.0),
            ("leaky_relu(2*x, 3)", -1.0, -6.0),
            ("leaky_relu", -100.0, -1.0),
            ("hardtanh", -3.0, -1.0),
            ("relu6(2*x)", 4.0, 6.0),
            ("sign(x)+step(x)", 0.0, 0.0),
            ("sign(x)+2*step(x+3)", -2.0, 1.0),
            ("elu", -800.0, -1.0),
            ("atan", 1.0, std::f64::consts::FRAC_PI_4),
            ("My cube = x^3", 2.0, 8.0),
        ] {
            assert_eq!(Activation::built_in(text).eval(x), value, "{text}");
        }
    }

    #[test]
    fn refusals_name_the_cause_and_the_column() {
        for (text, cause) in [
            ("x + * 2", "column 5"),
            ("2x", "column 2: expected an operator"),
            ("tanh(x", "column 7: expected )"),
            ("rleu", "did you mean 'relu'"),
            ("x;}fn main(){", "column 2"),
            ("x^17", "up to 16"),
            ("é=x+*2", "column 5"),
            ("=x", "before the = must be 1 to 40 letters"),
            ("a^{b}=x", "before the = must be 1 to 40 letters"),
            ("", "column 1"),
            ("log(x)", "NaN on part of the line"),
            ("x^0.5", "NaN on part of the line"),
            ("sqrt(100-x)", "NaN on part of the line"),
            ("1/x", "divides by zero"),
            ("1/(x-0.3)^2", "x = 0.3000"),
            ("exp(x^4)", "no finite second moment"),
            ("exp(exp(x))", "no finite second moment"),
            ("x*1e99", "beyond f32"),
            (&"(".repeat(40), "nested"),
            (&"x+".repeat(300), "longer than"),
            (&format!("{}x{}", "leaky(".repeat(30), ")".repeat(30)), "expands"),
        ] {
            assert!(refusal(text).contains(cause), "{text}: {}", refusal(text));
        }
        assert!(Activation::built_in("exp(x^2)").require_second_moment(1.0).is_err());
        assert!(Activation::built_in("exp(x^2)").require_second_moment(0.1).is_ok());
    }

    #[test]
    fn tail_classes_follow_the_leading_term() {
        let cases: [(&str, TailClass); 24] = [
            ("sign", Bounded),
            ("atan", Bounded),
            ("selu", Weibull(2.0)),
            ("elu", Weibull(2.0)),
            ("x^2*step(1-x)", Weibull(1.0)),
            ("tanh", Bounded),
            ("sin(x^2)", Bounded),
            ("x*exp(-x^2)", Bounded),
            ("x/(1+abs(x))", Bounded),
            ("min(relu(x),6)", Bounded),
            ("x^0", Bounded),
            ("gelu", Weibull(2.0)),
            ("log(1+exp(x))", Weibull(2.0)),
            ("x/(1+exp(-x))", Weibull(2.0)),
            ("x*tanh(softplus(x))", Weibull(2.0)),
            ("x*sin(x)", Weibull(2.0)),
            ("x+1e-9*x^4", Weibull(0.5)),
            ("abs(x)^0.5", Weibull(4.0)),
            ("0.5*x*(1+tanh(0.8*(x+0.045*x^3)))", Weibull(2.0)),
            ("x*(1+erf(x/sqrt(2)))/2", Weibull(2.0)),
            ("max(1-x^2*(2+sin(x)),0)", Unknown),
            ("relu(sin(x))", Bounded),
            ("exp(x)", Heavier),
            ("softplus(x)-x-relu(-x)", Unknown),
        ];
        for (text, class) in cases {
            assert_eq!(Activation::built_in(text).growth().tail_class(), class, "{text}");
        }
    }

    #[test]
    fn labels_survive_storing_and_only_true_jumps_bar_a_derivative() {
        let labelled = Activation::built_in(" Soft sign = X / (1+abs(x))");
        assert_eq!(String::from(labelled.clone()), "Soft sign=x/(1+abs(x))");
        assert_eq!(Activation::built_in(&String::from(labelled.clone())), labelled);
        for (name, cause) in
            [("sign", "jumps at x = 0"), ("x*step(x-2)", "x = 2.0"), ("sqrt(abs(x))", "divides by zero")]
        {
            assert!(Activation::built_in(name).slope().unwrap_err().to_string().contains(cause), "{name}");
        }
        assert!(
            ["x*step(x)", "sign(x)*abs(x)^1.5", "selu"].iter().all(|name| Activation::built_in(name).slope().is_ok())
        );
    }

    /// Expressions as fully bracketed text, each with its value at 0.7 from plain f64 code.
    fn expressions() -> impl Strategy<Value = (String, f64)> {
        let leaf = prop_oneof![Just(("x".to_owned(), 0.7)), (0.0..9.0f64).prop_map(|value| (value.to_string(), value))];
        leaf.prop_recursive(4, 24, 2, |inner| {
            (inner.clone(), inner, 0..7).prop_map(|((a, x), (b, y), form)| match form {
                0 => (format!("({a} + {b})"), x + y),
                1 => (format!("({a}-{b})"), x - y),
                2 => (format!("({a}*{b})"), x * y),
                3 => (format!("(-{a}^2)"), -(x * x)),
                4 => (format!("MAX({a}, {b})"), x.max(y)),
                5 => (format!("({a}/(2+tanh({b})))"), x / (2.0 + y.tanh())),
                _ => (format!("tanh({a})"), x.tanh()),
            })
        })
    }

    proptest! {
        #![proptest_config(property_config(300))]

        #[test]
        fn parsed_expressions_keep_their_value((text, value) in expressions()) {
            prop_assume!(text.len() <= 500);
            let activation: Activation = text.parse().unwrap();
            prop_assert!((activation.eval(0.7) - value).abs() <= 1e-12 * value.abs());
            prop_assert_eq!(&activation.name().parse::<Activation>().unwrap(), &activation);
        }

        #[test]
        fn any_text_parses_or_gets_one_line(text in "([-+*/^(), x.0-9e]|max|exp|log|leaky|\\PC|\n){0,30}") {
            if let Err(error) = text.parse::<Activation>() {
                prop_assert_eq!(error.to_string().lines().count(), 1);
            }
        }
    }
}
