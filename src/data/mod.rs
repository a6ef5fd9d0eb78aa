//! Reads users' files. The format is chosen by content, never by name.

mod array;
mod bytes;
mod cell;
mod cifar;
pub mod container;
mod foreign;
pub mod frame;
mod idx;
pub mod labels;
pub mod libsvm;
mod matlab;
mod matrix_market;
pub mod npy;
pub mod options;
mod safetensors;
mod sparse;
pub mod table;
mod text;

#[cfg(test)]
mod tests;



/// The most values that a file may hold.
const MAX_VALUES: u64 = 1 << 29;
/// The most bytes that a file may hold once unpacked.
const MAX_BYTES: u64 = 1 << 32;

/// A reader's failure: the cause, without the file's name.
type Parsed<T> = Result<T, String>;

pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// The first twenty, for a message.
pub fn listed(mut items: impl Iterator<Item = String>) -> String {
    let first = items.by_ref().take(20).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { first + ", …" } else { first }
}
