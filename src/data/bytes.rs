//! Reads bytes within limits.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::common::{MAX_BYTES, Parsed};
use crate::message::{Message, message};

/// Bytes that can be passed over: in a file by seeking, and otherwise by reading them.
pub enum ByteSource<'a> {
    File(&'a File),
    Stream(&'a mut dyn Read),
}

impl Read for ByteSource<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}

impl ByteSource<'_> {
    /// Going past the end shows only at the next read.
    pub fn skip(&mut self, len: u64) -> Parsed<()> {
        match self {
            Self::File(file) => file.seek_relative(len.min(i64::MAX as u64) as i64),
            Self::Stream(stream) => io::copy(&mut stream.take(len), &mut io::sink()).map(drop),
        }
        .map_err(unreadable)
    }
}

pub fn unreadable(error: io::Error) -> Message {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "is truncated".into(),
        _ => message!("cannot be read: {error}"),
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
        return Err(message!("is over the limit of {} GiB", MAX_BYTES >> 30));
    }
    Ok(bytes)
}
