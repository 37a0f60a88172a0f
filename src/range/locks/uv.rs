//! Reads `uv.lock`, which is a graph: what an extra installs is what can be reached from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::flat::any_of;
use super::{Entry, Selection, require_format};
use crate::packages;
use crate::range::files::typed;
use crate::range::{Choice, Kind};
use crate::source::Source;

/// For the members of a workspace, with their extras and groups. Each takes a walk of the graph.
const SELECTION_LIMIT: usize = 2048;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    version: u64,
    manifest: Manifest,
    package: Vec<Package>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    members: FxHashSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Package {
    name: Spanned<String>,
    version: Option<String>,
    #[serde(default)]
    source: Origin,
    #[serde(default)]
    resolution_markers: Vec<String>,
    #[serde(default)]
    dependencies: Vec<Edge>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, Vec<Edge>>,
    #[serde(default)]
    dev_dependencies: BTreeMap<String, Vec<Edge>>,
}

#[derive(Default, Deserialize)]
struct Origin {
    #[serde(alias = "editable", alias = "virtual")]
    directory: Option<String>,
    git: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Edge {
    name: String,
    /// Only where the lock has several.
    version: Option<String>,
    #[serde(default)]
    extra: Vec<String>,
}

struct Graph<'a> {
    packages: &'a [Package],
    by_name: FxHashMap<&'a str, Vec<usize>>,
}

pub(super) fn read(source: &Arc<Source>) -> Result<Vec<Selection>> {
    let file: File = typed::toml(source)?;
    require_format(source, file.version, 1)?;
    let entries: Vec<_> = file.package.iter().map(|it| it.entry(source)).try_collect()?;
    let names = file.package.iter().map(|package| package.name.get_ref().as_str());
    let by_name = names.zip(0..).into_group_map().into_iter().collect();
    let graph = Graph { packages: &file.package, by_name };

    let mut selections = Vec::new();
    let is_member = |package: &Package| {
        package.source.directory.as_deref() == Some(".")
            || file.manifest.members.contains(package.name.get_ref())
    };
    for (at, member) in file.package.iter().enumerate().filter(|(_, it)| is_member(it)) {
        let kinds =
            [(Kind::Extra, &member.optional_dependencies), (Kind::Group, &member.dev_dependencies)];
        let parts = kinds.into_iter().flat_map(|(kind, parts)| {
            parts.iter().map(move |(name, edges)| (Some(Choice::new(kind, name)), &edges[..]))
        });
        for (choice, added) in [(None, &[][..])].into_iter().chain(parts) {
            ensure!(
                selections.len() < SELECTION_LIMIT,
                "{}: over the limit of {SELECTION_LIMIT} members, extras and groups",
                source.path
            );
            // A member that is itself one of the packages does not require itself.
            let reached = graph.reached([&member.dependencies, added]).filter(|it| *it != at);
            let entries = reached.filter_map(|at| entries[at].clone()).collect();
            selections.push(Selection { choice, entries });
        }
    }
    // A script's lock has no member.
    if selections.iter().all(|selection| selection.entries.is_empty()) {
        let others = file.package.iter().zip(entries).filter(|(it, _)| !is_member(it));
        selections = Selection::of_all(others.filter_map(|(_, entry)| entry).collect());
    }
    Ok(selections)
}

impl Package {
    fn entry(&self, source: &Arc<Source>) -> Result<Option<Entry>> {
        let is_built = self.source.git.is_some() || self.source.directory.is_some();
        let version = self.version.as_deref().filter(|_| !is_built);
        let location = typed::place(source, self.name.span(), self.name.get_ref());
        let Some(entry) = Entry::new(self.name.get_ref(), version, &location)? else {
            return Ok(None);
        };
        let needs = self.dependencies.iter().filter_map(|edge| {
            let version = edge.version.as_ref()?.parse().ok()?;
            Some((packages::Package::from_name(&edge.name)?, version))
        });
        // The graph tells which entries go together, so none has a condition of its own.
        let entry = entry.when(&any_of(&self.resolution_markers));
        Ok(Some(Entry { needs: needs.collect(), condition: String::new(), ..entry }))
    }
}

impl<'a> Graph<'a> {
    /// The indexes of the packages that these edges lead to, on any machine.
    fn reached(&self, starts: [&'a [Edge]; 2]) -> impl Iterator<Item = usize> {
        let (mut pending, mut seen) = (starts.to_vec(), FxHashSet::default());
        while let Some(edges) = pending.pop() {
            for edge in edges {
                for &at in self.by_name.get(edge.name.as_str()).into_iter().flatten() {
                    let package = &self.packages[at];
                    if edge.version.is_some() && edge.version != package.version {
                        continue;
                    }
                    if seen.insert((at, None)) {
                        pending.push(&package.dependencies);
                    }
                    for extra in edge.extra.iter().filter(|it| seen.insert((at, Some(*it)))) {
                        pending.extend(package.optional_dependencies.get(extra).map(Vec::as_slice));
                    }
                }
            }
        }
        seen.into_iter().map(|(at, _)| at).sorted().dedup()
    }
}
