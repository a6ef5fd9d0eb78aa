//! Formats that are not read, each with the way to a file that is.

use std::path::Path;

const PICKLE: &str = "is a Python pickle, which could run code and is not read; convert it with numpy.save('x.npy', pandas.read_pickle(FILE))";
const TORCH: &str = "is a PyTorch .pt file, which is a pickle and is not read; convert it with numpy.save('x.npy', torch.load(FILE).float().numpy())";
const CIFAR: &str = "holds CIFAR in its pickled Python form, as torchvision downloads it; download and unpack the binary form, https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz";

/// By a file's first bytes.
pub fn file(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0x80, 2, 0x8a, 10, 0x6c, 0xfc, ..] => TORCH,
        [0x80, 2..=5, ..] => PICKLE,
        _ if head.starts_with(b"MATLAB 7.3") => {
            "is a MATLAB 7.3 file, which is HDF5; save it again with save('x.mat', 'X', '-v7')"
        }
        _ if head.starts_with(b"\x89HDF") => "is HDF5; convert it with numpy.save('x.npy', h5py.File(FILE)[NAME])",
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            "is Parquet; convert it with pandas.read_parquet(FILE).to_csv('x.csv', index=False)"
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => {
            "is packed with bzip2: unpack it first, with bunzip2"
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "is packed with xz: unpack it first, with unxz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "is packed with Zstandard: unpack it first, with unzstd",
        _ if head.get(257..262) == Some(b"ustar") => "is a tar archive: unpack it, and name a file or folder in it",
        _ => return None,
    })
}

/// By the names in a zip archive.
pub fn archive(names: &[String]) -> Option<&'static str> {
    let has = |wanted: &str| names.iter().any(|name| name.rsplit('/').next() == Some(wanted));
    if has("data.pkl") {
        Some(TORCH)
    } else if ["format.npy", "shape.npy", "data.npy"].into_iter().all(has) {
        Some("is a SciPy sparse .npz; convert it with scipy.io.mmwrite('x.mtx', scipy.sparse.load_npz(FILE))")
    } else {
        let has_arrays = names.iter().any(|name| name.ends_with(".npy"));
        (!has_arrays).then_some("is a zip archive with no .npy array in it; save a spreadsheet as CSV")
    }
}

/// For a folder with no binary batches.
pub fn folder(path: &Path) -> &'static str {
    match ["data_batch_1", "test_batch", "cifar-10-batches-py"].iter().any(|name| path.join(name).exists()) {
        true => CIFAR,
        false => "is a folder with no CIFAR-10 .bin batches in it; name a file",
    }
}
