//! Which settings govern each file. A sub-folder's own replace those above it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Overlay, Settings};

pub(crate) struct SettingsTree {
    pub(crate) root: Arc<Settings>,
    folders: FxHashMap<PathBuf, Arc<Settings>>,
    overlay: Overlay,
}

impl SettingsTree {
    pub(crate) fn new(root: Settings, overlay: Overlay) -> Self {
        Self { root: Arc::new(root), folders: FxHashMap::default(), overlay }
    }

    /// Reads the settings on the way to a file. What an excluded folder holds is not looked at.
    pub(crate) fn read_for(&mut self, file: &Path) -> Result<()> {
        let top = &self.root.folder;
        let is_unread = |folder: &&Path| {
            !self.folders.contains_key(*folder)
                && top.is_absolute()
                && folder.starts_with(top)
                && folder != top
        };
        let unread: Vec<&Path> = file.ancestors().skip(1).take_while(is_unread).collect();
        for folder in unread.into_iter().rev() {
            let above = self.of(folder);
            let is_excluded = above.exclude.matches(folder, true);
            let own = if is_excluded { None } else { Settings::in_folder(folder, &self.overlay)? };
            self.folders.insert(folder.into(), own.map_or_else(|| above.clone(), Arc::new));
        }
        Ok(())
    }

    pub(crate) fn of(&self, path: &Path) -> &Arc<Settings> {
        self.within(path.parent().unwrap_or(path))
    }

    /// Those of the files in a folder.
    pub(crate) fn within(&self, folder: &Path) -> &Arc<Settings> {
        folder.ancestors().find_map(|above| self.folders.get(above)).unwrap_or(&self.root)
    }

    pub(crate) fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        self.of(path).exclude.matches(path, is_folder)
    }

    /// Each once, in the order of their folders.
    pub(crate) fn all(&self) -> Vec<&Settings> {
        let mut all: Vec<_> = self.folders.values().chain([&self.root]).map(Arc::as_ref).collect();
        all.sort_by_key(|settings| &settings.folder);
        all.dedup_by(|a, b| a.folder == b.folder);
        all
    }
}
