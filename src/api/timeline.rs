//! The snapshot files of both packages, seen as one source of facts.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use itertools::Itertools;
use pep440_rs::VersionSpecifiers;

use super::classes::Lineage;
use super::failures::{Body, Failure};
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
    pub(crate) fn load(folders: &[PathBuf]) -> Result<Self> {
        let mut layers = Vec::new();
        for package in Package::ALL {
            for folder in folders {
                layers.extend(Store::new(folder, package).read()?.map(|layer| (package, layer)));
            }
            layers.push((package, Layer::embedded(package)));
        }
        Ok(Self::of(layers))
    }

    pub(super) fn of(layers: Vec<(Package, Layer)>) -> Self {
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

        let builds = Package::ALL.map(|package| {
            let owners = sources.iter().filter(|source| source.package == package);
            owners.flat_map(|source| source.owned.clone()).sorted().collect_vec()
        });
        let quack_requires = sources
            .iter()
            .filter(|source| source.package == Package::Quack)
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
        self.facts.get(
            key,
            || key.into(),
            || Arc::new(self.read_facts(key, Package::from_path(key))),
        )
    }

    /// Like [`Self::facts`], for a key such as `<release>:requires` that both packages have.
    pub(crate) fn facts_of(&self, package: Package, key: &str) -> PerEnv<Fact> {
        self.read_facts(key, Some(package))
    }

    fn read_facts(&self, key: &str, package: Option<Package>) -> PerEnv<Fact> {
        let mut facts = Vec::new();
        for source in &self.sources {
            if package.is_none_or(|package| package == source.package) {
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

    /// The key of each deprecated name that has a successor, with that successor's dotted name.
    pub(super) fn deprecations(&self) -> &[(String, Arc<str>)] {
        self.deprecations.get_or_init(|| {
            let layers = self.sources.iter().map(|source| &source.layer);
            let lines = layers.flat_map(|layer| layer.lines_with("\tdeprecated\t"));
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

impl Source {
    /// What each quack release requires of the DSL, extras aside.
    fn dsl_requirements(&self) -> impl Iterator<Item = (&Build, VersionSpecifiers)> {
        let lines = self.layer.find("<release>:requires").filter_map(|line| {
            let requirement = line.fact.strip_prefix("requires\t")?;
            let range = requirement.strip_prefix(Package::Dsl.name())?;
            let range = range.rsplit(']').next().filter(|_| !range.contains("extra"))?;
            let range = range.split(';').next()?.trim_matches([' ', '(', ')']);
            Some((Spans::parse(line.spans).ok()?, range.parse::<VersionSpecifiers>().ok()?))
        });
        let lines = lines.collect_vec();
        self.owned.iter().map(move |build| {
            let holding = lines.iter().filter(|(spans, _)| spans.contains(build));
            (build, holding.flat_map(|(_, range)| range.iter().cloned()).collect())
        })
    }
}
