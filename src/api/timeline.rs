//! The snapshot files of all the packages, seen as one source of facts.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use itertools::Itertools;
use pep440_rs::VersionSpecifiers;

use super::classes::Lineage;
use super::failures::{Body, Failure};
use super::replacement::Replacement;
use super::requirements::Requirements;
use super::{Link, Symbol, SymbolId};
use crate::gpu::Arch;
use crate::memo::Memo;
use crate::packages::{Build, EnvSet, Package, Pair, PerEnv, Spans, Universe};
use crate::snapshots::{Fact, Key, Layer, Line, Store};

/// Answers queries from any thread, and remembers them.
pub(crate) struct Timeline {
    universe: Universe,
    sources: Vec<Source>,
    facts: Memo<Key, Arc<PerEnv<Fact>>>,
    deprecations: OnceLock<Vec<(String, Arc<str>)>>,
    pub(super) lineages: Memo<Key, Arc<PerEnv<Lineage>>>,
    pub(super) symbols: boxcar::Vec<Symbol>,
    pub(super) roots: Memo<Box<str>, SymbolId>,
    pub(super) links: Memo<(SymbolId, Link), SymbolId>,
    pub(super) bodies: Memo<Key, Arc<Body>>,
    pub(super) failures: Memo<Key, Arc<Vec<Failure>>>,
    pub(super) homes: Memo<SymbolId, Vec<Replacement>>,
    pub(super) requirements: Memo<Package, Arc<Requirements>>,
}

/// A file, and the builds for which it has the last word.
struct Source {
    package: Package,
    layer: Layer,
    owned: Vec<Build>,
    spans: Memo<Box<str>, EnvSet>,
}

impl Timeline {
    /// The built-in releases, and those recorded in `folders`. For one release, the first wins.
    pub(crate) fn load(folders: &[PathBuf], tracked: &[Package]) -> Result<Self> {
        let packages = Package::built_in().chain(tracked.iter().copied()).unique().collect_vec();
        let mut layers = Vec::new();
        for &package in &packages {
            for folder in folders {
                layers.extend(Store::new(folder, package).read()?.map(|layer| (package, layer)));
            }
            layers.extend(Layer::embedded(package).map(|layer| (package, layer)));
        }
        for (package, layer) in layers.iter().filter(|(package, _)| !package.is_built_in()) {
            layer.top_modules().into_iter().for_each(|module| package.claim(module));
        }
        Ok(Self::of(&packages, layers))
    }

    pub(super) fn of(packages: &[Package], layers: Vec<(Package, Layer)>) -> Self {
        let mut sources: Vec<Source> = Vec::new();
        for (package, layer) in layers {
            let earlier = sources.iter().filter(|source| source.package == package);
            let taken = earlier.flat_map(|source| &source.owned).collect_vec();
            let is_new = |build: &&Build| taken.iter().all(|old| old.version != build.version);
            let owned = layer.builds.iter().filter(is_new).cloned().collect_vec();
            if !owned.is_empty() {
                sources.push(Source { package, layer, owned, spans: Memo::default() });
            }
        }

        let builds = packages.iter().map(|&package| {
            let owners = sources.iter().filter(|source| source.package == package);
            (package, owners.flat_map(|source| source.owned.clone()).sorted().collect_vec())
        });
        let builds = builds.collect();
        let quack_requires = sources
            .iter()
            .filter(|source| source.package == Package::QUACK)
            .flat_map(Source::dsl_requirements)
            .sorted_by_key(|(build, _)| *build)
            .map(|(_, range)| range)
            .collect();
        Self::new(Universe::new(builds, quack_requires, Vec::new(), &[]), sources)
    }

    fn new(universe: Universe, sources: Vec<Source>) -> Self {
        Self {
            universe,
            sources,
            facts: Memo::default(),
            deprecations: OnceLock::new(),
            lineages: Memo::default(),
            symbols: boxcar::Vec::new(),
            roots: Memo::default(),
            links: Memo::default(),
            bodies: Memo::default(),
            failures: Memo::default(),
            homes: Memo::default(),
            requirements: Memo::default(),
        }
    }

    /// The same facts, over each environment with each of some architectures. No set and no
    /// symbol of one timeline means anything in the other.
    pub(crate) fn spanning(&self, targets: &[Arch]) -> Self {
        self.over(self.universe.spanning(targets))
    }

    /// The same facts, also over pairs of releases that only an override or a lock installs.
    pub(crate) fn forcing(&self, pairs: &[Pair]) -> Self {
        self.over(self.universe.forcing(pairs))
    }

    fn over(&self, universe: Universe) -> Self {
        let copy = |Source { package, layer, owned, .. }: &Source| Source {
            package: *package,
            layer: layer.clone(),
            owned: owned.clone(),
            spans: Memo::default(),
        };
        Self::new(universe, self.sources.iter().map(copy).collect())
    }

    pub(crate) fn universe(&self) -> &Universe {
        &self.universe
    }

