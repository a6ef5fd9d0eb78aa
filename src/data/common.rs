//! What all the readers share: limits, and the form of their refusals.

/// The most values that a file may hold.
pub const MAX_VALUES: u64 = 1 << 29;
/// The most bytes that a file may hold once unpacked.
pub const MAX_BYTES: u64 = 1 << 32;

/// A reader's failure: the cause, without the file's name.
pub type Parsed<T> = Result<T, crate::message::Message>;

pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// The first twenty, for a message.
pub fn listed(mut items: impl Iterator<Item = String>) -> String {
    let first = items.by_ref().take(20).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { first + ", …" } else { first }
}
