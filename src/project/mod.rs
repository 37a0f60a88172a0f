//! A project's Python files, parsed, and arranged as Python would import them.

mod built;
mod comments;
mod demand;
mod files;
pub(crate) mod generated;
mod graph;
mod imports;

use std::collections::BTreeMap;
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;
use ruff_python_ast::Stmt;
use ruff_python_ast::name::Name;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use comments::{Ignore, Narrowing, Targeted};
pub(crate) use files::{Found, Listed, Search};
pub(crate) use imports::SOURCE_FOLDERS;

use self::comments::Comments;
use crate::config::directive;
use crate::gpu::Arch;
use crate::source::{Source, shown};
use crate::syntax::{self, Outline, Parsed, Problem, Tree};

/// In a project with more text than this, only the files that may matter are parsed. If those have
/// more, they are parsed again when they are run. The trees of this much take about 200 MB.
const WHOLE_TREES_LIMIT: u64 = 16 << 20;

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
    pub(crate) file: Option<File>,
}

#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(crate) struct File {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) source: Arc<Source>,
    pub(crate) is_init: bool,
    /// The user asked about it. Other files are read only for what they tell about these.
    pub(crate) is_reported: bool,
    /// It may matter to the check, so it was parsed. Any other is parsed only if its code is asked for.
    pub(crate) is_analysed: bool,
    /// Empty if there is a problem.
    pub(crate) tree: Tree,
    pub(crate) outline: Outline,
    pub(crate) problem: Option<Problem>,
    /// What the command line or the settings say it is compiled for. Empty if they do not say.
    pub(crate) architectures: Vec<Arch>,
    /// An override says that, rather than the list for the whole project.
    pub(crate) has_own_architectures: bool,
    pub(crate) narrowings: Vec<Narrowing>,
    pub(crate) targeted: Vec<Targeted>,
    pub(crate) ignores: Vec<Ignore>,
}

pub(crate) struct Project {
    modules: Vec<Module>,
    root: ModuleId,
    /// The root's folder, from which its packages are imported.
    pub(crate) folder: PathBuf,
    /// Packages that are not inside another, by name.
    top_packages: FxHashMap<String, Vec<ModuleId>>,
    /// For each module, its globals that other files assign.
    assigned_globals: FxHashMap<ModuleId, FxHashSet<Name>>,
    graph: OnceLock<graph::ImportGraph>,
    /// The `.cu` and `.cuh` files that were asked about.
    pub(crate) cuda_files: Vec<Listed>,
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
    pub(crate) fn load_installed(package: &Path) -> Result<Self> {
        Self::read(Found::in_package(package)?, &BTreeMap::new())
    }

    /// `edited` holds texts that stand in for files.
    pub(crate) fn read(found: Found, edited: &BTreeMap<PathBuf, String>) -> Result<Self> {
        let files: Vec<File> = found
            .files
            .par_iter()
            .map(|listed| File::read(listed, edited.get(&listed.path)))
            .collect();

        let mut project = Self {
            modules: vec![Module::default()],
            root: ModuleId(0),
            folder: found.root.clone(),
            top_packages: FxHashMap::default(),
            assigned_globals: FxHashMap::default(),
            graph: OnceLock::new(),
            cuda_files: found.cuda_files,
        };
        for (listed, file) in found.files.iter().zip(files) {
            project.place(&listed.path, file, &found.root);
        }
        project.root = project.node(&found.root, &found.root);
        for id in project.ids().collect::<Vec<_>>() {
            if project.is_top_package(id) {
                project.top_packages.entry(project[id].name.clone()).or_default().push(id);
            }
        }
        for (name, folder) in &found.mounts {
            project.mount(name, folder, &found.root);
        }
        project.parse_needed(edited)?;
        project.assigned_globals = project.find_assigned_globals();
        Ok(project)
    }

