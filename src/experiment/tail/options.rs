//! What the user asks of a tail run.

use serde::Serialize;

use crate::compute::network::{MAX_DEEP_NEURONS, MAX_LAYERS};
use crate::experiment::layer::Layer;
use crate::experiment::{DOWN_TO_RANGE, built_ins};
use crate::model::Activation;
use crate::options::{from_text, options};

options! {
    /// The survival curve of Z = |φ(X)φ(Y) − K| for one neuron, and the slope of ln(−ln P) on ln t.
    /// The default is section 5 of the concentration paper. With `depths` or `networks`, the neuron is in the last state of
    /// a finite network.
    ///
    /// ```
    /// use widetail::{RunOptions, Tail};
    ///
    /// let mut tail = Tail::default();
    /// tail.activations = vec!["x^2".parse()?];
    /// tail.samples = Some(20_000_000);
    /// let report = tail.run(&RunOptions::default())?;
    /// let slope = report.tail_results().unwrap()[0].slope.unwrap();
    /// assert!((slope - 0.38).abs() < 0.01);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Tail {
        /// Names or expressions in x, which share one set of draws. The default is x^2 to x^5. With a `depth` or a `network` it is relu in a shell or Python.
        #[arg(short = 'a', value_name = "ACTIVATION")]
        pub activations as "activation": Vec<Activation> = built_ins(&["x^2", "x^3", "x^4", "x^5"]);
        /// The inputs and the weights.
        #[arg(skip)]
        #[serde(skip)]
        pub layer: Layer;
        /// The numbers of hidden layers, such as 10 or 1,2,5,10. The neuron is then in the last hidden layer.
        #[arg(value_name = "L")]
        #[serde(skip_serializing)]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// A network of layers, whose N is each `width`, whose L is each `depth`, and whose act is each `activation`.
        /// Give several to compare them, each as TEXT or NAME=TEXT.
        #[arg(value_name = "TEXT")]
        #[serde(skip_serializing)]
        pub networks as "network": Vec<String>;
        /// The widths of the networks that `depth` or `network` gives; 256 by default.
        #[arg(value_name = "N")]
        #[serde(skip_serializing)]
        pub widths as "width": Vec<usize>, in 1..=MAX_DEEP_NEURONS;
        /// Neurons to draw. By default 5e7, 5e6 with a `network`, 1e8 with `down_to`, or as many as `time` allows.
        #[serde(skip_serializing)]
        pub samples: Option<u64>;
        /// The percentiles to fit between. By default 95 to 99.9995, or with `down_to` the deepest two thirds of ln P.
        #[arg(value_name = "LOW,HIGH", value_parser = from_text::<[f64; 2]>)]
        #[serde(skip_serializing)]
        pub window: Option<[f64; 2]>;
        /// Follow the curve down to this probability, such as 1e-300, by stratified sampling.
        #[arg(value_name = "P")]
        pub down_to: Option<f64>, in DOWN_TO_RANGE;
        /// The seed of the random numbers; 0 by default.
        pub seed: u64;
    }
}
