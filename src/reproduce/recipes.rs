//! The papers' figures, each as an ordinary run of an ordinary experiment.

use super::claims::claim::Claim;
use super::claims::{concentration, spiked};
use crate::Model::{NoisyLinear, NoisyPoly, OracleCubic, OracleLinear, Rfm, RfmTuned};
use crate::experiment::built_ins;
use crate::math::spacing::spaced;
use crate::results::{RidgeResult, TailResult, WidthResult};
use crate::{Layer, Ridge, Sampler, Stat, Tail, Width};

pub struct Recipe {
    pub name: &'static str,
    /// The other names that select it.
    pub aliases: &'static [&'static str],
    /// The same run as a command, for the user to repeat or vary. A test holds the two together.
    pub command: String,
    /// In trials of the probe that times the device. It only feeds the estimate.
    pub work: f64,
    pub run: Run,
}

/// An experiment, with the claims that its results decide.
pub enum Run {
    Tail(Tail, fn(&[TailResult]) -> Vec<Claim>),
    Width(Width, fn(&[WidthResult]) -> Vec<Claim>),
    Ridge(Box<Ridge>, fn(&[RidgeResult]) -> Vec<Claim>),
}

/// The recipe that needs the user's images.
pub const ON_IMAGES: &str = "4";

pub fn recipes(quick: bool) -> Vec<Recipe> {
    let size = Size { quick };
    [size.tails(), size.widths(), size.surrogates(), size.oracles(), vec![size.images()]]
        .into_iter()
        .flatten()
        .collect()
}

/// A list of settings, and how the command line writes it.
struct List {
    values: Vec<f64>,
    text: String,
}

impl List {
    fn of(values: &[f64]) -> Self {
        Self { values: values.to_vec(), text: values.iter().map(f64::to_string).collect::<Vec<_>>().join(",") }
    }

    fn even(first: f64, last: f64, count: usize) -> Self {
        Self { values: spaced(first, last, count, false), text: format!("{first}:{last}:{count}") }
    }

    fn log(first: f64, last: f64, count: usize) -> Self {
        Self { values: spaced(first, last, count, true), text: format!("{first}:{last}:{count}:log") }
    }

    fn counts(&self) -> Vec<usize> {
        self.values.iter().map(|value| value.round() as usize).collect()
    }
}

fn activation_flags(names: &[&str]) -> String {
    names.iter().map(|name| format!("-a {name}")).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Copy)]
struct Size {
    quick: bool,
}

