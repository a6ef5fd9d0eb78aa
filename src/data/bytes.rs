//! Reads bytes within limits.

use std::io::{self, Read};

use super::{MAX_BYTES, Parsed};

pub fn unreadable(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "is truncated".into(),
        _ => format!("cannot be read: {error}"),
    }
}

/// Up to `most` bytes. Memory grows with what is really there, not with what a header claims.
pub fn take(source: &mut dyn Read, most: u64) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(most).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

pub fn take_all(source: &mut dyn Read) -> Parsed<Vec<u8>> {
    let bytes = take(source, MAX_BYTES + 1)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("is over the limit of {} GiB", MAX_BYTES >> 30));
    }
    Ok(bytes)
}
