//! A file's bytes before and after, and the writing of them.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::source::shown;
use crate::syntax;

pub(crate) struct Change {
    pub(crate) path: PathBuf,
    /// `None` for a new file.
    pub(crate) before: Option<Vec<u8>>,
    pub(crate) after: Vec<u8>,
}

impl Change {
    /// `None` if the file already has this text.
    pub(super) fn new(path: &Path, text: &str) -> Result<Option<Self>> {
        let before = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other.with_context(|| format!("cannot read {}", shown(path)))?),
        };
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

    /// Writes every file beside its place before it replaces any, so a full disk or a read-only
    /// folder changes nothing. A new module comes first, so no file imports one that is missing.
    pub(crate) fn write_all(changes: &[Self]) -> Result<()> {
        let ordered = changes.iter().sorted_by_key(|change| change.before.is_some());
        let drafts: Vec<_> = ordered
            .map(|change| {
                change.draft().with_context(|| format!("cannot write {}", shown(&change.path)))
            })
            .try_collect()?;
        for (draft, place) in drafts {
            draft.persist(&place).with_context(|| format!("cannot write {}", shown(&place)))?;
        }
        Ok(())
    }

    fn draft(&self) -> std::io::Result<(NamedTempFile, PathBuf)> {
        // A link stays a link.
        let place = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let folder = place.with_file_name("");
        fs::create_dir_all(&folder)?;
        let create = |path: &Path| fs::File::create_new(path);
        let mut draft = tempfile::Builder::new().prefix(".dslcheck-").make_in(folder, create)?;
        draft.write_all(&self.after)?;
        if let Ok(old) = place.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        Ok((draft, place))
    }
}
