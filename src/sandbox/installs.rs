//! The part of the cache that holds installed releases. Several runs may use it at once.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::config::cache_folder;
use crate::source::absolute;

/// Starts the name of every folder that only lives as long as a run.
const SCRATCH: &str = "scratch-";

/// While one exists, nobody clears the folder.
pub(crate) struct Installs {
    folder: PathBuf,
    _lock: File,
}

impl Installs {
    pub(crate) fn location() -> Result<PathBuf> {
        let cache = cache_folder().context("found no cache folder; set DSLCHECK_CACHE_DIR")?;
        Ok(absolute(&cache.join("installs")))
    }

    pub(crate) fn open() -> Result<Self> {
        let folder = Self::location()?;
        let lock = lock_file(&folder.with_extension("lock"))?;
        if lock.try_lock().is_ok() {
            // No other run is alive, so these were left by one that was killed.
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            for entry in
                entries.filter(|one| one.file_name().to_string_lossy().starts_with(SCRATCH))
            {
                let _ = fs::remove_dir_all(entry.path());
            }
            let _ = lock.unlock();
        }
        // Some network file systems have no locks. Renames alone keep the installs whole.
        let _ = lock.lock_shared();
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn scratch(&self) -> Result<TempDir> {
        scratch(&self.folder)
    }

    /// The folders of the finished installs, in order.
    pub(crate) fn list() -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(Self::location()?).into_iter().flatten().flatten();
        let kept = entries.filter(|one| !one.file_name().to_string_lossy().starts_with(SCRATCH));
        let mut folders: Vec<_> = kept.map(|one| one.path()).filter(|one| one.is_dir()).collect();
        folders.sort();
        Ok(folders)
    }

    /// Removes every install. Recorded snapshots lie beside this folder, and stay.
    pub(crate) fn clear() -> Result<()> {
        let folder = Self::location()?;
        if !folder.exists() {
            return Ok(());
        }
        let lock = lock_file(&folder.with_extension("lock"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another dslcheck is using {}; try again when it has ended", folder.display());
        }
        // Renamed first, so that an interruption leaves no half of an install under its name.
        let doomed = scratch(&folder)?;
        let failure = || format!("cannot clear {}", folder.display());
        for install in Self::list()? {
            let name = install.file_name().unwrap_or_default();
            fs::rename(&install, doomed.path().join(name)).with_context(failure)?;
        }
        fs::remove_dir_all(&folder).with_context(failure)
    }
}

/// In bytes. uv links one file into many installs, and such a file counts once.
pub(crate) fn disk_use(folder: &Path) -> u64 {
    distinct_files(folder).map(|(file, _)| file.len()).sum()
}

/// The bytes that removing the folder would not free, because uv's cache links to the same files.
pub(crate) fn linked_elsewhere(folder: &Path) -> u64 {
    let is_shared = |file: &fs::Metadata, names| links(file).is_some_and(|(_, all)| all > names);
    let shared = distinct_files(folder).filter(|(file, names)| is_shared(file, *names));
    shared.map(|(file, _)| file.len()).sum()
}

/// Each file below the folder, with the number of names that it has there.
fn distinct_files(folder: &Path) -> impl Iterator<Item = (fs::Metadata, u64)> {
    let entries = WalkDir::new(folder).into_iter().flatten().flat_map(|entry| entry.metadata());
    let (mut linked, mut single) = (FxHashMap::default(), Vec::new());
    for file in entries.filter(fs::Metadata::is_file) {
        match links(&file) {
            Some((inode, _)) => linked.entry(inode).or_insert((file, 0)).1 += 1,
            None => single.push((file, 1)),
        }
    }
    linked.into_values().chain(single)
}

/// The inode and the number of links of a file that has several.
#[cfg(unix)]
fn links(file: &fs::Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    (file.nlink() > 1).then(|| (file.ino(), file.nlink()))
}

#[cfg(not(unix))]
fn links(_: &fs::Metadata) -> Option<(u64, u64)> {
    None
}

pub(super) fn scratch(parent: &Path) -> Result<TempDir> {
    fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(SCRATCH).tempdir_in(parent))
        .with_context(|| format!("cannot create a folder in {}", parent.display()))
}

pub(super) fn lock_file(path: &Path) -> Result<File> {
    let open = |()| File::options().read(true).append(true).create(true).open(path);
    let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(open);
    file.with_context(|| format!("cannot create {}", path.display()))
}
