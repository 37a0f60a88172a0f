//! Chooses where the adapters that a file needs go, and how the file imports them.
//!
//! A generated module serves a file only if it is certain to be importable wherever that file is:
//! in the checkout, in the wheel, and however the file is started. Otherwise the adapter goes into
//! the file itself, which is always safe.

mod git;
mod routes;
mod shipping;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::routes::{Routes, assumed_import, imported_module, is_identifier};
use self::shipping::Shipping;
use super::adapters::module::Generated;
use super::reliance::Reliance;
use crate::check::Checked;
use crate::config::boundary;
use crate::packages::Package;
use crate::project::generated::DEFAULT_NAME;
use crate::project::{File, ModuleId, Project};
use crate::source::{absolute, shown};
use crate::syntax::absolute_imports;

/// A generated module, as one file reaches it.
#[derive(Clone)]
pub(super) struct Home {
    pub(super) path: PathBuf,
    /// Its dotted name in that file. Leading dots make it relative.
    pub(super) import: String,
}

pub(super) struct Modules {
    /// The user named this file, and so knows that every other can import it.
    chosen: Option<PathBuf>,
    /// The repository, or else the project's root.
    top: PathBuf,
    shipping: Shipping,
    /// Those that this run brings up to date, or will write if an adapter is needed.
    open: BTreeMap<PathBuf, Generated>,
    /// The choice for each file. It is made once, since edits change what it is made from.
    homes: FxHashMap<PathBuf, Option<Home>>,
    /// For each package, a module outside it that its files already import.
    shared: FxHashMap<PathBuf, Option<Home>>,
    /// For each module and package, whether every file that could use the one imports the other.
    suits: FxHashMap<(PathBuf, Package), bool>,
}

impl Modules {
    pub(super) fn find(checked: &Checked, output: Option<&Path>) -> Result<Self> {
        let project = &checked.project;
        let top = boundary(&checked.root).unwrap_or(&checked.root);
        let mut modules = Self {
            chosen: output.map(absolute),
            top: top.into(),
            shipping: Shipping::new(top),
            open: BTreeMap::new(),
            homes: FxHashMap::default(),
            shared: FxHashMap::default(),
            suits: FxHashMap::default(),
        };
        if let Some(path) = modules.chosen.clone() {
            refuse_unimportable(project, &path)?;
            ensure!(
                path.exists() || !git::is_ignored(&path, top),
                "git ignores {}, so a clone would lack it; name another file",
                shown(&path)
            );
            modules.open(checked, &path);
            return Ok(modules);
        }
        let earlier = project.files().map(|(_, file)| file).filter(|file| file.is_generated());
        let earlier = earlier.collect_vec();
        // Another package's module may be for a range that this run does not check.
        for file in earlier.iter().filter(|file| file.is_reported || earlier.len() == 1) {
            modules.open(checked, &file.path);
        }
        Ok(modules)
    }

    pub(super) fn all(&mut self) -> impl Iterator<Item = &mut Generated> {
        self.open.values_mut()
    }

    pub(super) fn get(&self, path: &Path) -> Option<&Generated> {
        self.open.get(path)
    }

    pub(super) fn open(&mut self, checked: &Checked, path: &Path) -> &mut Generated {
        self.open.entry(path.into()).or_insert_with(|| Generated::at(checked, path))
    }

    /// The module that may hold a file's adapter for a name in `package`. `None` if the file must.
    pub(super) fn home(
        &mut self,
        reliance: &Reliance,
        id: ModuleId,
        package: Package,
    ) -> Option<Home> {
        let (checked, file) = (reliance.checked, reliance.checked.project.file(id));
        if !self.homes.contains_key(&file.path) {
            let home = self.choose(reliance, id);
            self.homes.insert(file.path.clone(), home);
        }
        let home = self.homes[&file.path].clone()?;
        let module = self.open(checked, &home.path);
        // Importing quack takes seconds and changes the DSL, and another package may not even be
        // installed. So no file is made to import one that it did not.
        let mut needed = Package::all().filter(|it| *it == package || module.adapts(*it));
        let is_usable = module.frozen().is_none()
            && needed.all(|it| it == Package::DSL || imports_at_top(file, it))
            && (package == Package::DSL || self.suits(checked, &home.path, package));
        is_usable.then_some(home)
    }

