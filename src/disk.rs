//! Reads files without waiting for one, and replaces them without losing one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use tempfile::TempPath;

use crate::source::{Source, shown};

const DRAFT_PREFIX: &str = ".dslcheck-draft-";
/// A younger draft may belong to a run that is still at work.
const DRAFT_LIFETIME: Duration = Duration::from_mins(10);

/// Whether something claims to be this file. A broken link does, and so must not pass for absent.
pub(crate) fn is_there(path: &Path) -> bool {
    let is_absent = |error: io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    };
    !path.symlink_metadata().is_err_and(is_absent) && !path.is_dir()
}

/// To open a pipe would wait for a writer, and a device may never end. Returns the file's size.
pub(crate) fn require_regular(path: &Path) -> io::Result<u64> {
    let found = path.metadata()?;
    if found.is_file() {
        Ok(found.len())
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    require_regular(path).and_then(|_| fs::read(path)).with_context(|| cannot_read(path))
}

/// A requirements, settings or baseline file.
pub(crate) fn read_source(path: &Path) -> Result<Arc<Source>> {
    require_regular(path).with_context(|| cannot_read(path))?;
    Source::read(path)
}

pub(crate) fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", shown(path))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", shown(path))
}

/// Writes every file beside its place before it replaces any, in order. So a full disk or a
/// read-only folder changes nothing, and a kill leaves each file whole, old or new.
pub(crate) fn replace_all<'a>(files: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<()> {
    let drafts: Vec<Draft> = drafts(files).try_collect()?;
    drafts.into_iter().try_for_each(Draft::publish)
}

/// A file's new content, written beside its place. Dropping it removes it.
pub(crate) struct Draft<'a> {
    path: &'a Path,
    /// Where the path leads, so that a link stays a link.
    place: PathBuf,
    file: TempPath,
}

impl Draft<'_> {
    /// Replaces the file, in one step.
    pub(crate) fn publish(self) -> Result<()> {
        self.file.persist(&self.place).with_context(|| cannot_write(self.path))
    }
}

/// Writes each draft as it is asked for.
pub(crate) fn drafts<'a>(
    files: impl IntoIterator<Item = (&'a Path, &'a [u8])>,
) -> impl Iterator<Item = Result<Draft<'a>>> {
    let place = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let files = files.into_iter().map(|(path, content)| (path, place(path), content)).collect_vec();
    for folder in files.iter().map(|(_, place, _)| folder_of(place)).unique() {
        remove_drafts(&folder);
    }
    files.into_iter().map(|(path, place, content)| {
        let file = draft(&place, content).with_context(|| cannot_write(path))?;
        Ok(Draft { path, place, file })
    })
}

fn folder_of(file: &Path) -> PathBuf {
    Path::new(".").join(file).with_file_name("")
}

/// Those that a killed run left behind.
fn remove_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_draft = entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX);
        if is_draft && age() > Some(DRAFT_LIFETIME) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The draft is closed, since there may be more of them than a process may keep open.
fn draft(place: &Path, content: &[u8]) -> io::Result<TempPath> {
    let folder = folder_of(place);
    fs::create_dir_all(&folder)?;
    let create = |path: &Path| File::create_new(path);
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, create)?;
    let (mut file, path) = draft.into_parts();
    file.write_all(content)?;
    if let Ok(old) = place.metadata() {
        // Only root may do this, and it should: a container often works on a user's checkout.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()?;
    Ok(path)
}