impl Size {
    /// As in the paper, or reduced.
    fn pick<T>(self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    fn tails(self) -> Vec<Recipe> {
        let (plain, deep) = (self.pick(5e7, 1e7), self.pick(1e9, 1e8));
        let (layer, names) =
            (Layer { sampler: Some(Sampler::Weights), ..Layer::default() }, ["x^2", "x^3", "x^4", "x^5", "relu"]);
        let stratified = Tail {
            activations: built_ins(&names),
            down_to: Some(1e-300),
            samples: Some(deep as u64),
            ..Tail::default()
        };
        vec![
            Recipe {
                name: "tail",
                aliases: &[],
                command: format!("tail --sampler weights --samples {plain:e}"),
                work: self.pick(190.0, 40.0),
                run: Run::Tail(
                    Tail { layer, samples: Some(plain as u64), ..Tail::default() },
                    concentration::window_slopes,
                ),
            },
            Recipe {
                name: "deep-tail",
                aliases: &[],
                command: format!("tail {} --down-to 1e-300 --samples {deep:e}", activation_flags(&names)),
                work: self.pick(370.0, 90.0),
                run: Run::Tail(stratified, concentration::deep_slopes),
            },
        ]
    }

    fn widths(self) -> Vec<Recipe> {
        let recipe = |name, aliases, names: &[&str], widths: List, more: Width, [trials, work]: [f64; 2], claims| {
            let flags = match (more.down_to, more.output_noise) {
                (Some(down_to), _) => format!(" --down-to {down_to:e}"),
                (_, Some(noise)) => format!(" --stat output --output-noise {noise}"),
                _ => String::new(),
            };
            let command =
                format!("width {} --widths {}{flags} --trials {trials:e}", activation_flags(names), widths.text);
            let width =
                Width { activations: built_ins(names), widths: widths.counts(), trials: Some(trials as u64), ..more };
            Recipe { name, aliases, command, work, run: Run::Width(width, claims) }
        };
        let deep = |down_to: f64| Width { down_to: Some(down_to), ..Width::default() };
        let output = Width { stat: Stat::Output, output_noise: Some(0.5), ..Width::default() };
        let (all, bounded, heavy) = (["erf", "tanh", "relu", "x^2"], ["erf", "tanh"], ["relu", "x^2"]);
        use concentration::{gaussian_regime, large_deviations, rate};
        #[rustfmt::skip]
        let recipes = vec![
            recipe("width", &[], &all, List::log(4.0, 4096.0, 6), Width::default(), self.pick([1e6, 1000.0], [5e4, 70.0]), rate),
            recipe("bounds", &["width"], &bounded, List::of(&[256.0, 1024.0, 4096.0]), deep(1e-100), self.pick([1e5, 200.0], [1e4, 130.0]), concentration::bounded),
            recipe("regimes", &[], &heavy, List::of(&[4.0, 16.0, 64.0, 256.0]), deep(1e-100), self.pick([1e6, 150.0], [1e5, 120.0]), gaussian_regime),
            recipe("large-deviations", &["regimes"], &heavy, List::of(&[2.0, 4.0, 8.0]), deep(1e-250), self.pick([1e6, 150.0], [1e5, 140.0]), large_deviations),
            recipe("output", &[], &heavy, List::log(1.0, 64.0, 4), output, self.pick([1e7, 2900.0], [5e5, 200.0]), concentration::output),
        ];
        recipes
    }

    /// With the paper's 50 trials, or fewer. `flags` are those beside the models and the trials.
    fn ridge(
        self,
        ridge: Ridge,
        flags: &str,
        quick_trials: u64,
        claims: fn(&[RidgeResult]) -> Vec<Claim>,
    ) -> (String, Run) {
        let trials = self.pick(50, quick_trials);
        let models: Vec<String> = ridge.models.iter().map(ToString::to_string).collect();
        let command = format!("ridge --model {} {flags} --trials {trials}", models.join(","));
        (command, Run::Ridge(Box::new(Ridge { trials: Some(trials), ..ridge }), claims))
    }

    fn surrogates(self) -> Vec<Recipe> {
        let linear = Ridge { models: vec![Rfm, NoisyLinear], ..Ridge::default() };
        let side = self.pick(30, 12);
        let (alpha, theta) = (List::even(0.0, 1.0, side), List::log(0.0025, 400.0, side));
        let flags = format!("--alpha {} --theta {}", alpha.text, theta.text);
        let ridge = Ridge { alpha: alpha.values, theta: theta.values, ..linear.clone() };
        let (command, run) = self.ridge(ridge, &flags, 16, spiked::phase_diagram);
        let phases = Recipe { name: "1a", aliases: &["1"], command, work: self.pick(1400.0, 150.0), run };

        let (both, every_size) = (built_ins(&["relu", "tanh"]), || List::log(5.0, 5000.0, 19));
        let features = self.pick(every_size(), List::log(5.0, 1581.0, 6));
        let flags = format!("-a relu -a tanh --alpha 0.05 --theory --features {}", features.text);
        let ridge =
            Ridge { activations: both.clone(), alpha: vec![0.05], theory: true, features: features.counts(), ..linear };
        let (command, run) = self.ridge(ridge, &flags, 12, spiked::misaligned);
        let misaligned = Recipe { name: "1b", aliases: &["1", "sm1"], command, work: self.pick(3600.0, 700.0), run };

        let features = self.pick(every_size(), List::log(5.0, 5000.0, 7));
        let flags = format!("-a relu -a tanh --teacher relu --teacher tanh --lambda 1e-3 --features {}", features.text);
        let ridge = Ridge {
            activations: both.clone(),
            teachers: both,
            models: vec![Rfm, NoisyLinear, NoisyPoly(4)],
            lambda: vec![1e-3],
            features: features.counts(),
            ..Ridge::default()
        };
        let (command, run) = self.ridge(ridge, &flags, 8, spiked::aligned);
        vec![phases, misaligned, Recipe { name: "2", aliases: &["sm2"], command, work: self.pick(3700.0, 500.0), run }]
    }

    fn oracles(self) -> Vec<Recipe> {
        let models = vec![Rfm, NoisyPoly(4), RfmTuned, OracleLinear, OracleCubic];
        let shared =
            || Ridge { activations: built_ins(&["relu", "softplus"]), models: models.clone(), ..Ridge::default() };
        let recipe = |name, flag: &str, list: &List, ridge, [full, quick]: [f64; 2], claims| {
            let (command, run) = self.ridge(ridge, &format!("-a relu -a softplus --{flag} {}", list.text), 8, claims);
            Recipe { name, aliases: &["3"], command, work: self.pick(full, quick), run }
        };
        let train = self.pick(List::log(25.0, 5000.0, 14), List::of(&[25.0, 125.0, 500.0, 1500.0]));
        let alpha = self.pick(List::even(0.0, 1.0, 11), List::of(&[0.0, 0.3, 0.7, 1.0]));
        let theta = List::log(1.0, 400.0, self.pick(11, 6));
        vec![
            recipe(
                "3a",
                "train",
                &train,
                Ridge { train: train.counts(), ..shared() },
                [3600.0, 250.0],
                spiked::oracles_by_size,
            ),
            recipe(
                "3b",
                "alpha",
                &alpha,
                Ridge { alpha: alpha.values.clone(), ..shared() },
                [1600.0, 250.0],
                spiked::oracles_by_alignment,
            ),
            recipe(
                "3c",
                "theta",
                &theta,
                Ridge { theta: theta.values.clone(), ..shared() },
                [2500.0, 500.0],
                spiked::oracles_by_spike,
            ),
        ]
    }

    /// Without its data.
    fn images(self) -> Recipe {
        let (train, flip) = (self.pick(4000, 1000), List::even(0.0, 0.5, self.pick(11, 6)));
        let (features, features_flag) = self.pick((Vec::new(), ""), (vec![784], " --features 784"));
        let flags = format!("--lambda 0.1 --input-noise 0,1 --train {train}{features_flag} --flip {}", flip.text);
        let ridge = Ridge {
            models: vec![Rfm, NoisyLinear, NoisyPoly(5)],
            lambda: vec![0.1],
            input_noise: vec![0.0, 1.0],
            train: vec![train],
            features,
            flip: flip.values,
            ..Ridge::default()
        };
        let (command, run) = self.ridge(ridge, &flags, 8, spiked::real_data);
        Recipe { name: ON_IMAGES, aliases: &["sm3"], command, work: self.pick(1750.0, 130.0), run }
    }
}
