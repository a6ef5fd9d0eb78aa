//! The samples that a file holds: each of its arrays, or the columns of its table.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use pytorch_reader::{PytorchReader, Tensor};
use zip::{CompressionMethod, ZipArchive};

use super::store::Store;
use super::{Open, Sample, Source, Unpack, columns, model};
use crate::data::array::Layout;
use crate::data::bytes::{ByteSource, take, take_all, unreadable};
use crate::data::common::Parsed;
use crate::data::container::{MAX_LAYERS, arrays_in, damaged, is_gzip, is_zip, read_layer};
use crate::data::table::{Table, refused};
use crate::data::{Frame, ReadOptions, checkpoint, hub, idx, matlab, npy, safetensors};
use crate::error::{Result, bad_input, quoted};
use crate::memory::room_for;
use crate::message::{Message, message};

/// Enough to tell the binary formats apart.
const HEAD: u64 = 512;
/// The name of an array that has none, and no file.
const UNNAMED: &str = "values";

#[derive(Default)]
pub struct Listing {
    pub samples: Vec<Sample>,
    /// The table whose columns they are, which knows what was passed over.
    pub table: Option<Arc<Table>>,
}

impl Listing {
    /// Of a file, or of a model's folder. Only headers are read, unless it is a table or a pipe.
    pub fn of_path(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut listing =
            if path.is_dir() { list_model(&hub::snapshot(path)?, options)? } else { Self::of_file(path, options)? };
        listing.samples.iter_mut().for_each(|sample| sample.file = Some(path.display().to_string()));
        Ok(listing)
    }

    pub fn of_stream(stream: &mut dyn Read, origin: &str, options: &ReadOptions) -> Result<Self> {
        Self::of_store(Store::holding(stream), UNNAMED, origin, options)
    }

    pub fn of_frame(frame: Frame, options: &ReadOptions) -> Result<Self> {
        of_table(frame, UNNAMED, options).map_err(refused)
    }

    pub(super) fn of_file(path: &Path, options: &ReadOptions) -> Result<Self> {
        let store = File::open(path).map_err(unreadable).and_then(|mut file| match path.is_file() {
            true => Ok(Store::File(path.into())),
            false => Store::holding(&mut file),
        });
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default();
        Self::of_store(store, &stem.to_string_lossy(), &path.display().to_string(), options)
    }

    fn of_store(store: Parsed<Store>, name: &str, origin: &str, options: &ReadOptions) -> Result<Self> {
        let listed = store.and_then(|store| list(&store, name, options, 0));
        let mut listing = listed.map_err(|cause| bad_input!("{origin}: {cause}"))?;
        let is_one_of_many = listing.samples.len() > 1;
        for sample in &mut listing.samples {
            sample.origin = if is_one_of_many { format!("{origin}, {}", sample.origin) } else { origin.into() };
        }
        Ok(listing)
    }
}

impl From<Vec<Sample>> for Listing {
    fn from(samples: Vec<Sample>) -> Self {
        Self { samples, table: None }
    }
}

/// `name` is for an array that has none of its own.
fn list(store: &Store, name: &str, options: &ReadOptions, layer: usize) -> Parsed<Listing> {
    let head = take(&mut store.reader(), HEAD)?;
    if safetensors::recognises(&head) {
        of_safetensors(store).map(Listing::from)
    } else if checkpoint::recognises(&head) {
        of_checkpoint(store).map(Listing::from)
    } else if is_gzip(&head) && layer < MAX_LAYERS {
        of_gzip(store, name, options, layer)
    } else if is_zip(&head) {
        of_archive(store).map(Listing::from)
    } else if matlab::recognises(&head) {
        of_matlab(store).map(Listing::from)
    } else if let Some(read_header) = header_of_one_array(&head) {
        let mut reader = store.reader();
        let (layout, (start, found)) = (read_header(&mut reader)?, reader.place_and_rest()?);
        layout.require_length(found)?;
        Ok(vec![plain(name, store, start, layout)].into())
    } else {
        let frame = read_layer(ByteSource::Stream(&mut store.reader()), options, layer)?;
        of_table(frame, name, options)
    }
}

type ReadHeader = fn(&mut dyn Read) -> Parsed<Layout>;

fn header_of_one_array(head: &[u8]) -> Option<ReadHeader> {
    match head.starts_with(npy::MAGIC) {
        true => Some(|source| npy::layout(&npy::header(source)?)),
        false => idx::recognises(head).then_some(idx::layout),
    }
}

fn plain(name: &str, store: &Store, start: u64, layout: Layout) -> Sample {
    Sample::of(name, layout.shape.clone(), Source::Plain { store: store.clone(), start, layout })
}

fn packed(name: &str, layout: Layout, unpack: Arc<Unpack>) -> Sample {
    Sample::of(name, layout.shape.clone(), Source::Packed { unpack, layout })
}

fn unopened(name: &str, layout: Layout, open: Arc<Open>) -> Sample {
    Sample::of(name, layout.shape.clone(), Source::Unopened { open, layout })
}

fn skipped(name: &str, reason: Message) -> Sample {
    Sample::of(name, Vec::new(), Source::Unreadable(reason))
}

