//! The settings that an error can name, and the errors that name them.
//!
//! A message puts a setting where its name belongs, as in `"{RHO} must be from -1 to 1"`. The name is
//! left open until a front end spells it.

use std::fmt;

/// Stands on both sides of a setting's name in a message. No argument or path can hold it.
const MARK: char = '\0';

#[derive(Clone, Copy)]
pub struct Setting {
    /// Its flag without the dashes in front, and with underscores.
    pub name: &'static str,
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{MARK}{}{MARK}", self.name)
    }
}

macro_rules! settings {
    ($($constant:ident = $name:literal,)+) => {
        $(pub const $constant: Setting = Setting { name: $name };)+
        const NAMES: &[&str] = &[$($name),+];
    };
}

settings! {
    AGAINST = "against",
    ALPHA = "alpha",
    ARRAY = "array",
    AT = "at",
    BACKEND = "backend",
    BIAS = "bias",
    CLASSES = "classes",
    DECIMAL = "decimal",
    DEPTH = "depth",
    DEVICE = "device",
    DIM = "dim",
    DOWN_TO = "down_to",
    DPI = "dpi",
    DROP_COLUMNS = "drop_columns",
    ENCODING = "encoding",
    FAILURE = "failure",
    FEATURES = "features",
    FIGURE_SIZE = "figure_size",
    FLIP = "flip",
    HEADER = "header",
    IMAGES = "images",
    INDEX_COLUMN = "index_column",
    INPUTS = "inputs",
    INPUT_NOISE = "input_noise",
    INTERCEPT = "intercept",
    KERNEL = "kernel",
    LABELS = "labels",
    LABEL_ARRAY = "label_array",
    LABEL_COLUMN = "label_column",
    LABEL_HEADER = "label_header",
    LAMBDA = "lambda",
    MODEL = "model",
    MOMENT_GAPS = "moment_gaps",
    NORMALIZE = "normalize",
    OUT = "out",
    OUTPUT_NOISE = "output_noise",
    PAIR = "pair",
    PRECISION = "precision",
    RAW = "raw",
    READOUT_SCALE = "readout_scale",
    RELATIVE = "relative",
    REPEATS = "repeats",
    RHO = "rho",
    ROWS = "rows",
    SAMPLER = "sampler",
    SAMPLES = "samples",
    SHARD = "shard",
    SIGMA = "sigma",
    SPIKE = "spike",
    STAT = "stat",
    SWEEP = "sweep",
    TEACHER = "teacher",
    TEST_SAMPLES = "test_samples",
    THEORY = "theory",
    THETA = "theta",
    THREADS = "threads",
    TIME = "time",
    TOLERANCE = "tolerance",
    TRAIN = "train",
    TRIALS = "trials",
    WEIGHTS = "weights",
    WIDTH = "width",
    WIDTHS = "widths",
    WINDOW = "window",
}

/// A refusal that names settings, for a front end that spells them its own way.
///
/// A setting's name is its flag in lower case with underscores, such as `down_to`. Most are fields of that name too.
///
/// ```
/// use widetail::{Error, RunOptions, Tail};
///
/// let (mut tail, mut options) = (Tail::default(), RunOptions::default());
/// (tail.down_to, options.setting_errors) = (Some(0.5), true);
/// let Err(Error::Setting(refusal)) = tail.run(&options) else { panic!() };
/// assert_eq!(refusal.settings(), ["down_to"]);
/// assert!(refusal.spelled(|name| format!("{name}=")).starts_with("down_to= must be a probability"));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SettingError {
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Setting(&'static str),
}

impl SettingError {
    /// `None` if the message names no setting.
    pub(crate) fn parse(message: &str) -> Option<Self> {
        let piece = |(at, text): (usize, &str)| match NAMES.iter().find(|name| at % 2 == 1 && **name == text) {
            Some(name) => Piece::Setting(name),
            None => Piece::Text(text.into()),
        };
        Some(Self { pieces: message.split(MARK).enumerate().map(piece).collect() })
            .filter(|error| !error.settings().is_empty())
    }

    /// The settings that the message names, in its order: as the cause, or as the remedy.
    pub fn settings(&self) -> Vec<&'static str> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Setting(name) = piece { Some(*name) } else { None })
            .collect()
    }

    /// The message, with each setting as `spell` writes it. The user's own text in it is left alone.
    pub fn spelled(&self, spell: impl Fn(&'static str) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Setting(name) => spell(name),
        };
        self.pieces.iter().map(text).collect()
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelled(|name| format!("`{name}`")))
    }
}

impl std::error::Error for SettingError {}