    /// Everything recorded under a key, with the environments where each fact holds.
    pub(crate) fn facts(&self, key: &str) -> Arc<PerEnv<Fact>> {
        self.facts.get(key, || key.into(), || Arc::new(self.read_facts(key, owner(key))))
    }

    /// Like [`Self::facts`], for a key such as `<release>:requires` that every package has.
    pub(crate) fn facts_of(&self, package: Package, key: &str) -> PerEnv<Fact> {
        self.read_facts(key, Some(package))
    }

    /// With no package, it reads those of the base.
    fn read_facts(&self, key: &str, package: Option<Package>) -> PerEnv<Fact> {
        let mut facts = Vec::new();
        for source in &self.sources {
            if package.map_or(source.package.is_base(), |package| package == source.package) {
                facts.extend(source.layer.find(key).filter_map(|line| self.decode(source, &line)));
            }
        }
        facts
    }

    fn decode(&self, source: &Source, line: &Line) -> Option<(EnvSet, Fact)> {
        let envs = source.spans.get(
            line.spans,
            || line.spans.into(),
            || {
                let Ok(spans) = Spans::parse(line.spans) else {
                    return EnvSet::EMPTY;
                };
                self.universe.with_builds(source.package, |build| {
                    spans.contains(build) && source.owned.binary_search(build).is_ok()
                })
            },
        );
        Some((envs.non_empty()?, Fact::parse(line).ok()?))
    }

    /// Every module that some release has.
    pub(crate) fn modules(&self) -> impl Iterator<Item = &str> {
        let sections = self.sources.iter().flat_map(|source| source.layer.section_names());
        sections.filter(|name| !name.starts_with('<')).unique()
    }

    /// The names directly under a module or class key, in any release.
    pub(crate) fn names_under(&self, key: &str) -> Vec<String> {
        let (section, prefix) = match key.split_once(':') {
            Some((section, class)) => (section, format!("{class}.")),
            None => (key, String::new()),
        };
        let lines = self.sources.iter().flat_map(|source| {
            let lines = source.layer.starting_at(section, &prefix);
            lines.map_while(|line| line.name.strip_prefix(&prefix))
        });
        let layers = self.sources.iter().filter(|_| prefix.is_empty()).map(|source| &source.layer);
        let modules = layers.flat_map(Layer::section_names);
        let submodules = modules.filter_map(|name| name.strip_prefix(key)?.strip_prefix('.'));
        let names = lines.chain(submodules).filter(|name| !name.contains(['.', '<']));
        names.sorted().dedup().map(String::from).collect()
    }

    /// The key of each deprecated name of the base packages that has a successor, with that
    /// successor's dotted name.
    pub(super) fn deprecations(&self) -> &[(String, Arc<str>)] {
        self.deprecations.get_or_init(|| {
            let sources = self.sources.iter().filter(|source| source.package.is_base());
            let lines = sources.flat_map(|source| source.layer.lines_with("\tdeprecated\t"));
            let successors = lines.filter_map(|line| match Fact::parse(&line).ok()? {
                Fact::Deprecated(notice) if !notice.partly => {
                    Some((format!("{}:{}", line.section, line.name), notice.replacement?))
                }
                _ => None,
            });
            successors.collect()
        })
    }

    /// The modules of the packages that have a name or a submodule of that name, in any release.
    pub(super) fn modules_with<'a>(&'a self, packages: &[Package], name: &'a str) -> Vec<&'a str> {
        let sources = self.sources.iter().filter(|source| packages.contains(&source.package));
        let modules = sources.flat_map(|Source { layer, .. }| {
            let parents = layer
                .section_names()
                .filter_map(|module| module.strip_suffix(name)?.strip_suffix('.'));
            layer.sections_with(name).chain(parents)
        });
        modules.filter(|module| !module.starts_with('<')).sorted_unstable().dedup().collect()
    }
}

/// The package whose snapshots have a key. A further package adds its name to `<hidden>`, so that
/// what it recorded of another library's class never mixes with what the DSL did.
pub(super) fn owner(key: &str) -> Option<Package> {
    match key.strip_prefix("<hidden>").and_then(|rest| rest.split_once(':')) {
        Some(("", _)) => None,
        Some((name, _)) => Package::from_name(name),
        None => Package::from_path(key),
    }
}

impl Source {
    /// What each quack release requires of the DSL, extras aside.
    fn dsl_requirements(&self) -> impl Iterator<Item = (&Build, VersionSpecifiers)> {
        let lines = self.layer.find("<release>:requires").filter_map(|line| {
            let requirement = line.fact.strip_prefix("requires\t")?;
            let (package, range) = super::requirements::parse(requirement)?;
            (package == Package::DSL).then_some((Spans::parse(line.spans).ok()?, range))
        });
        let lines = lines.collect_vec();
        self.owned.iter().map(move |build| {
            let holding = lines.iter().filter(|(spans, _)| spans.contains(build));
            (build, holding.flat_map(|(_, range)| range.iter().cloned()).collect())
        })
    }
}
