//! What the user asks to have predicted.

use serde::Serialize;

use crate::compute::network::{MAX_DEEP_NEURONS, MAX_LAYERS};
use crate::experiment::built_ins;
use crate::experiment::layer::{BIAS_RANGE, SIGMA_RANGE};
use crate::model::{Activation, KernelKind};
use crate::options::{POINTS, options};
use crate::run::Input;

const NETWORK: &str = "The network";
const FINITE: &str = "Finite networks";

options! {
    /// The predictions of a Gaussian process whose kernel is an infinitely wide network's, with their variances.
    /// [`Report::prediction`](crate::Report::prediction) gives them, with a row for each new point.
    ///
    /// ```
    /// use widetail::{Predict, RunOptions, Table};
    ///
    /// let x = Vec::from_iter((0..40).map(|nth| 0.1 * f64::from(nth)));
    /// let mut predict = Predict::default();
    /// predict.labels = Some(Table::from_values(x.iter().map(|x| x.sin()).collect(), 1)?.into());
    /// predict.inputs = Some(Table::from_values(x, 1)?.into());
    /// predict.against = Some(Table::from_values(vec![1.25], 1)?.into());
    /// let report = predict.run(&RunOptions::default())?;
    /// assert!((report.prediction().unwrap().mean[[0, 0]] - 1.25f64.sin()).abs() < 1e-3);
    /// # Ok::<(), widetail::Error>(())
    /// ```
    #[derive(Debug, Serialize)]
    pub struct Predict {
        /// Points to learn from, one a row. In a shell, - is standard input.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub inputs: Option<Input>;
        /// One label a row of `inputs`: numbers, words or booleans. Several columns are several outputs, or one-hot classes. libsvm files and CIFAR-10 batches carry their own.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub labels: Option<Input>;
        /// The column that holds the labels, in `labels` if that is given: a name, or a number from 0 or from -1 at the end.
        #[arg(value_name = "NAME|NUMBER", help_heading = POINTS)]
        pub label_column: Option<String>;
        /// New points to predict. Without them, each row of `inputs` is predicted from the others.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub against: Option<Input>;
        /// The new points' labels, to score the predictions by. A table that has the `label_column` carries its own.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub against_labels: Option<Input>;
        /// Learn only from these classes. In a shell or Python, all takes every label as a class, and none as a value.
        #[arg(value_name = "A,B,...", value_delimiter = ',', help_heading = POINTS)]
        pub class_names as "classes": Vec<String>;
        /// Whether all the labels are classes. By default words are, and so are a few whole numbers.
        #[arg(skip)]
        pub classify: Option<bool>;
        /// Learn only from this many leading rows.
        #[arg(value_name = "N", help_heading = POINTS)]
        pub rows: Option<usize>, in 1.0..=f64::MAX;
        /// Scale each row to unit length first.
        #[arg(help_heading = POINTS)]
        pub normalize: bool;
        /// Neither standardise the columns nor scale the points.
        #[arg(help_heading = POINTS)]
        pub raw: bool;
        /// Names or expressions in x; relu by default. Given lists of activations, depths, σ or biases, the network with the least leave-one-out error is chosen.
        #[arg(short = 'a', value_name = "ACTIVATION", help_heading = NETWORK)]
        pub activations as "activation": Vec<Activation> = built_ins(&["relu"]);
        /// A network of layers, as for kernel. By default it is L*(dense, act).
        #[arg(value_name = "TEXT", help_heading = NETWORK)]
        pub network: Option<String>;
        /// The numbers of hidden layers; 3 by default.
        #[arg(value_name = "L", help_heading = NETWORK)]
        pub depths as "depth": Vec<usize>, in 1..=MAX_LAYERS;
        /// Standard deviations of the weights; √2 by default. In a shell or Python, critical is the edge of chaos.
        #[arg(value_name = "SIGMA", help_heading = NETWORK)]
        pub sigmas as "sigma": Vec<f64>, in SIGMA_RANGE;
        /// Also try the `sigma` that puts each activation at the edge of chaos, for each `bias`.
        #[arg(skip)]
        pub critical: bool;
        /// Standard deviations of the biases; 1 by default.
        #[arg(value_name = "BIAS", help_heading = NETWORK)]
        pub biases as "bias": Vec<f64>, in BIAS_RANGE;
        /// nngp, the default, is the Gram matrix of the last hidden layer. ntk is the neural tangent kernel.
        #[arg(help_heading = NETWORK)]
        pub kernel: KernelKind;
        /// The labels' noise, as a share of the kernel's mean diagonal. By default leave-one-out chooses it, and the variances follow any uneven noise.
        #[arg(value_name = "EPSILON", help_heading = NETWORK)]
        pub noise: Option<f64>, in 0.0..=1e12;
        /// Also predict from the kernels of random networks of these widths, such as 64,256,1024.
        #[arg(value_name = "N", help_heading = FINITE)]
        pub widths: Vec<usize>, in 1..=MAX_DEEP_NEURONS;
        /// The networks to draw at each width. By default 20, or as many as `time` allows.
        #[arg(help_heading = FINITE)]
        #[serde(skip_serializing)]
        pub trials: Option<u64>;
        /// The seed of the random numbers; 0 by default.
        #[arg(help_heading = FINITE)]
        pub seed: u64;
    }
}
