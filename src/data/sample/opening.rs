//! Makes a sample ready to be read several times, in row order and on all cores.

use std::io;
use std::sync::Arc;

use super::store::Store;
use super::{Sample, Source};
use crate::data::array::Layout;
use crate::data::bytes::{take, unreadable};
use crate::data::common::Parsed;
use crate::error::Result;
use crate::memory::room_for;

/// The largest array that is held in memory to be inflated only once, or to be put in row order.
const MOST_HELD: u64 = 1 << 30;

fn can_be_held(layout: &Layout) -> bool {
    // Each core may have one, and a second copy while it is reordered.
    let copies = 2.0 * rayon::current_num_threads() as f64;
    layout.bytes().is_some_and(|bytes| bytes <= MOST_HELD && room_for(copies * bytes as f64).is_ok())
}

/// All of an array's bytes, which must be all that is left.
fn whole(source: &mut dyn io::Read, layout: &Layout) -> Parsed<Vec<u8>> {
    let bytes = take(source, layout.bytes().unwrap_or(0) + 1)?;
    layout.require_length(bytes.len() as u64).map(|()| bytes)
}

fn held(bytes: Vec<u8>, layout: &Layout) -> Source {
    let store = Store::Memory(Arc::new(layout.in_row_order(bytes)));
    Source::Plain { store, start: 0, layout: Layout { fortran_order: false, ..layout.clone() } }
}

impl Source {
    fn opened(&self) -> Parsed<Self> {
        match self {
            Self::Unopened { open, layout } => {
                let (store, start) = open()?;
                Self::Plain { store, start, layout: layout.clone() }.opened()
            }
            Self::Packed { unpack, layout } if can_be_held(layout) => {
                let mut found = Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
                unpack(&mut |bytes| found = whole(bytes, layout))?;
                Ok(held(found?, layout))
            }
            Self::Plain { store, start, layout } if layout.fortran_order && can_be_held(layout) => {
                let bytes = &mut io::Read::take(store.reader_at(*start)?, layout.bytes().unwrap_or(0));
                Ok(held(whole(bytes, layout)?, layout))
            }
            _ => Ok(self.clone()),
        }
    }
}

impl Sample {
    /// What it holds in memory is freed with it, so a model's arrays are opened one by one.
    pub(crate) fn opened(&self) -> Result<Self> {
        Ok(Self { source: self.source.opened().map_err(|cause| self.refusal(cause))?, ..self.clone() })
    }
}