fn of_safetensors(store: &Store) -> Parsed<Vec<Sample>> {
    let mut reader = store.reader();
    let (tensors, (start, found)) = (safetensors::tensors(&mut reader)?, reader.place_and_rest()?);
    let claimed = tensors.iter().map(|(_, tensor)| tensor.data_offsets.1 as u64).max().ok_or("holds no array")?;
    if let Some((name, _)) = tensors.iter().find(|(_, tensor)| tensor.data_offsets.1 as u64 > found) {
        return Err(message!(
            "is truncated at {found} bytes of data: its header claims {claimed}, and {} is cut off",
            quoted(name)
        ));
    }
    let sample = |(name, tensor): &(String, _)| match safetensors::layout(name, tensor) {
        Ok(layout) => plain(name, store, start + tensor.data_offsets.0 as u64, layout),
        Err(reason) => skipped(name, reason),
    };
    Ok(tensors.iter().map(sample).collect())
}

fn of_checkpoint(store: &Store) -> Parsed<Vec<Sample>> {
    let bytes = || take_all(&mut store.reader());
    let opened = match store {
        Store::File(path) => PytorchReader::new(path),
        Store::Memory(_) => PytorchReader::from_bytes(bytes()?, None),
    };
    let sample = |tensor: Tensor| {
        let (name, layout) = (tensor.name.clone(), checkpoint::layout(&tensor));
        let open: Arc<Open> = Arc::new(move || {
            room_for(tensor.byte_len() as f64)?;
            Ok((Store::Memory(Arc::new(tensor.read().map_err(unreadable)?)), 0))
        });
        unopened(&name, layout, open)
    };
    Ok(checkpoint::tensors(opened, bytes)?.into_iter().map(sample).collect())
}

/// One array is inflated when its turn comes. Several would each be sought from the start, so they are held.
fn of_gzip(store: &Store, name: &str, options: &ReadOptions, layer: usize) -> Parsed<Listing> {
    let store = store.clone();
    let inflated = move || MultiGzDecoder::new(store.reader());
    let Some(read_header) = header_of_one_array(&take(&mut inflated(), HEAD)?) else {
        return list(&Store::holding(&mut inflated())?, name, options, layer + 1);
    };
    let layout = read_header(&mut inflated())?;
    let unpack: Arc<Unpack> = Arc::new(move |read| {
        let mut bytes = inflated();
        read_header(&mut bytes).map(|_| read(&mut bytes))
    });
    Ok(vec![packed(name, layout, unpack)].into())
}

fn of_archive(store: &Store) -> Parsed<Vec<Sample>> {
    let mut archive = ZipArchive::new(store.reader()).map_err(damaged)?;
    let arrays = arrays_in(&mut archive)?;
    let sample = |(index, name): (usize, String)| {
        let mut member = archive.by_index(index).map_err(damaged)?;
        let layout = match npy::layout(&npy::header(&mut member)?) {
            Ok(layout) => layout,
            Err(reason) => return Ok(skipped(&name, reason)),
        };
        let is_stored = member.compression() == CompressionMethod::Stored;
        let end = member.data_start().filter(|_| is_stored).map(|start| start + member.compressed_size());
        drop(member);
        let archive = archive.clone();
        let unpack: Arc<Unpack> = Arc::new(move |read| {
            let mut archive = archive.clone();
            let mut bytes = archive.by_index(index).map_err(damaged)?;
            npy::header(&mut bytes).map(|_| read(&mut bytes))
        });
        Ok(match end {
            Some(end) => unopened(&name, layout.clone(), in_place(store.clone(), end, layout, unpack)),
            None => packed(&name, layout, unpack),
        })
    };
    arrays.into_iter().map(sample).collect()
}

/// An archive's array that is not compressed is read through once to check its sum, and then read where it lies.
fn in_place(store: Store, end: u64, layout: Layout, unpack: Arc<Unpack>) -> Arc<Open> {
    Arc::new(move || {
        let mut found = Ok(0);
        unpack(&mut |bytes| found = io::copy(&mut io::BufReader::with_capacity(1 << 17, bytes), &mut io::sink()))?;
        let found = found.map_err(unreadable)?;
        layout.require_length(found).map(|()| (store.clone(), end - found))
    })
}

fn of_matlab(store: &Store) -> Parsed<Vec<Sample>> {
    let sample = |(name, place): (String, matlab::Place)| {
        let (mut variable, store) = (place.open(store.reader())?, store.clone());
        if let Err(reason) = variable.require_numbers() {
            return Ok(skipped(&name, reason));
        }
        let unpack: Arc<Unpack> = Arc::new(move |read| {
            let mut variable = place.open(store.reader())?;
            read(&mut variable.values()?.1);
            variable.finish()
        });
        let (layout, _) = variable.values()?;
        Ok(packed(&name, layout, unpack))
    };
    matlab::variables(&mut store.reader())?.into_iter().map(sample).collect()
}

fn of_table(frame: Frame, name: &str, options: &ReadOptions) -> Parsed<Listing> {
    let table = frame.into_numbers(options)?;
    Ok(Listing { samples: columns::samples(&table, name)?, table: Some(table) })
}

/// A folder of shards, as one model.
fn list_model(folder: &Path, options: &ReadOptions) -> Result<Listing> {
    let mut samples = Vec::new();
    for shard in model::shards(folder)? {
        samples.extend(Listing::of_file(&folder.join(shard), options)?.samples);
    }
    samples.sort_by(|a, b| natord::compare(&a.name, &b.name).then(a.name.cmp(&b.name)));
    match samples.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some([twice, _]) => {
            Err(bad_input!("{}: two of its files hold {}; name the files", folder.display(), quoted(&twice.name)))
        }
        _ => Ok(samples.into()),
    }
}
