//! A project's Python files, arranged as Python would import them.

mod built;
mod comments;
mod file;
mod files;
pub(crate) mod generated;
mod graph;
mod imports;
mod naming;
mod survey;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Index;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use comments::{Ignore, Narrowing, Targeted};
pub(crate) use file::File;
pub(crate) use files::{Found, Listed, Search};
pub(crate) use imports::SOURCE_FOLDERS;
pub(crate) use naming::naming_test;
pub(crate) use survey::Import;

use self::file::Reading;
use self::graph::ImportGraph;
use self::naming::RareWords;
use self::survey::Survey;
use crate::syntax;

const AUXILIARY: [&str; 10] = [
    "test",
    "tests",
    "conftest",
    "examples",
    "bench",
    "benchmark",
    "benchmarks",
    "docs",
    "scripts",
    "setup",
];

/// Numbered in path order, so the same on every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleId(u32);

impl ModuleId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A file, a package, or a plain folder, which Python can import as a namespace package.
#[derive(Default)]
pub(crate) struct Module {
    pub(crate) name: String,
    pub(crate) parent: Option<ModuleId>,
    children: FxHashMap<String, ModuleId>,
    /// Under the root, not above it.
    is_inside: bool,
    is_auxiliary: bool,
    pub(crate) file: Option<File>,
}

pub(crate) struct Project {
    modules: Vec<Module>,
    root: ModuleId,
    /// The root's folder, from which its packages are imported.
    pub(crate) folder: PathBuf,
    /// Packages that are not inside another, by name.
    top_packages: FxHashMap<String, Vec<ModuleId>>,
    /// Files that are in no package, by name.
    scripts: FxHashMap<String, Vec<ModuleId>>,
    graph: ImportGraph,
    /// The `.cu` and `.cuh` files that were asked about.
    pub(crate) cuda_files: Vec<Listed>,
    /// For wheels and installed packages, their files other than Python's, sorted by path.
    pub(crate) shipped: Option<Vec<Listed>>,
}

impl Index<ModuleId> for Project {
    type Output = Module;

    fn index(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }
}

impl Module {
    /// It has an `__init__.py`.
    pub(crate) fn is_package(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_init)
    }

    pub(crate) fn child(&self, name: &str) -> Option<ModuleId> {
        self.children.get(name).copied()
    }
}

impl Project {
    /// Reads an installed package whole, whatever ignore files lie above it.
    pub(crate) fn load_installed(site: &Path, package: &Path) -> Result<Self> {
        Self::read(Found::in_package(site, package)?, &BTreeMap::new(), Vec::new())
    }

    /// `edited` holds texts that stand in for files. What was parsed of the `earlier` files serves
    /// again where the text is the same.
    pub(crate) fn read(
        found: Found,
        edited: &BTreeMap<PathBuf, String>,
        earlier: Vec<File>,
    ) -> Result<Self> {
        let mut project = Self {
            modules: vec![Module::default()],
            root: ModuleId(0),
            folder: found.root.clone(),
            top_packages: FxHashMap::default(),
            scripts: FxHashMap::default(),
            graph: ImportGraph::default(),
            cuda_files: found.cuda_files,
            shipped: found.shipped,
        };
        let here = std::env::current_dir().unwrap_or_default();
        let files: Vec<File> =
            found.files.par_iter().map(|listed| File::listed(listed, &here)).collect();
        project.modules.reserve(files.len() + files.len() / 4);
        let mut folders = FxHashMap::default();
        let placed = files.into_iter().zip(&found.files).map(|(file, listed)| {
            let folder = listed.path.parent().unwrap_or(&listed.path);
            let known = folders.entry(folder.as_os_str());
            let id = *known.or_insert_with(|| project.node(folder, &found.root));
            project.place(file, id, &found.root)
        });
        let listings: FxHashMap<ModuleId, &Listed> = placed.zip(&found.files).collect();
        project.root = project.node(&found.root, &found.root);
        for id in project.ids() {
            project.modules[id.index()].is_auxiliary = project.has_auxiliary_name(id);
            if project.is_top_package(id) {
                project.top_packages.entry(project[id].name.clone()).or_default().push(id);
            } else if project[id].file.is_some() && !project.is_in_package(id) {
                project.scripts.entry(project[id].name.clone()).or_default().push(id);
            }
        }
        for (name, folder) in &found.mounts {
            project.mount(name, folder, &found.root);
        }
        project.read_files(&listings, edited, earlier)?;
        Ok(project)
    }

