//! The registry of tracked packages: those of `signatures/packages.toml`, and those that a project
//! names in its `track` setting.

use std::fmt;
use std::sync::{LazyLock, Mutex, PoisonError};

use pep440_rs::Version;
use serde::Deserialize;

/// A row of the registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Package(usize);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    name: String,
    short: String,
    modules: Vec<String>,
    earliest: Option<Version>,
    flavored: bool,
    declares: Vec<String>,
    imports: Vec<String>,
}

/// It only grows. A process that serves several projects knows the packages of them all, and each
/// project's universe says which of them count there.
struct Registry {
    rows: boxcar::Vec<Row>,
    modules: boxcar::Vec<(String, Package)>,
    built_in: usize,
    /// Held while something is added, so that nothing is added twice.
    writing: Mutex<()>,
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        package: Vec<Row>,
    }
    let File { package: rows } = toml::from_str(include_str!("../../signatures/packages.toml"))
        .expect("the table of packages is well formed");
    let modules = rows.iter().enumerate().flat_map(|(index, row)| {
        row.modules.iter().map(move |module| (module.clone(), Package(index)))
    });
    Registry {
        modules: modules.collect(),
        built_in: rows.len(),
        rows: rows.into_iter().collect(),
        writing: Mutex::new(()),
    }
});

impl Package {
    pub(crate) const DSL: Self = Self(0);
    pub(crate) const QUACK: Self = Self(1);
    /// The packages of which environments are counted and listed. The others are **further** ones.
    pub(crate) const BASE: [Self; 2] = [Self::DSL, Self::QUACK];

    pub(crate) fn all() -> impl Iterator<Item = Self> + Clone {
        (0..REGISTRY.rows.count()).map(Self)
    }

    pub(crate) fn built_in() -> impl Iterator<Item = Self> + Clone {
        (0..REGISTRY.built_in).map(Self)
    }

    /// The DSL, and the packages that declare it. To require one is to say which DSL is meant.
    pub(crate) fn declaring() -> impl Iterator<Item = Self> + Clone {
        Self::built_in().filter(|package| package.brings(Self::DSL))
    }

    /// The package of this name, which is added to the registry if it is new.
    pub(crate) fn track(name: &str) -> Self {
        let _writing = REGISTRY.writing.lock().unwrap_or_else(PoisonError::into_inner);
        Self::from_name(name).unwrap_or_else(|| {
            let name = Self::normalize(name);
            Self(REGISTRY.rows.push(Row { short: name.clone(), name, ..Row::default() }))
        })
    }

    /// Notes a module that a snapshot or a wheel of the package has, unless another package has it.
    pub(crate) fn claim(self, module: &str) {
        let _writing = REGISTRY.writing.lock().unwrap_or_else(PoisonError::into_inner);
        if Self::from_path(module).is_none() {
            REGISTRY.modules.push((module.into(), self));
        }
    }

    fn row(self) -> &'static Row {
        &REGISTRY.rows[self.0]
    }

    pub(crate) fn name(self) -> &'static str {
        &self.row().name
    }

    pub(crate) fn short_name(self) -> &'static str {
        &self.row().short
    }

    pub(crate) fn is_base(self) -> bool {
        Self::BASE.contains(&self)
    }

    pub(crate) fn is_built_in(self) -> bool {
        self.0 < REGISTRY.built_in
    }

    pub(crate) fn has_flavors(self) -> bool {
        self.row().flavored
    }

    /// Whether it is `other`, or a project that requires it has declared `other` too.
    pub(crate) fn brings(self, other: Self) -> bool {
        self == other || self.row().declares.iter().any(|name| name == other.name())
    }

    /// The distributions that some of its releases import without requiring them.
    pub(crate) fn undeclared_imports(self) -> &'static [String] {
        &self.row().imports
    }

    /// The names that Python imports. A package that is not built in has none until it is recorded.
    pub(crate) fn modules(self) -> impl Iterator<Item = &'static str> {
        Self::all_modules().filter_map(move |(module, owner)| (owner == self).then_some(module))
    }

    /// The first of those, or else the distribution's name.
    pub(crate) fn module(self) -> &'static str {
        self.modules().next().unwrap_or(self.name())
    }

    pub(crate) fn all_modules() -> impl Iterator<Item = (&'static str, Self)> {
        REGISTRY.modules.iter().map(|(_, (module, owner))| (module.as_str(), *owner))
    }

    pub(crate) fn has_timeline_for(self, version: &Version) -> bool {
        self.row().earliest.as_ref().is_none_or(|earliest| version.release() >= earliest.release())
    }

    /// Accepts every spelling that installers do.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let name = Self::normalize(name);
        Self::all().find(|package| package.name() == name)
    }

    /// A distribution's name as PEP 503 compares it.
    pub(crate) fn normalize(name: &str) -> String {
        let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
    }

    /// The package that a dotted name or key belongs to.
    pub(crate) fn from_path(path: &str) -> Option<Self> {
        Self::module_of(path).map(|(_, package)| package)
    }

    /// The same, after the module of that package with which the path starts.
    pub(crate) fn module_of(path: &str) -> Option<(&'static str, Self)> {
        Self::all_modules().find(|(module, _)| {
            path.strip_prefix(module)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':']))
        })
    }

    /// Whether a package has a module below this one, as `flash_attn.cute` is below `flash_attn`.
    /// The namespace itself belongs to no package.
    pub(crate) fn is_namespace(path: &str) -> bool {
        let mut modules = Self::all_modules();
        modules.any(|(module, _)| module.strip_prefix(path).is_some_and(|it| it.starts_with('.')))
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::Package;

    #[test]
    fn a_package_owns_its_part_of_a_namespace_and_no_more() {
        let owner = |path| Package::from_path(path).map(Package::name);
        assert_eq!(owner("cutlass.cute:compile"), Some(Package::DSL.name()));
        assert_eq!(owner("quack"), Some(Package::QUACK.name()));
        assert_eq!(owner("flash_attn.cute.interface"), Some("flash-attn-4"));
        for path in ["flash_attn", "flash_attn.layers", "flash_attn.cuter", "cutlass_library"] {
            assert_eq!(owner(path), None, "{path}");
        }
        assert!(Package::is_namespace("flash_attn") && !Package::is_namespace("flash"));
    }
}
