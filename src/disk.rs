//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

/// The pauses between tries of a rename, which come to eight seconds.
const PAUSES_MS: [u64; 12] = [5, 10, 25, 50, 100, 200, 400, 800, 1400, 1500, 1500, 2000];

/// Replaces a file so that a crash or a full disk leaves either the old one or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    fill_atomically(path, |file| file.write_all(bytes))
}

/// The same for contents that are made piece by piece.
pub fn fill_atomically(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let draft = path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()));
    // It is closed before the rename, which some shares refuse for an open file.
    let filled = File::create(&draft).and_then(|mut file| fill(&mut file).and_then(|()| sync(&file)));
    let written = filled.and_then(|()| patiently(|| fs::rename(&draft, path), std::thread::sleep));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    } else if let Some(Ok(folder)) = path.parent().map(File::open) {
        // Makes the rename itself durable, on the systems that can sync a folder.
        let _ = folder.sync_all();
    }
    written.map_err(Error::write(path))
}

/// As far as the file system can. On macOS `sync_all` asks for a full flush, which an SMB share does not have.
fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    #[cfg(unix)]
    let synced = synced.or_else(|error| if is_unsupported(&error) { Ok(rustix::fs::fsync(file)?) } else { Err(error) });
    synced.or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

fn is_unsupported(error: &io::Error) -> bool {
    #[cfg(unix)]
    let codes = {
        use rustix::io::Errno;
        [Errno::NOTSUP, Errno::INVAL, Errno::NOTTY].map(Errno::raw_os_error)
    };
    // ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
    #[cfg(not(unix))]
    let codes = [1, 50];
    error.kind() == ErrorKind::Unsupported || error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Tries again while the file is held, as a virus scanner or a reader holds it on Windows and on its shares.
fn patiently(mut step: impl FnMut() -> io::Result<()>, mut pause: impl FnMut(Duration)) -> io::Result<()> {
    let is_held = |error: &io::Error| {
        // ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION have no kind.
        (cfg!(windows) && matches!(error.raw_os_error(), Some(32 | 33)))
            || matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy)
    };
    for milliseconds in PAUSES_MS {
        match step() {
            Err(error) if is_held(&error) => pause(Duration::from_millis(milliseconds)),
            outcome => return outcome,
        }
    }
    step()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_held_file_is_waited_for_and_not_for_ever() {
        let run = |kind: ErrorKind, failures: usize| {
            let (mut errors, mut waited) = (std::iter::repeat_n(kind, failures), Duration::ZERO);
            let outcome = patiently(|| errors.next().map_or(Ok(()), |kind| Err(kind.into())), |pause| waited += pause);
            (outcome.is_ok(), waited.as_millis())
        };
        assert_eq!(run(ErrorKind::PermissionDenied, 2), (true, 15));
        assert_eq!(run(ErrorKind::ResourceBusy, 99), (false, 7990));
        assert_eq!(run(ErrorKind::StorageFull, 1), (false, 0));
    }

    #[test]
    #[cfg(unix)]
    fn a_file_that_cannot_be_synced_is_no_failure_but_a_full_disk_is() {
        let (_reader, writer) = io::pipe().unwrap();
        let file = File::from(std::os::fd::OwnedFd::from(writer));
        assert!(file.sync_all().is_err() && sync(&file).is_ok());
        assert!([rustix::io::Errno::NOSPC, rustix::io::Errno::IO].iter().all(|&code| !is_unsupported(&code.into())));
    }
}
