//! Requirements and settings files as they would be after an edit that is not written yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::source::{Source, shown};

/// The new bytes of each file, by its canonical path, so that every link to a file sees the edit.
#[derive(Clone, Default)]
pub(crate) struct Overlay(BTreeMap<PathBuf, Vec<u8>>);

impl FromIterator<(PathBuf, Vec<u8>)> for Overlay {
    fn from_iter<T: IntoIterator<Item = (PathBuf, Vec<u8>)>>(files: T) -> Self {
        Self(files.into_iter().collect())
    }
}

impl Overlay {
    /// `None` for a file that was not edited.
    pub(crate) fn bytes(&self, path: &Path) -> Option<&[u8]> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&path.canonicalize().ok()?).map(Vec::as_slice)
    }

    /// The edited text, or else the text on the disk.
    pub(crate) fn read(&self, path: &Path) -> Result<Arc<Source>> {
        match self.bytes(path) {
            Some(bytes) => Source::decode(shown(path), bytes),
            None => Source::read(path),
        }
    }
}
