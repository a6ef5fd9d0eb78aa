//! Any text is refused in one line, or parses to an activation that survives being stored.
#![no_main]

use widetail::Activation;

libfuzzer_sys::fuzz_target!(|text: &str| match text.parse::<Activation>() {
    Ok(activation) => assert_eq!(activation.to_string().parse::<Activation>().ok(), Some(activation)),
    Err(error) => assert_eq!(error.to_string().lines().count(), 1),
});
