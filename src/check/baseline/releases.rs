//! Where an accepted finding is known to happen.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Rule};
use crate::gpu::Arch;
use crate::packages::{EnvSet, Package, Universe};

/// The key of the list of architectures. Every other key is a package's name.
const ARCH: &str = "arch";

/// Every combination of some lists, each with spaces. A package that is absent may be any release.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Releases(BTreeMap<String, String>);

/// One name from each list. They stay text, since another machine may know other releases.
pub(super) type Cell<'a> = BTreeMap<&'a str, &'a str>;

impl Releases {
    pub(super) fn of(findings: Vec<&Finding>, universe: &Universe) -> Vec<Self> {
        let groups = findings.into_iter().into_group_map_by(|finding| &finding.architectures);
        let groups = groups.into_iter().sorted_by_key(|(architectures, _)| *architectures);
        let releases = groups.flat_map(|(architectures, findings)| {
            let envs = EnvSet::union_of(findings.iter().map(|finding| &finding.environments));
            let arch = (!architectures.is_empty()).then(|| architectures.iter().join(" "));
            let all = Self::covering(&envs, &deciding(&findings), universe).into_iter();
            all.map(move |one| arch.iter().fold(one, |one, list| one.with(ARCH, list)))
        });
        releases.collect()
    }

    fn with(mut self, key: &str, list: &str) -> Self {
        self.0.insert(key.into(), list.into());
        self
    }

    /// Lists of these packages' releases that together hold `envs`. Neighbouring releases share a
    /// list if the same releases of the remaining packages go with them.
    fn covering(envs: &EnvSet, packages: &[Package], universe: &Universe) -> Vec<Self> {
        let Some((&package, remaining)) = packages.split_first() else {
            return vec![Self::default()];
        };
        if !envs.is_subset(&universe.with_package(package)) {
            return Self::covering(envs, remaining, universe);
        }
        let builds = universe.holders(package).filter_map(|(build, holders)| {
            let part = (holders & envs).non_empty()?;
            Some((build.to_string(), Self::covering(&part, remaining, universe)))
        });
        let runs = builds.coalesce(|a, b| {
            if a.1 == b.1 { Ok((format!("{} {}", a.0, b.0), a.1)) } else { Err((a, b)) }
        });
        let rows = runs.flat_map(|(list, others)| {
            others.into_iter().map(move |one| one.with(package.name(), &list))
        });
        rows.collect()
    }

    pub(super) fn lists_mut(&mut self) -> impl Iterator<Item = (Package, &mut String)> {
        self.0.iter_mut().filter_map(|(name, list)| Some((Package::from_name(name)?, list)))
    }

    pub(super) fn is_for(&self, arch: Option<Arch>) -> bool {
        let both = self.0.get(ARCH).zip(arch);
        both.is_none_or(|(list, arch)| list.split_whitespace().any(|name| name.parse() == Ok(arch)))
    }

    pub(super) fn resolve(&self, universe: &Universe) -> EnvSet {
        holding(self.0.iter().map(|(key, list)| (&**key, &**list)), universe)
    }

    pub(super) fn cells(all: &[Self]) -> impl Iterator<Item = Cell<'_>> {
        all.iter().flat_map(|one| {
            let columns = one.0.iter().map(|(key, list)| {
                list.split_whitespace().unique().map(move |name| (key.as_str(), name))
            });
            columns.multi_cartesian_product().map(Cell::from_iter)
        })
    }

    /// The reverse of [`Self::cells`].
    pub(super) fn of_cells(cells: &BTreeSet<Cell>) -> Vec<Self> {
        let row = |cell: &Cell| cell.iter().fold(Self::default(), |all, it| all.with(it.0, it.1));
        let keys: BTreeSet<&str> = cells.iter().flat_map(Cell::keys).copied().collect();
        keys.into_iter().rev().fold(cells.iter().map(row).collect(), merge_along)
    }
}

/// Only the packages that decide a break are recorded, so that another's next release is no news.
fn deciding(findings: &[&Finding]) -> Vec<Package> {
    let first = findings[0];
    if findings.iter().all(|finding| !finding.curable) {
        Vec::new()
    } else if first.rule == Rule::BrokenDependency {
        let further = findings.iter().flat_map(|finding| finding.further()).sorted().dedup();
        further.chain(Package::BASE).collect()
    } else {
        vec![first.package]
    }
}

/// Joins the rows that differ only in the name that they have under one key.
fn merge_along(rows: Vec<Releases>, key: &str) -> Vec<Releases> {
    let mut groups: BTreeMap<(Releases, bool), Vec<String>> = BTreeMap::new();
    for mut row in rows {
        let name = row.0.remove(key);
        groups.entry((row, name.is_some())).or_default().extend(name);
    }
    let version = |name: &String| name.split('/').next()?.parse::<Version>().ok();
    let rows = groups.into_iter().map(|((row, has_names), mut names)| {
        names.sort_by_cached_key(|name| (version(name), name.clone()));
        if has_names { row.with(key, &names.join(" ")) } else { row }
    });
    rows.collect()
}

/// What a check tried for one file.
pub(super) struct Tried {
    /// `None` for the project's own range, outside which nothing needs remembering.
    pub(super) envs: Option<EnvSet>,
    pub(super) architectures: Vec<Arch>,
}

impl Tried {
    /// The cells about which this check says nothing. A package's names are not judged where it is
    /// `unimportable`.
    pub(super) fn missed<'a>(
        &self,
        releases: &'a [Releases],
        unimportable: &EnvSet,
        universe: &Universe,
    ) -> BTreeSet<Cell<'a>> {
        let has_tried = |cell: &Cell| {
            let is_target =
                |name: &&str| self.architectures.iter().any(|it| name.parse() == Ok(*it));
            let is_in = |envs: &EnvSet| {
                let named = holding(cell.iter().map(|(key, name)| (*key, *name)), universe);
                if cell.contains_key(Package::DSL.name()) {
                    named.intersects(envs)
                } else {
                    // One that names no release may lie under a guard that only others pass.
                    cell.keys().any(|key| *key != ARCH) && (named - unimportable).intersects(envs)
                }
            };
            cell.get(ARCH).is_none_or(is_target) && self.envs.as_ref().is_none_or(is_in)
        };
        Releases::cells(releases).filter(|cell| !has_tried(cell)).collect()
    }
}

/// The environments that have a release from each package's list.
fn holding<'a>(lists: impl Iterator<Item = (&'a str, &'a str)>, universe: &Universe) -> EnvSet {
    let lists = lists.filter_map(|(key, list)| Some((Package::from_name(key)?, list)));
    lists.fold(EnvSet::ALL, |envs, (package, list)| {
        let names: BTreeSet<&str> = list.split_whitespace().collect();
        envs & &universe.with_builds(package, |build| names.contains(&*build.to_string()))
    })
}
