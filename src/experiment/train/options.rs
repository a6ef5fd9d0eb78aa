//! What the user asks of `train`.

use serde::Serialize;

use crate::compute::network::{MAX_DEEP_NEURONS, MAX_LAYERS};
use crate::experiment::layer::{BIAS_RANGE, SIGMA_RANGE};
use crate::model::Activation;
use crate::model::network::Scaling;
use crate::options::{POINTS, from_text, options};
use crate::run::Input;

const NETWORK: &str = "The network";
const TAILS: &str = "The summand's tail";
const MAX_STEPS: usize = 10_000;

options! {
    /// What gradient descent does to random networks: to their loss, their features, their kernel and its summands' tails.
    /// Each network has the exact law of one with stored weights.
    ///
    /// ```
    /// use widetail::{RunOptions, Scaling, Train};
    ///
    /// let mut train = Train::default();
    /// train.scalings = vec![Scaling::Ntk];
    /// train.trials = Some(200);
    /// let report = train.run(&RunOptions::default())?;
    /// let last = report.train_results().unwrap().last().unwrap();
    /// assert!((last.movement_exponent.unwrap() + 0.5).abs() < 0.1);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Train {
        /// The networks' widths N; 256, 1024 and 4096 by default.
        #[arg(value_name = "N")]
        pub widths: Vec<usize> = vec![256, 1024, 4096], in 1..=MAX_DEEP_NEURONS;
        /// Steps of gradient descent on all the training points; 20 by default, and up to 10,000.
        pub steps: usize = 20, in 0..=MAX_STEPS;
        /// Under ntk training is lazy, and under mup, the default, features move as much at any width. A list sweeps.
        #[arg(value_name = "SCALING", value_delimiter = ',')]
        #[serde(skip_serializing)]
        pub scalings as "scaling": Vec<Scaling>;
        /// G, which divides the output; 1 by default. A small G keeps the features' movement small under either scaling. A list sweeps.
        #[arg(value_name = "G")]
        #[serde(skip_serializing)]
        pub richnesses as "richness": Vec<f64>, in 1e-6..=1e6;
        /// The learning rate. By default it is a quarter of the largest at which the infinite lazy network is stable, divided by any `richness` above 1. A list sweeps.
        #[arg(value_name = "ETA")]
        #[serde(skip_serializing)]
        pub rates as "rate": Vec<f64>, in 1e-300..=1e300;
        /// The share of its velocity that a step keeps; 0 by default.
        #[arg(value_name = "MU")]
        pub momentum: f64, in 0.0..=0.999;
        /// Independent networks at each setting and width. By default as many as fit in about 20 s, and at least two.
        #[serde(skip_serializing)]
        pub trials: Option<u64>;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
        /// Names or expressions in x; relu by default.
        #[arg(short = 'a', value_name = "ACTIVATION", help_heading = NETWORK)]
        #[serde(skip_serializing)]
        pub activations as "activation": Vec<Activation>;
        /// The numbers of hidden layers; 1 by default.
        #[arg(value_name = "L", help_heading = NETWORK)]
        #[serde(skip_serializing)]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// The hidden layers, by default L*(dense, act). Give several to compare them, each as TEXT or NAME=TEXT.
        #[arg(value_name = "TEXT", help_heading = NETWORK)]
        #[serde(skip_serializing)]
        pub networks as "network": Vec<String>;
        /// The weights' scale in layers that give none; 1 by default. In a shell or Python, critical is the edge of chaos of a plain chain.
        #[arg(value_name = "SIGMA", help_heading = NETWORK)]
        #[serde(skip_serializing)]
        pub sigmas as "sigma": Vec<f64>, in SIGMA_RANGE;
        /// Also give each plain chain the `sigma` that puts it at the edge of chaos.
        #[arg(skip)]
        #[serde(skip_serializing)]
        pub critical: bool;
        /// The biases' standard deviation in layers that give none; 0 by default.
        #[arg(value_name = "BIAS", help_heading = NETWORK)]
        #[serde(skip_serializing)]
        pub biases as "bias": Vec<f64>, in BIAS_RANGE;
        /// The two rows of `inputs` whose summand is followed, from 0; the first two with labels by default.
        #[arg(value_name = "I,J", value_parser = from_text::<[usize; 2]>, help_heading = TAILS)]
        pub pair: Option<[usize; 2]>;
        /// More thresholds for its survival curve.
        #[arg(value_name = "T,...", help_heading = TAILS)]
        pub at: Vec<f64>, in 1e-300..=1e300;
        /// With no `inputs`, the correlation of the two points, whose labels are +1 and -1; 0.5 by default.
        #[arg(help_heading = POINTS)]
        pub rho: Option<f64>, in -1.0..=1.0;
        /// Points to train on, one a row. In a shell, - is standard input.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub inputs: Option<Input>;
        /// One label a row of `inputs`: numbers, words or booleans. Several columns are several outputs, and each class has an output.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub labels: Option<Input>;
        /// The column that holds the labels, in `labels` if that is given: a name, or a number from 0 or from -1 at the end.
        #[arg(value_name = "NAME|NUMBER", help_heading = POINTS)]
        pub label_column: Option<String>;
        /// Test points, which give `test_loss`.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub against: Option<Input>;
        /// The test points' labels. A table that has the `label_column` carries its own.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub against_labels: Option<Input>;
        /// Train only on these classes. In a shell or Python, all takes every label as a class, and none as a value.
        #[arg(value_name = "A,B,...", value_delimiter = ',', help_heading = POINTS)]
        pub class_names as "classes": Vec<String>;
        /// Whether all the labels are classes. By default words are, and so are a few whole numbers.
        #[arg(skip)]
        pub classify: Option<bool>;
        /// Train only on this many leading rows.
        #[arg(value_name = "N", help_heading = POINTS)]
        pub rows: Option<usize>, in 1.0..=f64::MAX;
        /// Scale each row to unit length first.
        #[arg(help_heading = POINTS)]
        pub normalize: bool;
        /// Standardise neither the points nor the labels.
        #[arg(help_heading = POINTS)]
        pub raw: bool;
    }
}
