//! Where an accepted finding is known to happen.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, iproduct};
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Rule};
use crate::gpu::Arch;
use crate::packages::{Build, EnvSet, Package, Universe};

/// Every pair of these, each a list with spaces. A package that is absent may be any release.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Releases {
    #[serde(rename = "nvidia-cutlass-dsl", skip_serializing_if = "Option::is_none")]
    dsl: Option<String>,
    #[serde(rename = "quack-kernels", skip_serializing_if = "Option::is_none")]
    quack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arch: Option<String>,
}

/// One name from each list. They stay text, since another machine may know other releases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell<'a> {
    arch: Option<&'a str>,
    dsl: Option<&'a str>,
    quack: Option<&'a str>,
}

type Row = [Option<String>; 3];

impl Releases {
    pub(super) fn of(findings: Vec<&Finding>, universe: &Universe) -> Vec<Self> {
        let groups = findings.into_iter().into_group_map_by(|finding| &finding.architectures);
        let groups = groups.into_iter().sorted_by_key(|(architectures, _)| *architectures);
        let releases = groups.flat_map(|(architectures, findings)| {
            let arch = Some(architectures.iter().join(" ")).filter(|list| !list.is_empty());
            let lists = Self::lists(&findings, universe).into_iter();
            lists.map(move |(dsl, quack)| Self { dsl, quack, arch: arch.clone() })
        });
        releases.collect()
    }

    /// Only the packages that decide a break are recorded, so the other's next release is no news.
    fn lists(findings: &[&Finding], universe: &Universe) -> Vec<(Option<String>, Option<String>)> {
        let envs = EnvSet::union_of(findings.iter().map(|finding| &finding.environments));
        let holding = |package, build: &Build| universe.with_builds(package, |it| it == build);
        let list = |envs: &EnvSet, package| {
            let builds = universe.builds(package).iter();
            Some(builds.filter(|build| holding(package, build).intersects(envs)).join(" "))
        };
        let first = findings[0];
        let is_further = !first.package.is_base() && first.rule != Rule::BrokenDependency;
        if is_further || findings.iter().all(|finding| !finding.curable) {
            vec![(None, None)]
        } else if first.rule == Rule::BrokenDependency {
            let builds = universe.builds(Package::DSL).iter();
            let columns = builds.map(|build| holding(Package::DSL, build) & &envs);
            let columns = columns.filter(|column| !column.is_empty());
            let columns = columns.map(|column| (list(&column, Package::QUACK), column));
            let merged = columns
                .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 | &b.1)) } else { Err((a, b)) });
            merged.map(|(quack, envs)| (list(&envs, Package::DSL), quack)).collect()
        } else if first.package == Package::QUACK {
            vec![(None, list(&envs, Package::QUACK))]
        } else {
            vec![(list(&envs, Package::DSL), None)]
        }
    }

    pub(super) fn lists_mut(&mut self) -> impl Iterator<Item = (Package, &mut String)> {
        let lists = [(Package::DSL, &mut self.dsl), (Package::QUACK, &mut self.quack)];
        lists.into_iter().filter_map(|(package, list)| Some((package, list.as_mut()?)))
    }

    pub(super) fn is_for(&self, arch: Option<Arch>) -> bool {
        let both = self.arch.as_ref().zip(arch);
        both.is_none_or(|(list, arch)| list.split_whitespace().any(|name| name.parse() == Ok(arch)))
    }

    pub(super) fn resolve(&self, universe: &Universe) -> EnvSet {
        holding(Package::DSL, self.dsl.as_deref(), universe)
            & &holding(Package::QUACK, self.quack.as_deref(), universe)
    }

    pub(super) fn cells(all: &[Self]) -> impl Iterator<Item = Cell<'_>> {
        fn names(list: Option<&String>) -> Vec<Option<&str>> {
            list.map_or(vec![None], |list| list.split_whitespace().unique().map(Some).collect())
        }
        all.iter().flat_map(|one| {
            let [arch, dsl, quack] = [&one.arch, &one.dsl, &one.quack].map(|it| names(it.as_ref()));
            iproduct!(arch, dsl, quack).map(|(arch, dsl, quack)| Cell { arch, dsl, quack })
        })
    }

    /// The reverse of [`Self::cells`].
    pub(super) fn of_cells(cells: &BTreeSet<Cell>) -> Vec<Self> {
        let rows = cells.iter().map(|cell| [cell.arch, cell.dsl, cell.quack]);
        let rows = rows.map(|row| row.map(|name| name.map(String::from))).collect();
        let merged = [2, 1, 0].into_iter().fold(rows, merge_along);
        merged.into_iter().map(|[arch, dsl, quack]| Self { dsl, quack, arch }).collect()
    }
}

/// Joins the rows that differ only in the name that they have in one column.
fn merge_along(rows: Vec<Row>, column: usize) -> Vec<Row> {
    let mut groups: BTreeMap<(Row, bool), Vec<String>> = BTreeMap::new();
    for mut row in rows {
        let name = row[column].take();
        groups.entry((row, name.is_some())).or_default().extend(name);
    }
    let version = |name: &String| name.split('/').next()?.parse::<Version>().ok();
    let rows = groups.into_iter().map(|((mut row, has_names), mut names)| {
        names.sort_by_cached_key(|name| (version(name), name.clone()));
        row[column] = has_names.then(|| names.join(" "));
        row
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
    /// The cells about which this check says nothing. quack's names are not judged where it is
    /// `unimportable`.
    pub(super) fn missed<'a>(
        &self,
        releases: &'a [Releases],
        unimportable: &EnvSet,
        universe: &Universe,
    ) -> BTreeSet<Cell<'a>> {
        let has_tried = |cell: &Cell| {
            let is_target =
                |name: &str| self.architectures.iter().any(|it| name.parse() == Ok(*it));
            let is_in = |envs: &EnvSet| {
                let named = holding(Package::DSL, cell.dsl, universe)
                    & &holding(Package::QUACK, cell.quack, universe);
                match (cell.dsl, cell.quack) {
                    // It may lie under a guard that only other releases pass.
                    (None, None) => false,
                    (None, Some(_)) => (named - unimportable).intersects(envs),
                    (Some(_), _) => named.intersects(envs),
                }
            };
            cell.arch.is_none_or(is_target) && self.envs.as_ref().is_none_or(is_in)
        };
        Releases::cells(releases).filter(|cell| !has_tried(cell)).collect()
    }
}

fn holding(package: Package, list: Option<&str>, universe: &Universe) -> EnvSet {
    let Some(list) = list else { return EnvSet::ALL };
    let names: BTreeSet<&str> = list.split_whitespace().collect();
    universe.with_builds(package, |build| names.contains(&*build.to_string()))
}