    fn parse_needed(&mut self, edited: &BTreeMap<PathBuf, String>) -> Result<()> {
        let is_large = |needed: Option<&FxHashSet<ModuleId>>| {
            let files =
                self.files().filter(|(id, _)| needed.is_none_or(|needed| needed.contains(id)));
            files.map(|(_, file)| file.source.text.len() as u64).sum::<u64>() > WHOLE_TREES_LIMIT
        };
        let needed = is_large(None).then(|| self.needed_files()).flatten();
        let drops_trees = is_large(needed.as_ref());
        let ids: Vec<ModuleId> = self.ids().collect();
        let outcomes: Vec<Result<()>> = self
            .modules
            .par_iter_mut()
            .zip(ids)
            .with_max_len(1)
            .filter_map(|(module, id)| {
                let file = module.file.as_mut()?;
                let is_needed = needed.as_ref().is_none_or(|needed| needed.contains(&id));
                (is_needed || edited.contains_key(&file.path)).then(|| file.parse(drops_trees))
            })
            .collect();
        outcomes.into_iter().collect()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ModuleId> + use<> {
        (0..).take(self.modules.len()).map(ModuleId)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (ModuleId, &File)> {
        self.ids().filter_map(|id| Some((id, self[id].file.as_ref()?)))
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
        let mut names = self
            .ancestry(id)
            .take_while(|module| *module != self.root)
            .map(|module| &self[module].name);
        names.any(|name| {
            name.starts_with("test_")
                || name.ends_with("_test")
                || AUXILIARY.contains(&name.as_str())
        })
    }

    fn place(&mut self, path: &Path, file: File, root: &Path) {
        // Nothing can import a notebook, so it keeps its extension.
        let stem = if file.is_init {
            path.with_file_name("")
        } else if syntax::is_notebook(path) {
            path.into()
        } else {
            path.with_extension("")
        };
        let (mut id, mut alias) = (self.node(&stem, root), path.as_os_str().to_owned());
        // A package hides a file of the same name, which is still checked. Packages sort first.
        while self[id].file.is_some() {
            alias.push(".hidden");
            id = self.node(Path::new(&alias), root);
        }
        self.modules[id.index()].file = Some(file);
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
            let name = part.as_os_str().to_string_lossy();
            self[parent].child(&name).unwrap_or_else(|| {
                let id = ModuleId(u32::try_from(self.modules.len()).unwrap_or(u32::MAX));
                self.modules[parent.index()].children.insert(name.to_string(), id);
                let (name, is_inside) = (name.into_owned(), depth >= outside);
                self.modules.push(Module {
                    name,
                    parent: Some(parent),
                    is_inside,
                    ..Module::default()
                });
                id
            })
        })
    }
}

impl File {
    /// The statements of the top level. Functions may lack their bodies.
    pub(crate) fn top(&self) -> &[Stmt] {
        self.parsed_tree().top(&self.source.text)
    }

    /// The whole tree. In a large project this parses the file again, and keeps the result.
    pub(crate) fn body(&self) -> &[Stmt] {
        self.parsed_tree().whole(&self.source.text)
    }

    fn read(listed: &Listed, edited: Option<&String>) -> Self {
        let Listed { path, is_reported, architectures, has_own_architectures, member } =
            listed.clone();
        let (text, problem) = match (edited, member) {
            (Some(text), _) => (text.clone(), None),
            (None, Some((wheel, index))) => {
                let member = &wheel.members()[index];
                syntax::load(member.size, || wheel.read(member))
            }
            (None, None) if syntax::is_notebook(&path) => syntax::read_notebook(&path),
            (None, None) => syntax::read(&path),
        };
        Self {
            is_init: path.file_name().is_some_and(|name| name == "__init__.py"),
            source: Source::new(shown(&path), text),
            path,
            is_reported,
            is_analysed: false,
            tree: Tree::default(),
            outline: Outline::default(),
            problem,
            architectures,
            has_own_architectures,
            narrowings: Vec::new(),
            targeted: Vec::new(),
            ignores: Vec::new(),
        }
    }

    fn parse(&mut self, drops_tree: bool) -> Result<()> {
        let text = &self.source.text;
        let parsed =
            match self.problem.take().map_or_else(|| syntax::parse(text, directive::MARK), Err) {
                Ok(parsed) => parsed,
                Err(problem) => {
                    self.problem = Some(problem);
                    Parsed::default()
                }
            };
        Comments { narrowings: self.narrowings, targeted: self.targeted, ignores: self.ignores } =
            Comments::find(&self.source, &parsed, self.is_reported)?;
        self.tree = if drops_tree && self.problem.is_none() {
            Tree::dropped(&parsed.body, text)
        } else {
            Tree::new(parsed.body)
        };
        (self.outline, self.is_analysed) = (parsed.outline, true);
        Ok(())
    }

    /// The tree, also of a file that the analysis left out. That is empty if it does not parse.
    fn parsed_tree(&self) -> &Tree {
        if !self.is_analysed {
            self.tree.fill(|| {
                syntax::parse(&self.source.text, directive::MARK).unwrap_or_default().body
            });
        }
        &self.tree
    }
}
