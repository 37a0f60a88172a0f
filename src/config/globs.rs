//! Patterns that choose files, as in a `.gitignore`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Text;

#[derive(Default)]
pub(crate) struct Globs {
    folder: PathBuf,
    matcher: Option<Gitignore>,
}

impl Globs {
    pub(super) fn new<'a>(
        folder: &Path,
        patterns: impl IntoIterator<Item = &'a Text>,
    ) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        builder.allow_unclosed_class(false);
        for Text { text, location } in patterns {
            let pattern = match text.replace('\\', "/") {
                here if here == "." || here == "./" => "*".into(),
                anchored if anchored.starts_with("./") => anchored[1..].into(),
                other => other,
            };
            builder.add_line(None, &pattern).with_context(|| location.to_string())?;
        }
        Ok(Self { folder: folder.into(), matcher: Some(builder.build()?) })
    }

    /// A pattern that matches a folder matches all that is in it.
    pub(crate) fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let Some(matcher) = self.matcher.as_ref().filter(|it| !it.is_empty()) else { return false };
        let Ok(inner) = path.strip_prefix(&self.folder) else { return false };
        inner != Path::new("") && matcher.matched_path_or_any_parents(inner, is_folder).is_ignore()
    }
}
