//! What the user asks of `signal`.

use std::path::PathBuf;

use crate::compute::network::{MAX_DEEP_NEURONS, MAX_LAYERS};
use crate::experiment::layer::{BIAS_RANGE, SIGMA_RANGE};
use crate::model::Activation;
use crate::network::transformer::recipe::Init;
use crate::options::{POINTS, options};
use crate::run::Input;

const ANY_NETWORK: &str = "Any network";

options! {
    /// What a transformer, or any network of layers, does to signals and gradients at initialisation. Each network has
    /// the exact law of the real one, and no weights are stored.
    ///
    /// ```
    /// use widetail::{RunOptions, Signal};
    ///
    /// let mut signal = Signal::default();
    /// signal.config_json = Some(r#"{"model_type": "gpt2", "n_layer": 2}"#.into());
    /// signal.trials = Some(4);
    /// let report = signal.run(&RunOptions::default())?;
    /// let [embedding, .., last] = report.signal_results().unwrap() else { panic!() };
    /// assert!((embedding.rms.unwrap() - 0.02 * 2f64.sqrt()).abs() < 1e-3);
    /// assert!((10.5..11.5).contains(&last.loss.unwrap()));
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Signal {
        /// A Hugging Face config.json, its folder, or a model's folder in the hub's cache.
        #[arg(value_name = "PATH")]
        #[serde(skip)]
        pub config: Option<PathBuf>;
        /// The text of such a file, in its place.
        #[arg(skip)]
        pub config_json: Option<String>;
        /// Change a key of `config`, or sweep it with a list, as in initializer_range=0.02,0.006. It may be repeated.
        #[arg(value_name = "KEY=VALUE,...")]
        pub set: Vec<String>;
        /// The recipe that draws the weights of `config`; transformers by default. A list sweeps.
        #[arg(value_name = "RECIPE", value_delimiter = ',')]
        pub inits as "init": Vec<Init>;
        /// Change the recipe's standard deviation for embedding, qkv, attention_out, gate, up, down, router, head or all, as in
        /// down=r/sqrt(2*L). Its names are r for initializer_range, N, L, block and fan_in. It may be repeated.
        #[arg(value_name = "ROLE=EXPRESSION")]
        pub stds as "std": Vec<String>;
        /// One length, as the first of `token_counts`.
        #[arg(skip)]
        #[serde(skip)]
        pub tokens: Option<usize>, in 1.0..=f64::MAX;
        /// How many different tokens the sequence has; 16 by default, and up to 32,768. A list sweeps.
        #[arg(value_name = "T")]
        pub token_counts as "tokens": Vec<usize>, in 1.0..=f64::MAX;
        /// The sequence's own ids, such as 3,1,4,1, or in a shell or Python a file of them. Only their repeats and the pad matter.
        #[arg(value_name = "ID,...|FILE")]
        pub token_ids: Vec<usize>;
        /// A file of such ids in their place: text, a JSON list, a tokeniser's output as JSON, or an .npy array.
        #[arg(skip)]
        #[serde(skip)]
        pub token_file: Option<PathBuf>;
        /// Independent networks. By default as many as fit in about 20 s, and at least two.
        pub trials: Option<u64>;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
        /// One network, as the first of `networks`.
        #[arg(skip)]
        #[serde(skip)]
        pub network: Option<String>;
        /// A network of layers, which has a result after each top-level layer or repeat. It runs between the embedding
        /// and the head of a `config`, or on `inputs`, or else on tokens of standard normals. With `depth` alone it is L*(dense, act). Give several to compare them, each as
        /// TEXT or NAME=TEXT.
        #[arg(value_name = "TEXT", help_heading = ANY_NETWORK)]
        pub networks as "network": Vec<String>;
        /// The width, which is N in `network`; 256 by default.
        #[arg(value_name = "N", help_heading = ANY_NETWORK)]
        pub widths as "width": Vec<usize>, in 1..=MAX_DEEP_NEURONS;
        /// The depth, which is L in `network`.
        #[arg(value_name = "L", help_heading = ANY_NETWORK)]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// The activation that act stands for in `network`, as a name or an expression in x; by default relu.
        #[arg(short = 'a', value_name = "ACTIVATION", help_heading = ANY_NETWORK)]
        pub activations as "activation": Vec<Activation>;
        /// The weights' scale in layers that give none; 1 by default. For a plain chain, critical is the edge of chaos.
        #[arg(value_name = "SIGMA", help_heading = ANY_NETWORK)]
        pub sigmas as "sigma": Vec<f64>, in SIGMA_RANGE;
        /// Also give each activation the `sigma` that puts a plain chain at the edge of chaos.
        #[arg(skip)]
        pub critical: bool;
        /// The biases' standard deviation in layers that give none; 0 by default.
        #[arg(help_heading = ANY_NETWORK)]
        pub bias: f64, in BIAS_RANGE;
        /// Tokens of your own for `network`, one a row. In a shell, - is standard input.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub inputs: Option<Input>;
        /// Keep only this many leading rows.
        #[arg(value_name = "N", help_heading = POINTS)]
        pub rows: Option<usize>, in 1.0..=f64::MAX;
        /// Scale each row to unit length.
        #[arg(help_heading = POINTS)]
        pub normalize: bool;
    }
}
