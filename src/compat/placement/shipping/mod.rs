//! Which files go into a project's wheels, as its build configuration says.
//!
//! The configuration is only read, never run. Where it does not settle the question, the answer is
//! [`Shipped::Unknown`], and the caller must be careful.

mod selection;
mod setuptools;

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use toml::{Table, Value};

use self::selection::Selection;
use self::setuptools::Setuptools;
use crate::disk::read_source;

#[derive(Clone, Debug, PartialEq)]
enum Shipped {
    /// With the folder whose layout it keeps. Files from different ones may be installed apart.
    Yes(PathBuf),
    No,
    Unknown,
}

enum Distribution {
    Setuptools(Setuptools),
    /// Any other build backend.
    Other(Selection),
}

pub(super) struct Shipping {
    /// The highest folder whose configuration counts.
    top: PathBuf,
    /// For each folder that was looked at, the distribution that is built from it.
    distributions: FxHashMap<PathBuf, Option<Distribution>>,
}

impl Shipping {
    pub(super) fn new(top: &Path) -> Self {
        Self { top: top.into(), distributions: FxHashMap::default() }
    }

    /// Whether a distribution is built from this folder.
    pub(super) fn starts_at(&mut self, folder: &Path) -> bool {
        self.distributions
            .entry(folder.into())
            .or_insert_with(|| Distribution::read(folder))
            .is_some()
    }

    /// Whether some wheel may hold the file.
    pub(super) fn may_ship(&mut self, file: &Path) -> bool {
        self.around(file).any(|distribution| distribution.ships(file) != Shipped::No)
    }

    /// Whether every wheel that holds `file` would hold `companion` too, in the same relative place.
    pub(super) fn keeps_together(&mut self, file: &Path, companion: &Path) -> bool {
        let is_in_same_package =
            file.parent() == companion.parent() && file.with_file_name("__init__.py").is_file();
        self.around(file).all(|distribution| match distribution.ships(file) {
            Shipped::No => true,
            // However its packages are chosen, setuptools takes all the modules of each.
            Shipped::Unknown => {
                is_in_same_package && matches!(distribution, Distribution::Setuptools(_))
            }
            shipped @ Shipped::Yes(_) => distribution.ships(companion) == shipped,
        })
    }

    fn around(&mut self, file: &Path) -> impl Iterator<Item = &Distribution> {
        let top = self.top.clone();
        let folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&top));
        let folders: Vec<&Path> = folders.filter(|folder| self.starts_at(folder)).collect();
        folders.into_iter().filter_map(|folder| self.distributions[folder].as_ref())
    }
}

impl Distribution {
    fn read(folder: &Path) -> Option<Self> {
        let manifest = folder.join("pyproject.toml");
        let parsed = read_source(&manifest).ok().map(|source| source.text.parse::<Table>());
        let Ok(table) = parsed.transpose() else { return Some(Self::Other(Selection::unknown())) };
        let pyproject = Value::Table(table.unwrap_or_default());
        let has = |path| lookup(&pyproject, path).is_some();
        let backend = lookup(&pyproject, "build-system.build-backend").and_then(Value::as_str);
        let has_script = ["setup.py", "setup.cfg"].iter().any(|name| folder.join(name).is_file());
        match backend.and_then(|backend| backend.split(['.', ':']).next()) {
            None if has("tool.poetry") && !has_script => {
                Some(Self::Other(Selection::read("poetry", folder, &pyproject)))
            }
            // A backend of the project's own is nearly always a wrapper around its `setup.py`.
            Some(backend)
                if backend != "setuptools" && !(has_script && has("build-system.backend-path")) =>
            {
                Some(Self::Other(Selection::read(backend, folder, &pyproject)))
            }
            // A file that only configures tools builds nothing.
            None if !has("project") && !has_script => None,
            _ => Some(Self::Setuptools(Setuptools::read(folder, &pyproject))),
        }
    }

    fn ships(&self, file: &Path) -> Shipped {
        match self {
            Self::Setuptools(settings) => settings.ships(file),
            Self::Other(selection) => selection.ships(file),
        }
    }
}

/// Follows a path such as `tool.hatch.build`.
fn lookup<'a>(table: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(table, |value, key| value.get(key))
}

/// The strings of a list. One string stands for a list of one.
fn strings(value: Option<&Value>) -> Vec<String> {
    let items = value.map_or(&[][..], |value| {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
    });
    items.iter().filter_map(Value::as_str).map(String::from).collect()
}
