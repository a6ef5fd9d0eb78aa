//! Arrays that are read in stretches, as often as is needed, and never held whole.

mod columns;
mod files;
mod lines;
mod model;
mod opening;
pub mod quantised;
mod scales;
pub mod storage;
mod store;

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Kind, Layout};
use super::bytes::{take, unreadable};
use super::common::Parsed;
use super::table::Values;
use crate::error::{Error, Result, bad_input, quoted, require};
use crate::message::Message;
use crate::stats::Tally;
use crate::watch::Phase;
pub use files::Listing;
pub use lines::Lines;
use scales::Scales;
use storage::Storage;
use store::Store;

/// The most values that one thread takes at a time.
const STRETCH: u64 = 1 << 21;
/// Values are read in pieces that fit the second cache, and decoded in tiles that fit the first.
const PIECE: usize = 1 << 15;
pub const TILE: usize = 1 << 11;

/// A named array of values for [`Fit`](crate::Fit). NaN and infinite values are allowed.
#[derive(Clone)]
pub struct Sample {
    pub(crate) name: String,
    /// The file or folder that the user named.
    pub(crate) file: Option<String>,
    /// What a failure to read it is reported of.
    origin: String,
    pub(crate) shape: Vec<u64>,
    source: Source,
    storage: Storage,
    /// What its stored values are to be multiplied by, if it is quantised.
    scales: Option<Arc<Scales>>,
    /// Whether its zeros are read as NaN.
    are_zeros_missing: bool,
    /// These are read as NaN too.
    left_out: Lines,
}

/// Gives the store that holds an array's bytes, and their start in it.
type Open = dyn Fn() -> Parsed<(Store, u64)> + Send + Sync;

/// Lends the bytes of a compressed array to a reader, and then checks their sum.
type Unpack = dyn Fn(&mut dyn FnMut(&mut dyn Read)) -> Parsed<()> + Send + Sync;

#[derive(Clone)]
enum Source {
    Plain {
        store: Store,
        start: u64,
        layout: Layout,
    },
    /// It must be loaded or checked first, and is then plain.
    Unopened {
        open: Arc<Open>,
        layout: Layout,
    },
    /// It can be read only from its start, and so by one thread.
    Packed {
        unpack: Arc<Unpack>,
        layout: Layout,
    },
    Memory(Arc<dyn Fn(Range<usize>) -> Result<Values> + Send + Sync>),
    /// Values, each with how often it occurs. They are not read in stretches, since the counts may be huge.
    Counted(Arc<[(f64, u64)]>),
    /// It holds no numbers that can be read, for this reason.
    Unreadable(Message),
}

