//! A file's bytes before and after, and the writing of them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use memchr::memmem;

use crate::check::Checked;
use crate::config::boundary;
use crate::disk::{self, Draft};
use crate::project::generated::MARK;
use crate::source::shown;
use crate::syntax;

pub(crate) struct Change {
    pub(crate) path: PathBuf,
    /// What the edits were made to. `None` for a new file.
    pub(crate) before: Option<Vec<u8>>,
    pub(crate) after: Vec<u8>,
}

/// Someone saved this file after it was read.
#[derive(Debug)]
pub(super) struct SavedMeanwhile(PathBuf);

impl fmt::Display for SavedMeanwhile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} was saved during the run, so nothing was changed; run it again",
            shown(&self.0)
        )
    }
}

impl std::error::Error for SavedMeanwhile {}

impl Change {
    /// `original` is the text that was read, if the file was there. `None` if nothing changes.
    pub(super) fn new(path: &Path, original: Option<&str>, text: &str) -> Result<Option<Self>> {
        let before = current(path)?;
        let decoded = before.as_ref().map(|bytes| syntax::load(0, || Ok(bytes.clone())).0);
        if decoded.as_deref() != original {
            bail!(SavedMeanwhile(path.into()));
        }
        let after = syntax::encode_like(before.as_deref().unwrap_or_default(), text).with_context(
            || {
                format!(
                    "cannot write {} in its encoding without changing other characters",
                    shown(path)
                )
            },
        )?;
        Ok((before.as_ref() != Some(&after)).then(|| Self { path: path.into(), before, after }))
    }

    /// Changes every file or none, unless one is saved in the moment in which they are replaced.
    pub(crate) fn write_all(changes: &[Self], is_interrupted: &dyn Fn() -> bool) -> Result<()> {
        // Generated modules come first, so that after a kill no file uses an adapter that is missing.
        let is_generated = |change: &Self| memmem::find(&change.after, MARK.as_bytes()).is_some();
        let ordered =
            changes.iter().sorted_by_cached_key(|change| !is_generated(change)).collect_vec();
        let mut drafts: Vec<Draft> = Vec::new();
        for draft in disk::drafts(ordered.iter().map(|change| (&*change.path, &*change.after))) {
            drafts.push(draft?);
            if is_interrupted() {
                bail!("interrupted, so nothing was changed");
            }
        }
        if let Some(saved) = ordered.iter().find(|change| change.is_outdated()) {
            bail!(SavedMeanwhile(saved.path.clone()));
        }
        for (index, (draft, change)) in drafts.into_iter().zip(ordered).enumerate() {
            if change.is_outdated() {
                bail!(
                    "{} was saved just now, so only {index} of {} files were changed; run it again",
                    shown(&change.path),
                    changes.len()
                );
            }
            draft.publish()?;
        }
        Ok(())
    }

    fn is_outdated(&self) -> bool {
        current(&self.path).ok().is_none_or(|bytes| bytes != self.before)
    }
}

fn current(path: &Path) -> Result<Option<Vec<u8>>> {
    disk::is_there(path).then(|| disk::read(path)).transpose()
}

/// Why a file is not the project's to edit, if there is a reason.
pub(super) fn foreign_owner(checked: &Checked, path: &Path) -> Option<String> {
    let top = boundary(&checked.root).unwrap_or(&checked.root);
    let top = if path.starts_with(top) { top } else { &checked.project.folder };
    let mut folders =
        path.ancestors().skip(1).take_while(|folder| folder.starts_with(top) && *folder != top);
    if let Some(repository) = folders.find(|folder| folder.join(".git").exists()) {
        return Some(format!("{} is another repository; run the repair there", shown(repository)));
    }
    let (target, top) = (path.canonicalize().ok()?, top.canonicalize().ok()?);
    let is_target = |other: &Path| {
        !other.is_symlink() && other.canonicalize().is_ok_and(|found| found == target)
    };
    if !target.starts_with(top) {
        Some(format!("the file is a link to {}, outside the project", shown(&target)))
    } else if path.is_symlink() && checked.project.files().any(|(_, file)| is_target(&file.path)) {
        Some(format!("the file is a link; {} is repaired under its own name", shown(&target)))
    } else {
        None
    }
}
