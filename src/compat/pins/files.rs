//! The requirement files as edited so far, in memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::install::Install;
use super::{Pin, Refusal, encoding};
use crate::compat::Change;
use crate::config::Overlay;
use crate::disk;
use crate::source::{Source, absolute, shown};

/// Some offsets of a file's text, and the text that replaces them.
pub(super) type Splice = (Range<usize>, String);

/// The change of one requirement.
pub(super) struct Edit {
    pub(super) source: Arc<Source>,
    pub(super) splices: Vec<Splice>,
    pub(super) pin: Pin,
}

#[derive(Clone)]
struct EditedFile {
    /// Within the project, and through no link.
    path: PathBuf,
    before: Vec<u8>,
    after: Vec<u8>,
}

/// By their canonical paths.
#[derive(Clone, Default)]
pub(super) struct EditedFiles(BTreeMap<PathBuf, EditedFile>);

impl EditedFiles {
    pub(super) fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.keys().cloned()
    }

    pub(super) fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub(super) fn overlay(&self) -> Overlay {
        self.0.iter().map(|(path, file)| (path.clone(), file.after.clone())).collect()
    }

    /// The files that these further edits change, as they then are.
    pub(super) fn with_edits(&self, install: &Install, edits: &[&Edit]) -> Result<Self, Refusal> {
        let (mut edited, mut seen) = (BTreeMap::new(), Vec::new());
        let splices =
            edits.iter().flat_map(|edit| edit.splices.iter().map(move |splice| (edit, splice)));
        // From the end of each file, so that the offsets of the other splices stay true.
        let splices = splices.sorted_by_key(|(_, (span, _))| Reverse(span.start));
        for (Edit { source, pin, .. }, splice @ (span, text)) in splices {
            let refusal =
                |reason: &str| format!("{} {reason}; it needs `{}`", source.path, pin.new);
            let named = Path::new(&source.path);
            let (canonical, path) = locate(install, named).map_err(refusal)?;
            // Two links to one file give each of its requirements twice.
            if seen.contains(&(canonical.clone(), splice)) {
                continue;
            }
            seen.push((canonical.clone(), splice));
            let file = match edited.entry(canonical) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let file = self.current(entry.key(), path).filter(|file| {
                        encoding::decode(named, &file.after)
                            .is_some_and(|text| text == *source.text)
                    });
                    entry.insert(file.ok_or_else(|| refusal("was changed during the run"))?)
                }
            };
            file.after = encoding::splice(named, &file.after, span.clone(), text)
                .ok_or_else(|| refusal("cannot be edited without changing other characters"))?;
        }
        Ok(Self(edited))
    }

    fn current(&self, canonical: &Path, path: PathBuf) -> Option<EditedFile> {
        self.0.get(canonical).cloned().or_else(|| {
            let before = disk::read(canonical).ok()?;
            Some(EditedFile { path, after: before.clone(), before })
        })
    }

    /// Adds these files to the changes of the code. A `setup.py` may be in both.
    pub(super) fn join(self, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        for (canonical, EditedFile { path, before, after }) in self.0 {
            let is_same =
                |change: &&mut Change| change.path.canonicalize().is_ok_and(|own| own == canonical);
            let Some(repaired) = changes.iter_mut().find(is_same) else {
                changes.push(Change { path, before: Some(before), after });
                continue;
            };
            let is_same_base = repaired.before.as_ref() == Some(&before);
            let merged = merge(&before, [&after, &repaired.after]).filter(|_| is_same_base);
            repaired.after = merged.with_context(|| {
                format!(
                    "a pin and a repair both change the same lines of {}, so nothing was changed; \
                     run `compat --write` first",
                    shown(&path)
                )
            })?;
        }
        Ok(changes)
    }
}

/// The canonical path of a file, and its path from the project's root, if it is the project's own.
fn locate(install: &Install, file: &Path) -> Result<(PathBuf, PathBuf), &'static str> {
    let root = &install.checked.root;
    let (Ok(top), Ok(canonical)) = (root.canonicalize(), file.canonicalize()) else {
        return Err("is not a file that can be edited");
    };
    let path = match canonical.strip_prefix(top) {
        Ok(inner) => root.join(inner),
        Err(_) if absolute(file).starts_with(root) => {
            return Err("is behind a link that leaves the project");
        }
        Err(_) => return Err("is outside the project"),
    };
    // A submodule's requirements are not narrowed for the sake of the code around it.
    let holds_errors = |folder: &Path| {
        let mut files = install.errors.iter().map(|error| Path::new(&error.location.source.path));
        files.any(|file| absolute(file).starts_with(folder))
    };
    let mut folders = path.ancestors().take_while(|folder| folder != root);
    if folders.any(|folder| folder.join(".git").exists() && !holds_errors(folder)) {
        return Err("belongs to another repository");
    }
    Ok((canonical, path))
}

/// Both sets of changes to a file. `None` if they touch the same line.
fn merge(base: &[u8], versions: [&[u8]; 2]) -> Option<Vec<u8>> {
    fn lines(bytes: &[u8]) -> Vec<&[u8]> {
        bytes.split_inclusive(|byte| *byte == b'\n').collect()
    }
    let base = lines(base);
    let mut hunks = Vec::new();
    for version in versions.map(lines) {
        let operations = capture_diff_slices(Algorithm::Myers, &base, &version);
        let changed = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
        hunks.extend(changed.map(|hunk| (hunk.old_range(), version[hunk.new_range()].concat())));
    }
    hunks.sort_by_key(|(old, _)| (old.start, old.end));
    let (mut merged, mut copied) = (Vec::new(), 0);
    for (old, new) in hunks {
        merged.extend(base.get(copied..old.start)?.concat());
        merged.extend(new);
        copied = old.end;
    }
    merged.extend(base[copied..].concat());
    Some(merged)
}
