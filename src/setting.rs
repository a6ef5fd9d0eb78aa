//! The settings and commands that messages name, as in `message!("{RHO} must be from -1 to 1")`.

use std::fmt;

use crate::message::Name;

#[derive(Clone, Copy)]
pub struct Setting {
    name: &'static str,
    word: Option<&'static str>,
}

impl Setting {
    pub const fn named(name: &'static str) -> Self {
        Self { name, word: None }
    }

    /// Its keyword in Python.
    pub fn name(self) -> String {
        self.name.to_lowercase()
    }

    pub const fn set_to(self, word: &'static str) -> Self {
        Self { word: Some(word), ..self }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        self.word.map_or(Name::Setting(name.clone()), |word| Name::Choice(name, word.into())).fmt(out)
    }
}

pub struct Command(&'static str);

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Name::Command(self.0.into()).fmt(out)
    }
}

macro_rules! settings {
    ($($name:ident)+) => { $(pub const $name: Setting = Setting::named(stringify!($name));)+ };
}

settings! {
    ACTIVATION AGAINST AGAINST_LABELS ALPHA ARRAY AT BACKEND BIAS CLASSES CONFIG COUNTS DECIMAL DEPTH DEVICE DIM DOWN_TO DPI DROP_COLUMNS
    ENCODING FAILURE FEATURES FIGURE_SIZE FLIP FOLDER FOLDERS HEADER IMAGES INDEX_COLUMN INIT INPUTS INPUT_NOISE
    INTERCEPT KERNEL LABELS LABEL_ARRAY LABEL_COLUMN LABEL_HEADER LAMBDA LEVEL MODEL MOMENT_GAPS NETWORK NOISE NORMALIZE ONLY OUT
    OUTPUT_NOISE PAIR PRECISION RATE RAW READOUT_SCALE RELATIVE RHO ROWS SAMPLER SAMPLES SET SHARD SIGMA SPIKE STAT STD STEPS SWEEP
    TEACHER THEORY THETA THREADS TIME TOKENS TOKEN_IDS TOLERANCE TRAIN TRIALS WEIGHTS
    WIDTH WIDTHS WINDOW
}

pub const BACKEND_CPU: Setting = BACKEND.set_to("cpu");
pub const CLASSES_ALL: Setting = CLASSES.set_to("all");
pub const CLASSES_NONE: Setting = CLASSES.set_to("none");
pub const DECIMAL_COMMA: Setting = DECIMAL.set_to("comma");
pub const DECIMAL_POINT: Setting = DECIMAL.set_to("point");
pub const HEADER_NO: Setting = HEADER.set_to("no");
pub const INDEX_COLUMN_NO: Setting = INDEX_COLUMN.set_to("no");
pub const INDEX_COLUMN_YES: Setting = INDEX_COLUMN.set_to("yes");
pub const KERNEL_NTK: Setting = KERNEL.set_to("ntk");
pub const LABEL_HEADER_YES: Setting = LABEL_HEADER.set_to("yes");
pub const MODEL_RFM_BEST: Setting = MODEL.set_to("rfm-best");
pub const MODEL_RFM_TUNED: Setting = MODEL.set_to("rfm-tuned");
pub const SAMPLER_PROJECTED: Setting = SAMPLER.set_to("projected");
pub const SAMPLER_WEIGHTS: Setting = SAMPLER.set_to("weights");
pub const SIGMA_CRITICAL: Setting = SIGMA.set_to("critical");
pub const STAT_ENTRY: Setting = STAT.set_to("entry");
pub const STAT_OUTPUT: Setting = STAT.set_to("output");

pub const DEVICES: Command = Command("devices");
pub const FIT: Command = Command("fit");
pub const MERGE: Command = Command("merge");
pub const REPORT: Command = Command("report");
pub const RESUME: Command = Command("resume");
pub const SELFTEST: Command = Command("selftest");
