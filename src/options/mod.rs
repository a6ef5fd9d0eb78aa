//! Options, each declared once with its doc, default and range.
//!
//! From [`options!`], clap derives the flags and their help, and serde both the reading of a front end's
//! [values](given::Given) and the stored settings.

pub mod given;
pub mod range;
mod reader;
pub mod text;
pub mod value;

use clap::Arg;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use reader::from_text;

/// The heading in `--help` of all that is about the user's files.
pub const POINTS: &str = "Your own points";

/// A struct of options. A field is `name: Type = default, in range;`, where the last two parts may be left out. With
/// `name as "other"`, its flag and keyword have the other name. `require_ranges` refuses a number out of its range.
macro_rules! options {
    ($(#[$about:meta])* pub struct $name:ident {$(
        $(#[$attribute:meta])*
        $visibility:vis $field:ident $(as $setting:literal)?: $type:ty $(= $default:expr)? $(, in $range:expr)?;
    )*}) => {
        #[derive(Clone, clap::Args, serde::Deserialize)]
        $(#[$about])*
        #[command(mut_args = $crate::options::as_flag)]
        #[group(skip)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct $name {$(
            $(#[$attribute])*
            $(#[arg(long = $setting)] #[serde(alias = $setting)])?
            $visibility $field: $type,
        )*}

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: None$(.or(Some($default)))?.unwrap_or_default()),* }
            }
        }

        impl $name {
            #[allow(dead_code, unused_variables, reason = "some options have no ranges")]
            pub(crate) fn require_ranges(&self) -> $crate::error::Result<()> {
                $(
                    let setting = $crate::setting::Setting::named([$($setting,)? stringify!($field)][0]);
                    $($crate::options::range::require_within(setting, &self.$field, $range)?;)?
                )*
                Ok(())
            }
        }
    };
}

pub(crate) use options;

/// Every option is a flag that may be left out.
pub fn as_flag(arg: Arg) -> Arg {
    let long = arg.get_long().map_or_else(|| arg.get_id().as_str().replace('_', "-"), String::from);
    let values = usize::from(arg.get_action().takes_values());
    arg.long(long).required(false).num_args(values)
}

/// A flag that takes one of two words, of which the first stands for true.
pub fn either(words: [&'static str; 2]) -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(words).map(move |word| word.eq_ignore_ascii_case(words[0]))
}
