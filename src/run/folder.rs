//! A folder that this process alone may write to.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::file::{RUN_FILE, difference};
use super::kept;
use super::options::{Destination, Shard};
use crate::error::{Result, bad_input, require};
use crate::report::REPORT_FILE;
use crate::setting::OUT;

const LOCK_FILE: &str = ".lock";

pub struct Folder {
    pub path: PathBuf,
    /// The system releases the lock when the process ends, however it ends.
    lock: Option<File>,
    is_new: bool,
}

impl Folder {
    /// Makes and locks the folder that a destination names, if it names one.
    pub fn claim(destination: &Destination, command: &str, shard: Option<Shard>) -> Result<Option<Self>> {
        let (path, numbered) = match destination {
            Destination::Memory => return Ok(None),
            Destination::Folder(path) => (path.clone(), false),
            Destination::NumberedIn(parent) => (next_numbered(parent, command)?, true),
        };
        let path = shard.map_or(path.clone(), |shard| path.join(format!("shard-{}", shard.index)));
        let is_new = numbered || !path.exists();
        fs::create_dir_all(&path).map_err(|error| unwritable(&path, &error))?;
        let mut folder = Self::lock(&path)?;
        folder.is_new = is_new;
        Ok(Some(folder))
    }

    pub fn lock(path: &Path) -> Result<Self> {
        // Windows cannot lock a file that is open only to append.
        let lock = File::options()
            .create(true)
            .read(true)
            .write(true)
            .truncate(false)
            .open(path.join(LOCK_FILE))
            .map_err(|error| unwritable(path, &error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), lock: Some(lock), is_new: false }),
            Err(TryLockError::WouldBlock) => {
                Err(bad_input!("another process is writing to {}; wait for it, or use another {OUT}", path.display()))
            }
            Err(TryLockError::Error(error)) => {
                Err(bad_input!("cannot lock {}: {error}; use a file system with locks", path.display()).about(OUT))
            }
        }
    }

    pub fn holds_run(&self) -> bool {
        self.path.join(RUN_FILE).exists()
    }

    /// Refuses a folder where writing a command's files would replace something else's.
    /// An earlier report with this `config` may be replaced.
    pub fn require_free(&self, command: &str, config: Option<&Value>) -> Result<()> {
        let path = self.path.display();
        require!(!self.holds_run(), "{path} holds another experiment; use another {OUT}");
        if let Ok(text) = fs::read(self.path.join(REPORT_FILE)) {
            let earlier: Value = serde_json::from_slice(&text).unwrap_or_default();
            let cause = match config {
                Some(config) if earlier["command"] == command => difference(&earlier["config"], config),
                _ => Some(format!("it has a {REPORT_FILE} already")),
            };
            return cause.map_or(Ok(()), |cause| {
                Err(bad_input!("{path} holds another experiment: {cause}; use another {OUT}"))
            });
        }
        for entry in fs::read_dir(&self.path).map_err(|error| unwritable(&self.path, &error))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let ours = (name.starts_with(command) || name.starts_with(kept::PREFIX))
                && [".csv", ".png", ".svg", ".pdf", ".caption.txt", ".npy"].iter().any(|ending| name.ends_with(ending));
            require!(!ours, "{path} holds {name}, which could be overwritten; use another {OUT}");
        }
        Ok(())
    }
}

impl Drop for Folder {
    /// A run that was refused leaves no empty folder behind.
    fn drop(&mut self) {
        let is_unused = self.is_new && fs::read_dir(&self.path).is_ok_and(|entries| entries.count() == 1);
        let is_emptied = is_unused && fs::remove_file(self.path.join(LOCK_FILE)).is_ok();
        // Closing is not enough where a forked child still has the file open.
        let _ = self.lock.take().map(|lock| lock.unlock());
        // Windows and NFS keep a removed file in its folder until it is closed.
        if is_emptied {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn unwritable(path: &Path, error: &std::io::Error) -> crate::error::Error {
    bad_input!("cannot write to the output folder {}: {error}", path.display()).about(OUT)
}

/// Creating the folder is what claims its number, so runs that start together cannot share one.
fn next_numbered(parent: &Path, command: &str) -> Result<PathBuf> {
    let entries =
        fs::create_dir_all(parent).and_then(|()| fs::read_dir(parent)).map_err(|error| unwritable(parent, &error))?;
    let numbers =
        entries.flatten().filter_map(|entry| entry.file_name().to_str()?.split_once('-')?.0.parse::<u32>().ok());
    let mut number = numbers.max().map_or(1, |last| u64::from(last) + 1);
    loop {
        let path = parent.join(format!("{number:04}-{command}"));
        match fs::create_dir(&path) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(unwritable(&path, &error)),
        }
    }
}
