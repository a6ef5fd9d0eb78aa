//! Bytes that many threads read, each at its own place.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use crate::data::bytes::{take_all, unreadable};
use crate::data::common::Parsed;

#[derive(Clone)]
pub enum Store {
    File(PathBuf),
    Memory(Arc<Vec<u8>>),
}

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

trait Seekable: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> Seekable for T {}

/// It opens its store when it is first used, and so does each clone. Thousands can then wait without a file handle.
pub struct Reader {
    store: Store,
    open: Option<Box<dyn Seekable>>,
}

impl Store {
    /// For what cannot be read twice, such as a pipe.
    pub fn holding(stream: &mut dyn Read) -> Parsed<Self> {
        Ok(Self::Memory(take_all(stream)?.into()))
    }

    pub fn reader(&self) -> Reader {
        Reader { store: self.clone(), open: None }
    }

    pub fn reader_at(&self, start: u64) -> Parsed<Reader> {
        let mut reader = self.reader();
        reader.seek(SeekFrom::Start(start)).map(|_| reader).map_err(unreadable)
    }
}

impl Reader {
    /// Its place, and the bytes that follow it.
    pub fn place_and_rest(mut self) -> Parsed<(u64, u64)> {
        let place = self.stream_position().map_err(unreadable)?;
        Ok((place, self.seek(SeekFrom::End(0)).map_err(unreadable)?.saturating_sub(place)))
    }

    fn opened(&mut self) -> io::Result<&mut Box<dyn Seekable>> {
        let open: Box<dyn Seekable> = match (self.open.take(), &self.store) {
            (Some(open), _) => open,
            (None, Store::File(path)) => Box::new(File::open(path)?),
            (None, Store::Memory(bytes)) => Box::new(Cursor::new(Shared(bytes.clone()))),
        };
        Ok(self.open.insert(open))
    }
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        self.store.reader()
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.opened()?.read(buffer)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.opened()?.seek(to)
    }
}
