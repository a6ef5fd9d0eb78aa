//! Brings a run of an earlier format up to today's, as it is loaded. A field that such a run merely lacks takes its
//! serde default.

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub fn migrated(mut run: Value) -> Box<RawValue> {
    if let Some(Value::Array(inputs)) = run.get_mut("inputs") {
        inputs.iter_mut().for_each(settle_reading);
    }
    to_raw_value(&run).expect("JSON serialises")
}

/// Formats 1 and 2 stored only the user's own answers about a table, and skipped no totals. Format 2 has notes that
/// tell the rest. For format 1, the input's hash shows whether it was read in the same way.
fn settle_reading(input: &mut Value) {
    let has_notes = input["is_settled"] == true;
    let notes = input["notes"].to_string();
    let Some(Value::Object(options)) = input.get_mut("options") else { return };
    for (option, skipped) in [("header", "a header"), ("index_column", "index column")] {
        if has_notes && options.get(option).is_none_or(Value::is_null) {
            options.insert(option.into(), notes.contains(skipped).into());
        }
    }
    options.insert("totals".into(), 0.into());
}
