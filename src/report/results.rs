//! A command's results, as its own structs.

use serde::Serialize;
use serde_json::{Value, json};

use crate::results::{
    BenchResult, CheckResult, FitResult, KernelResult, PredictResult, ProfileResult, RidgeResult, SignalResult,
    TailResult, ToleranceResult, TrainResult, WidthResult,
};

/// A struct that a command gives one of for each result.
pub trait Listed: Sized {
    fn into_results(list: Vec<Self>) -> Results;
    /// `None` if they are another command's.
    fn among(results: &Results) -> Option<&[Self]>;
}

macro_rules! results {
    ($($variant:ident($result:ty),)+) => {
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Results {
            $($variant(Vec<$result>),)+
        }

        impl Results {
            /// Their JSON is many times as large as they are, so it is made one result at a time.
            pub fn json(&self) -> Box<dyn Iterator<Item = Value> + '_> {
                match self {
                    $(Self::$variant(list) => Box::new(list.iter().map(|result| json!(result))),)+
                }
            }
        }

        $(impl Listed for $result {
            fn into_results(list: Vec<Self>) -> Results {
                Results::$variant(list)
            }

            fn among(results: &Results) -> Option<&[Self]> {
                if let Results::$variant(list) = results { Some(list) } else { None }
            }
        })+
    };
}

results! {
    Tail(TailResult),
    Width(WidthResult),
    Tolerance(ToleranceResult),
    Kernel(KernelResult),
    Profile(ProfileResult),
    Ridge(RidgeResult),
    Signal(SignalResult),
    Train(TrainResult),
    Fit(FitResult),
    Predict(PredictResult),
    Check(CheckResult),
    Bench(BenchResult),
}