impl Source {
    fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Plain { layout, .. } | Self::Unopened { layout, .. } | Self::Packed { layout, .. } => Some(layout),
            _ => None,
        }
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Sample").field("name", &self.name).field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl Sample {
    /// Values in row order.
    pub fn new(name: &str, values: Values, shape: &[usize]) -> Result<Self> {
        let (len, storage) = (values.len(), Storage::of(&as_bytes(&values).0));
        let sample = Self::fetched(name, shape, move |places| Ok(values.at(places)));
        require!(sample.len() == len as u64, "{} has the shape {shape:?}, and {len} values", sample.origin);
        Ok(Self { storage, ..sample })
    }

    /// Values that are kept elsewhere. `fetch` gives those at some places in row order, a few million at most.
    /// It is called from several threads, and more than once for each place.
    pub fn fetched(
        name: &str,
        shape: &[usize],
        fetch: impl Fn(Range<usize>) -> Result<Values> + Send + Sync + 'static,
    ) -> Self {
        let shape = shape.iter().map(|&side| side as u64).collect();
        Self::of(name, shape, Source::Memory(Arc::new(fetch)))
    }

    /// Names the type that the values were converted from, as NumPy and PyTorch do: `int8` or `float8_e4m3fn`, say.
    /// With the arrays' names, that shows which are quantised, and which hold their scales.
    pub fn stored_as(self, dtype: &str) -> Self {
        Self { storage: Storage::named(dtype), ..self }
    }

    /// Names the model that it belongs to, as a file's name does. The arrays of two models are paired by their names.
    pub fn in_model(self, model: &str) -> Self {
        Self { file: Some(model.into()), ..self }
    }

    /// Something that was given among the arrays, and is listed as skipped.
    pub fn unreadable(name: &str, reason: &str) -> Self {
        Self::of(name, Vec::new(), Source::Unreadable(reason.into()))
    }

    fn of(name: &str, shape: Vec<u64>, source: Source) -> Self {
        let storage = match &source {
            Source::Unreadable(_) => Storage::Words,
            _ => source.layout().map_or(Storage::Float, Storage::of),
        };
        let origin = format!("the array {}", quoted(name));
        Self {
            name: name.into(),
            file: None,
            origin,
            shape,
            source,
            storage,
            scales: None,
            are_zeros_missing: false,
            left_out: Lines::default(),
        }
    }

    /// The same, with NaN in some rows and columns.
    pub(crate) fn without(&self, left_out: Lines) -> Self {
        Self { left_out, ..self.clone() }
    }

    /// The length of its last axis.
    pub(crate) fn row_len(&self) -> u64 {
        self.shape.last().copied().unwrap_or(1)
    }

    pub(crate) fn is_in_column_order(&self) -> bool {
        self.source.layout().is_some_and(|layout| layout.fortran_order)
    }

    /// The same, with NaN for each 0.
    pub(crate) fn with_zeros_missing(&self) -> Self {
        let source = match self.counted() {
            Some(rows) => Source::Counted(rows.iter().map(|&(value, count)| (nan_for_zero(value), count)).collect()),
            None => self.source.clone(),
        };
        Self { source, are_zeros_missing: true, ..self.clone() }
    }

    pub(crate) fn counted(&self) -> Option<&[(f64, u64)]> {
        if let Source::Counted(rows) = &self.source { Some(rows) } else { None }
    }

    pub(crate) fn why_unreadable(&self) -> Option<&Message> {
        if let Source::Unreadable(reason) = &self.source { Some(reason) } else { None }
    }

    pub(crate) fn len(&self) -> u64 {
        self.shape.iter().fold(u64::from(self.why_unreadable().is_none()), |len, &side| len.saturating_mul(side))
    }

    /// Its axes, from the one along which the stored values vary slowest.
    pub(crate) fn stored_shape(&self) -> Vec<u64> {
        if self.is_in_column_order() { self.shape.iter().rev().copied().collect() } else { self.shape.clone() }
    }

    /// Tallies each stretch, on all threads, and merges the tallies in an order that depends on the length alone.
    pub(crate) fn scan<T: Tally + Send>(
        &self,
        phase: &Phase<'_>,
        tally: impl Fn(Stretch<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        self.scan_cut(phase, &|place| place, tally)
    }

    /// The same, in stretches that start only where `cut` says. It moves a place back, by under half a stretch.
    pub(crate) fn scan_cut<T: Tally + Send>(
        &self,
        phase: &Phase<'_>,
        cut: Cut<'_>,
        tally: impl Fn(Stretch<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        let read = |places: Range<u64>, layout: &Layout, bytes: &mut dyn Read| {
            tally(Stretch { sample: self, places, layout, bytes, phase })
        };
        match &self.source {
            Source::Plain { store, start, layout } => in_parallel(0..self.len(), cut, &|places| {
                let bytes = store.reader_at(start + places.start * layout.size as u64);
                read(places, layout, &mut bytes.map_err(|cause| self.refusal(cause))?)
            }),
            Source::Memory(fetch) => in_parallel(0..self.len(), cut, &|places| {
                let values = fetch(places.start as usize..places.end as usize)?;
                let (layout, mut bytes) = as_bytes(&values);
                read(places, &layout, &mut bytes)
            }),
            Source::Packed { unpack, layout } => {
                let mut found = Err(Error::Interrupted);
                let checked = unpack(&mut |bytes| {
                    found = in_turn(0..self.len(), cut, &mut |places| read(places, layout, bytes)).and_then(|tally| {
                        let after = take(bytes, 1).map_err(|cause| self.refusal(cause))?;
                        if after.is_empty() { Ok(tally) } else { Err(self.refusal(layout.runs_on())) }
                    });
                });
                checked.map_err(|cause| self.refusal(cause)).and(found)
            }
            Source::Unopened { .. } => unreachable!("a sample is opened before it is read"),
            Source::Counted(_) => unreachable!("values with counts are tallied row by row"),
            Source::Unreadable(reason) => Err(self.refusal(reason.clone())),
        }
    }

    fn refusal(&self, cause: Message) -> Error {
        bad_input!("{}: {cause}", self.origin)
    }
}

/// Subnormal values count too, since a histogram cannot tell them all from 0.
fn nan_for_zero(value: f64) -> f64 {
    if value.abs() < f64::MIN_POSITIVE { f64::NAN } else { value }
}

fn as_bytes(values: &Values) -> (Layout, &[u8]) {
    let (kind, size, bytes) = match values {
        Values::Bytes(values) => (Kind::Unsigned, 1, &values[..]),
        Values::Singles(values) => (Kind::Float, 4, bytemuck::cast_slice(values)),
        Values::Floats(values) => (Kind::Float, 8, bytemuck::cast_slice(values)),
    };
    let big_endian = cfg!(target_endian = "big");
    (Layout { kind, size, big_endian, fortran_order: false, shape: Vec::new(), ends_file: false }, bytes)
}

type Cut<'a> = &'a (dyn Fn(u64) -> u64 + Sync);

/// `None` for one stretch.
fn halves(places: &Range<u64>, cut: Cut<'_>) -> Option<[Range<u64>; 2]> {
    let middle = cut(places.start.midpoint(places.end));
    (places.end - places.start > STRETCH).then_some([places.start..middle, middle..places.end])
}

fn merged<T: Tally>(mut first: T, second: T) -> T {
    first.merge(&second);
    first
}

fn in_parallel<T: Tally + Send>(
    places: Range<u64>,
    cut: Cut<'_>,
    tally: &(impl Fn(Range<u64>) -> Result<T> + Sync),
) -> Result<T> {
    let Some([first, second]) = halves(&places, cut) else { return tally(places) };
    let (first, second) = rayon::join(|| in_parallel(first, cut, tally), || in_parallel(second, cut, tally));
    Ok(merged(first?, second?))
}

fn in_turn<T: Tally>(places: Range<u64>, cut: Cut<'_>, tally: &mut impl FnMut(Range<u64>) -> Result<T>) -> Result<T> {
    let Some([first, second]) = halves(&places, cut) else { return tally(places) };
    Ok(merged(in_turn(first, cut, tally)?, in_turn(second, cut, tally)?))
}

/// Neighbouring values of a sample.
pub struct Stretch<'a> {
    sample: &'a Sample,
    places: Range<u64>,
    layout: &'a Layout,
    bytes: &'a mut dyn Read,
    phase: &'a Phase<'a>,
}

impl Stretch<'_> {
    /// Hands over up to [`TILE`] values at a time, with the place of the first.
    pub fn for_each_tile(self, mut visit: impl FnMut(u64, &[f64])) -> Result<()> {
        self.phase.advance(0)?;
        let (size, mut place) = (self.layout.size, self.places.start);
        let (mut piece, mut tile) = (Vec::new(), [0.0; TILE]);
        while place < self.places.end {
            piece.resize(size * (self.places.end - place).min(PIECE as u64) as usize, 0);
            self.bytes.read_exact(&mut piece).map_err(|error| self.sample.refusal(unreadable(error)))?;
            for bytes in piece.chunks(size * TILE) {
                let values = &mut tile[..bytes.len() / size];
                self.layout.decode_into(bytes, values);
                self.sample.scales.iter().for_each(|scales| scales.apply(place, values));
                if self.sample.are_zeros_missing {
                    values.iter_mut().for_each(|value| *value = nan_for_zero(*value));
                }
                self.sample.left_out.blank(self.sample.row_len(), place, values);
                visit(place, values);
                place += values.len() as u64;
            }
            self.phase.advance(piece.len() / size)?;
        }
        Ok(())
    }
}
