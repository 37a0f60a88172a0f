//! Which of the project's own modules an import means.

use std::cell::RefCell;

use itertools::Itertools;
use ruff_python_ast::name::Name;
use rustc_hash::FxHashMap;

use super::{ModuleId, Project};
use crate::packages::Package;

/// Folders that projects put on the import path.
pub(crate) const SOURCE_FOLDERS: [&str; 3] = ["src", "python", "lib"];

impl Project {
    /// The package that `level` dots lead to.
    pub(crate) fn relative(&self, from: ModuleId, level: u32) -> Option<ModuleId> {
        let steps = level as usize - usize::from(self[from].is_package());
        self.ancestry(from).nth(steps)
    }

    /// The project's module that `import name` finds, if there is one.
    pub(crate) fn top_level(&self, from: ModuleId, name: &str) -> Option<ModuleId> {
        self.resolve_top_level(from, name, self.edits_path(from))
    }

    fn edits_path(&self, module: ModuleId) -> bool {
        self[module].file.as_ref().is_some_and(|file| file.edits_path)
    }

    fn resolve_top_level(&self, from: ModuleId, name: &str, edits_path: bool) -> Option<ModuleId> {
        let own = self.import_root(from);
        if Package::from_path(name).is_some() {
            return self.shadowing(from, own, name);
        }
        // The root itself may be a namespace package, so its parent is searched too.
        let folders = self.ancestry(own).take_while(|folder| self[*folder].is_inside);
        let folders = folders
            .flat_map(|folder| self.with_source_folders(folder))
            .chain(self[self.root].parent);
        let mut found =
            folders.filter_map(|folder| self[folder].child(name)).filter(|id| *id != from);
        found
            .next()
            .or_else(|| match self.top_packages.get(name)?[..] {
                [only] => Some(only),
                _ => None,
            })
            .or_else(|| edits_path.then(|| self.only_script(name))?)
    }

    /// A file that edits `sys.path` may mean the project's only script of that name.
    fn only_script(&self, name: &str) -> Option<ModuleId> {
        self.scripts.get(name)?.iter().copied().exactly_one().ok()
    }

    /// The installed packages lose only to a real module that is certain to come first on
    /// the path. A vendored copy stands in for them only within itself.
    fn shadowing(&self, from: ModuleId, own: ModuleId, name: &str) -> Option<ModuleId> {
        let is_copy = |id: &ModuleId| {
            let is_outermost = self[*id].parent.is_none_or(|parent| !self[parent].is_package());
            self[*id].name == name && self[*id].is_package() && is_outermost
        };
        let folders = [own, self.root].into_iter().chain(self[self.root].child("src"));
        let mut first = folders.filter_map(|folder| self[folder].child(name));
        let is_module = |id: &ModuleId| {
            let is_first = self[*id].is_package() || self[*id].parent == Some(self.root);
            self[*id].file.is_some() && *id != from && is_first
        };
        self.ancestry(from).find(is_copy).or_else(|| first.find(is_module))
    }

    /// The folder above the file's outermost package, or the file's own folder.
    fn import_root(&self, from: ModuleId) -> ModuleId {
        let outermost = self.ancestry(from).filter(|id| self[*id].is_package()).last();
        self[outermost.unwrap_or(from)].parent.unwrap_or(self.root)
    }

    fn with_source_folders(&self, folder: ModuleId) -> impl Iterator<Item = ModuleId> {
        let inner = SOURCE_FOLDERS.into_iter().filter_map(move |name| self[folder].child(name));
        [folder].into_iter().chain(inner)
    }

    /// The project's module that `level` dots and then `path` name.
    pub(crate) fn imported(&self, from: ModuleId, level: u32, path: &str) -> Option<ModuleId> {
        self.follow_path(from, level, path, |name| self.top_level(from, name))
    }

    /// The same for the many imports of one file, most of which start with the same few names.
    pub(super) fn resolver(
        &self,
        from: ModuleId,
        edits_path: bool,
    ) -> impl Fn(u32, &str) -> Option<ModuleId> {
        let known = RefCell::new(FxHashMap::default());
        move |level, path| {
            self.follow_path(from, level, path, |name| {
                let resolve = || self.resolve_top_level(from, name, edits_path);
                *known.borrow_mut().entry(Name::new(name)).or_insert_with(resolve)
            })
        }
    }

    fn follow_path(
        &self,
        from: ModuleId,
        level: u32,
        path: &str,
        top_level: impl FnOnce(&str) -> Option<ModuleId>,
    ) -> Option<ModuleId> {
        let mut names = path.split('.').filter(|name| !name.is_empty());
        let first = match level {
            0 => top_level(names.next()?),
            level => self.relative(from, level),
        };
        names.try_fold(first?, |module, name| self[module].child(name))
    }
}