    fn read_files(
        &mut self,
        listings: &FxHashMap<ModuleId, &Listed>,
        edited: &BTreeMap<PathBuf, String>,
        earlier: Vec<File>,
    ) -> Result<()> {
        let rare_words = RareWords::new();
        let read = |id: ModuleId| {
            let listed = listings.get(&id)?;
            let stand_in = edited.get(&listed.path).map(|text| (text.clone(), None));
            let is_edited = stand_in.is_some();
            let (text, problem) = stand_in.unwrap_or_else(|| listed.read());
            let survey = Survey::of(self, id, &text, &rare_words);
            let is_kept = survey.is_user || is_edited || problem.is_some();
            Some(Reading {
                survey,
                size: text.len(),
                kept: is_kept.then_some((text, problem)),
                is_edited,
            })
        };
        let ids: Vec<ModuleId> = self.ids().collect();
        let readings: Vec<_> = ids.into_par_iter().with_max_len(16).map(read).collect();
        let mut earlier: FxHashMap<_, _> =
            earlier.into_iter().map(|it| (it.path.clone(), Box::new(it))).collect();
        let files = self.modules.iter_mut().zip(readings).map(|(module, reading)| {
            let file = module.file.as_mut()?;
            let old = if earlier.is_empty() { None } else { earlier.remove(&file.path) };
            Some((file, reading?, old))
        });
        let absorb = |file: Option<(&mut File, _, _)>| match file {
            Some((file, reading, old)) => file.absorb(reading, old),
            None => Ok(Survey::default()),
        };
        let surveys: Vec<_> = files.collect::<Vec<_>>().into_par_iter().map(absorb).collect();
        self.graph = ImportGraph::new(self, surveys.into_iter().collect::<Result<_>>()?);
        Ok(())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ModuleId> + use<> {
        (0..).take(self.modules.len()).map(ModuleId)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (ModuleId, &File)> {
        self.ids().filter_map(|id| Some((id, self[id].file.as_ref()?)))
    }

    /// The files that name one of the packages.
    pub(crate) fn users(&self) -> impl Iterator<Item = ModuleId> {
        self.files().filter(|(_, file)| file.is_user).map(|(id, _)| id)
    }

    /// Takes the users out, for [`Self::read`]. What is left is of no more use.
    pub(crate) fn take_users(&mut self) -> Vec<File> {
        self.modules.iter_mut().filter_map(|it| it.file.take_if(|file| file.is_user)).collect()
    }

    /// Lends the project as if only some of the reported files had been asked about.
    pub(crate) fn narrowed<T>(
        &mut self,
        keep: impl Fn(&File) -> bool,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let others = self.files().filter(|(_, file)| file.is_reported && !keep(file));
        let others: Vec<ModuleId> = others.map(|(id, _)| id).collect();
        let mark = |project: &mut Self, is_reported| {
            for id in &others {
                if let Some(file) = &mut project.modules[id.index()].file {
                    file.is_reported = is_reported;
                }
            }
        };
        mark(self, false);
        let result = work(self);
        mark(self, true);
        result
    }

    pub(crate) fn count_reported(&self) -> usize {
        self.files().filter(|(_, file)| file.is_reported).count() + self.cuda_files.len()
    }

    /// The file of a module that has code.
    pub(crate) fn file(&self, id: ModuleId) -> &File {
        self[id].file.as_ref().expect("only files have code")
    }

    /// The module, then the packages and folders above it.
    pub(crate) fn ancestry(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// The module, and all that are inside it, in order.
    pub(crate) fn descendants(&self, id: ModuleId) -> Vec<ModuleId> {
        let (mut found, mut done) = (vec![id], 0);
        while let Some(&module) = found.get(done) {
            // A folder that is mounted under another name has its parent elsewhere.
            let children = self[module].children.values().copied();
            found.extend(children.filter(|child| self[*child].parent == Some(module)));
            done += 1;
        }
        found.sort_unstable();
        found
    }

    pub(crate) fn is_top_package(&self, id: ModuleId) -> bool {
        self[id].is_package() && !self.ancestry(id).skip(1).any(|above| self[above].is_package())
    }

    /// The folder of a package, or the file of a module without its extension.
    pub(crate) fn path(&self, id: ModuleId) -> PathBuf {
        let names: Vec<&String> = self.ancestry(id).map(|module| &self[module].name).collect();
        names.into_iter().rev().collect()
    }

    pub(crate) fn is_in_package(&self, id: ModuleId) -> bool {
        self.ancestry(id).any(|module| self[module].is_package())
    }

    /// A test, an example or the like: it uses the library, but is not how users reach it.
    pub(crate) fn is_auxiliary(&self, id: ModuleId) -> bool {
        self[id].is_auxiliary
    }

    /// Whether what one module does counts for another. The users of a library are not bound by
    /// what its tests guard, patch or pass.
    pub(crate) fn binds(&self, from: ModuleId, to: ModuleId) -> bool {
        !self.is_auxiliary(from) || self.is_auxiliary(to)
    }

    /// Whether a library's users are invited to import the module.
    pub(crate) fn is_public(&self, module: ModuleId) -> bool {
        self.is_in_package(module) && !self.is_auxiliary(module) && !self.is_private(module)
    }

    /// Whether a part of its path in a package starts with `_`.
    pub(crate) fn is_private(&self, module: ModuleId) -> bool {
        let mut path = self.ancestry(module).take_while(|above| self.is_in_package(*above));
        path.any(|above| self[above].name.starts_with('_'))
    }

    /// The answer for the module's parent must be known.
    fn has_auxiliary_name(&self, id: ModuleId) -> bool {
        let Module { name, parent, .. } = &self[id];
        id != self.root
            && (parent.is_some_and(|parent| self[parent].is_auxiliary)
                || name.starts_with("test_")
                || name.ends_with("_test")
                || AUXILIARY.contains(&name.as_str()))
    }

    fn place(&mut self, file: File, folder: ModuleId, root: &Path) -> ModuleId {
        let path = &file.path;
        let is_inside =
            self[folder].is_inside || path.components().count() >= root.components().count();
        let mut alias = path.file_name().unwrap_or_default().to_owned();
        // Nothing can import a notebook, so it keeps its extension.
        let name = path.file_stem().filter(|_| !syntax::is_notebook(path)).unwrap_or(&alias);
        let mut id = if file.is_init { folder } else { self.add_child(folder, name, is_inside) };
        // A package hides a file of the same name, which is still checked. Packages sort first.
        while self[id].file.is_some() {
            alias.push(".hidden");
            id = self.add_child(folder, &alias, is_inside);
        }
        self.modules[id.index()].file = Some(file);
        id
    }

    /// Makes a folder importable as `a.b`, as in a source distribution that holds only `b`.
    fn mount(&mut self, name: &str, folder: &Path, root: &Path) {
        let Some((above, last)) = name.rsplit_once('.') else { return };
        let top = above.split('.').next().unwrap_or(above);
        let (package, place) = (self.node(folder, root), above.split('.').collect::<PathBuf>());
        let (top_id, parent) = (self.node(Path::new(top), root), self.node(&place, root));
        self.modules[parent.index()].children.insert(last.into(), package);
        self.top_packages.entry(top.into()).or_insert_with(|| vec![top_id]);
    }

    fn node(&mut self, path: &Path, root: &Path) -> ModuleId {
        let outside = root.components().count();
        path.components().zip(1..).fold(ModuleId(0), |parent, (part, depth)| {
            self.add_child(parent, part.as_os_str(), depth >= outside)
        })
    }

    /// Returns the one of that name, if there is one already.
    fn add_child(&mut self, parent: ModuleId, name: &OsStr, is_inside: bool) -> ModuleId {
        let name = name.to_string_lossy();
        self[parent].child(&name).unwrap_or_else(|| {
            let id = ModuleId(u32::try_from(self.modules.len()).unwrap_or(u32::MAX));
            self.modules[parent.index()].children.insert(name.to_string(), id);
            let (name, parent) = (name.into_owned(), Some(parent));
            self.modules.push(Module { name, parent, is_inside, ..Module::default() });
            id
        })
    }
}