    fn suits(&mut self, checked: &Checked, module: &Path, package: Package) -> bool {
        let is_required = checked.scopes.iter().all(|scope| scope.range.always_requires(package));
        let folder = if self.chosen.is_some() { &self.top } else { &module.with_file_name("") };
        *self.suits.entry((module.into(), package)).or_insert_with(|| {
            let users = checked.analysis.record.uses.iter().map(|at| at.site.node.module).unique();
            let mut neighbours = users
                .map(|id| checked.project.file(id))
                .filter(|file| file.path.starts_with(folder) && !file.is_generated());
            is_required && neighbours.all(|file| imports_at_top(file, package))
        })
    }

    fn choose(&mut self, reliance: &Reliance, id: ModuleId) -> Option<Home> {
        let (project, file) = (&reliance.checked.project, reliance.checked.project.file(id));
        let routes = Routes::of(reliance, id);
        if let Some(path) = &self.chosen {
            let import = routes.to(path).or_else(|| assumed_import(project, file, path))?;
            return Some(Home { path: path.clone(), import });
        } else if let Some(home) = imported_module(project, id) {
            return Some(home);
        }

        let folders = self.packages_around(reliance, id);
        if !routes.stands_alone
            && let Some(home) = folders.last().and_then(|top| self.shared_by(project, top))
        {
            let absolute = Some(home.import).filter(|name| !name.starts_with('.'));
            return Some(Home { import: routes.to(&home.path).or(absolute)?, path: home.path });
        }
        // A test or a script may use the module of a library that it imports anyway.
        let may_borrow = project.is_auxiliary(id)
            || !project.is_in_package(id) && !self.shipping.may_ship(&file.path);
        let in_use = self.open.iter().filter(|(_, module)| may_borrow && !module.is_empty());
        let mut borrowed = in_use
            .filter_map(|(path, _)| Some(Home { import: routes.to(path)?, path: path.clone() }));
        if let Some(home) = borrowed.next() {
            return Some(home);
        }

        let name = format!("{DEFAULT_NAME}.py");
        let is_beside_root = file.path.parent() == Some(&reliance.checked.root)
            && !project.is_in_package(id)
            && !reliance.is_loaded_by_path(id)
            && !reliance.is_imported_through_folder(id);
        folders.iter().rev().map(|folder| folder.join(&name)).find_map(|path| {
            let import =
                routes.to(&path).or_else(|| is_beside_root.then(|| DEFAULT_NAME.into()))?;
            let is_kept = self.shipping.keeps_together(&file.path, &path)
                && !git::is_ignored(&path, &self.top);
            is_kept.then_some(Home { path, import })
        })
    }

    /// The file's folder, and then the packages above it, as far as they are always imported and
    /// shipped as one.
    fn packages_around(&mut self, reliance: &Reliance, id: ModuleId) -> Vec<PathBuf> {
        let project = &reliance.checked.project;
        let is_package = |folder: &Path| folder.join("__init__.py").is_file();
        let mut folders = Vec::new();
        for package in project.ancestry(id).skip(usize::from(!project.file(id).is_init)) {
            let folder = project.path(package);
            let is_outermost = folder == self.top
                || !is_package(&folder)
                || !folder.parent().is_some_and(is_package)
                || folder.join(".git").exists()
                || self.shipping.starts_at(&folder)
                || reliance.is_imported_bare(package);
            folders.push(folder);
            if is_outermost {
                break;
            }
        }
        folders
    }

    /// After `--output`, a package keeps to the module that it was given.
    fn shared_by(&mut self, project: &Project, package: &Path) -> Option<Home> {
        let find = || {
            let members = project.files().filter(|(_, file)| file.path.starts_with(package));
            let mut homes = members.filter_map(|(id, _)| imported_module(project, id));
            homes.find(|home| {
                home.path.file_stem().is_some_and(|name| name != DEFAULT_NAME)
                    || !home.path.starts_with(package)
            })
        };
        let has_any = self.open.values().any(Generated::is_on_disk);
        let is_package = package.join("__init__.py").is_file();
        let home = self
            .shared
            .entry(package.into())
            .or_insert_with(|| (has_any && is_package).then(find)?);
        home.clone()
    }
}

fn imports_at_top(file: &File, package: Package) -> bool {
    let mut paths = file.body().iter().flat_map(absolute_imports);
    paths.any(|path| Package::from_path(path) == Some(package))
}

fn refuse_unimportable(project: &Project, path: &Path) -> Result<()> {
    let is_module = path.extension().is_some_and(|extension| extension == "py")
        && path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_identifier);
    let name = shown(path);
    ensure!(is_module, "Python could not import {name}; name a file such as {DEFAULT_NAME}.py");
    ensure!(
        path.starts_with(&project.folder),
        "{name} is outside the project, which could not import it"
    );
    Ok(())
}
