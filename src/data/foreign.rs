//! Formats that are not read, each with the way to a file that is.

use super::cifar;

const GGUF: &str = "is a GGUF model; convert it with numpy.savez('x.npz', **{t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(FILE).tensors})";
const ONNX: &str = "is an ONNX model; convert it with numpy.savez('x.npz', **{t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(FILE).graph.initializer})";
const ARFF: &str = "is ARFF; convert it with pandas.DataFrame(scipy.io.arff.loadarff(FILE)[0]).map(lambda v: v.decode() if type(v) is bytes else v).to_csv('x.csv', index=False)";
const PICKLE: &str = "is a Python pickle, which could run code and is not read; convert it with numpy.save('x.npy', pandas.read_pickle(FILE))";
const TORCH: &str = "is TorchScript, or a checkpoint that was packed again; convert it with torch.save(torch.jit.load(FILE).state_dict(), 'x.pt'), or save it again with torch.load and torch.save";

/// By a file's first bytes.
pub fn file(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0x80, 2..=5, ..] => PICKLE,
        _ if head.starts_with(b"MATLAB 7.3") => {
            "is a MATLAB 7.3 file, which is HDF5; save it again with save('x.mat', 'X', '-v7')"
        }
        _ if head.starts_with(b"\x89HDF") => "is HDF5; convert it with numpy.save('x.npy', h5py.File(FILE)[NAME])",
        [b'P', b'A', b'R', b'1', 0x15, ..] => {
            "is Parquet; convert it with pandas.read_parquet(FILE).to_csv('x.csv', index=False)"
        }
        _ if head.starts_with(b"ARROW1\0\0") || head.starts_with(b"FEA1\0\0\0\0") => {
            "is Feather, or Arrow; convert it with pandas.read_feather(FILE).to_csv('x.csv', index=False)"
        }
        [b'G', b'G', b'U', b'F', 0..=9, 0, ..] => GGUF,
        // The version of the format, and then the maker's name or the graph. An image of class 8 can start so too.
        [8, 3..=20, 0x12 | 0x3a, ..] if !cifar::recognises(head) => ONNX,
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => {
            "is packed with bzip2: unpack it first, with bunzip2"
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "is packed with xz: unpack it first, with unxz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "is packed with Zstandard: unpack it first, with unzstd",
        _ if head.get(257..262) == Some(b"ustar") => "is a tar archive: unpack it, and name a file or folder in it",
        _ => return None,
    })
}

/// By a text's first line that is no comment.
pub fn text(text: &str) -> Option<&'static str> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('%'));
    let (first, second) = (lines.next()?, lines.next().unwrap_or_default());
    let is_object = |line: &str| line.starts_with('{') && line.ends_with('}') && line.contains("\":");
    Some(match () {
        () if first.starts_with("version https://git-lfs.") => {
            "is a Git LFS pointer, and not the file that it stands for; fetch that with `git lfs pull`, in its repository"
        }
        () if first.get(..9).is_some_and(|word| word.eq_ignore_ascii_case("@relation")) => ARFF,
        () if is_object(first) && is_object(second) => {
            "is JSON Lines; convert it with pandas.read_json(FILE, lines=True).to_csv('x.csv', index=False)"
        }
        () => return None,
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
