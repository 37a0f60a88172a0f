//! Reads pixi's manifest: `pixi.toml`, or `[tool.pixi]` in a `pyproject.toml`.
//!
//! A **feature** is a set of dependencies, and an **environment** a set of features. Each
//! environment on each Linux platform is one way to install the project.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::{Itertools, iproduct};
use serde::Deserialize;

use super::keyed::Dependencies;
use super::typed::{self, TextOr};
use super::{conda, poetry};
use crate::config::Overlay;
use crate::range::declared::{Declared, Kind, Line};
use crate::range::{Requirement, WAY_LIMIT};
use crate::source::Source;

const PLATFORMS: [&str; 2] = ["linux-64", "linux-aarch64"];

/// The top of the manifest, a feature and a target have the same keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    dependencies: Dependencies,
    pypi_dependencies: Dependencies,
    pypi_options: Options,
    target: BTreeMap<String, Table>,
    feature: BTreeMap<String, Table>,
    environments: BTreeMap<String, Environment>,
    #[serde(alias = "project")]
    workspace: Workspace,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Options {
    dependency_overrides: Dependencies,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Workspace {
    platforms: Vec<TextOr<Platform>>,
}

#[derive(Deserialize)]
struct Platform {
    platform: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of features, or a table with one")]
enum Environment {
    Features(Vec<String>),
    #[serde(rename_all = "kebab-case")]
    Table {
        #[serde(default)]
        features: Vec<String>,
        #[serde(default)]
        no_default_feature: bool,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    pixi: Table,
}

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    declared(&typed::toml(&source)?, &source)
}

pub(super) fn read_in_pyproject(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    if !source.text.contains("pixi") {
        return Ok(Declared::default());
    }
    declared(&typed::toml::<Pyproject>(&source)?.tool.pixi, &source)
}

fn declared(manifest: &Table, source: &Arc<Source>) -> Result<Declared> {
    ensure!(
        manifest.environments.len() * PLATFORMS.len() <= WAY_LIMIT,
        "{}: over the limit of {} environments",
        source.path,
        WAY_LIMIT / PLATFORMS.len()
    );
    let mut declared = Declared::new(&source.path, Vec::new());
    let platforms = manifest.workspace.linux_platforms();
    // The default feature has no name.
    let named = manifest.feature.iter().map(|(name, table)| (Some(name.as_str()), table));
    let mut ways_of = BTreeMap::new();
    for (name, feature) in [(None, manifest)].into_iter().chain(named) {
        let mut ways = Vec::new();
        for platform in &platforms {
            let (mut own, rest) = feature.ways_on(platform, source)?;
            // An environment may be without any feature, even the default one.
            own.iter_mut().flatten().for_each(|line| line.is_in_part = true);
            let is_kept = |line: &Line| name.is_none() || matches!(line, Line::Faulty { .. });
            declared.base.extend(rest.into_iter().filter(is_kept));
            ways.extend(own.iter().cloned());
            ways_of.insert((name, *platform), own);
        }
        if let Some(name) = name {
            declared.add(Kind::Extra, name, vec![Line::Either(distinct(ways))])?;
        }
    }

    let mut ways = Vec::new();
    for (features, platform) in iproduct!(manifest.feature_lists(), platforms) {
        let choices = features.iter().filter_map(|name| ways_of.get(&(*name, platform)));
        ways.extend(combinations(choices, source)?.into_iter().map(overridden));
    }
    declared.base.push(Line::Either(distinct(ways)));
    Ok(declared)
}

impl Workspace {
    fn linux_platforms(&self) -> Vec<&'static str> {
        let is_listed = |wanted: &&str| {
            self.platforms.iter().any(|platform| match platform {
                TextOr::Text(name) => name == wanted,
                TextOr::Table(table) => table.platform.as_deref() == Some(wanted),
            })
        };
        let listed = PLATFORMS.into_iter().filter(is_listed);
        listed.pad_using(1, |_| PLATFORMS[0]).collect()
    }
}

impl Table {
    /// The features of each environment.
    fn feature_lists(&self) -> Vec<Vec<Option<&str>>> {
        let listed = self.environments.values().map(|environment| {
            let (features, lacks_default) = match environment {
                Environment::Features(features) => (features, false),
                Environment::Table { features, no_default_feature } => {
                    (features, *no_default_feature)
                }
            };
            let own = features.iter().map(|name| Some(name.as_str())).unique();
            (!lacks_default).then_some(None).into_iter().chain(own).collect()
        });
        let default = (!self.environments.contains_key("default")).then(|| vec![None]);
        default.into_iter().chain(listed).collect()
    }

    /// The alternatives that a feature allows, and its lines about other packages.
    fn ways_on(
        &self,
        platform: &str,
        source: &Arc<Source>,
    ) -> Result<(Vec<Vec<Requirement>>, Vec<Line>)> {
        let targets = [platform, "linux", "unix"].map(|name| self.target.get(name));
        let (mut ours, mut rest) = (Vec::<Vec<Vec<Requirement>>>::new(), Vec::new());
        for table in targets.into_iter().flatten().chain([self]) {
            let mut lines = table.dependencies.lines(source, conda::alternatives);
            // pip could not install the others by their conda names.
            lines.retain(|line| !matches!(line, Line::Other(_)));
            lines.extend(table.pypi_dependencies.lines(source, poetry::alternatives));
            // A target's entry replaces that of a less specific one.
            let settled = ours.iter().map(|ways| ways[0][0].package).unique().collect_vec();
            for line in lines {
                match line {
                    Line::Either(ways) if settled.contains(&ways[0][0].package) => {}
                    Line::Either(ways) => ours.push(ways),
                    other => rest.push(other),
                }
            }
        }
        for line in self.pypi_options.dependency_overrides.lines(source, poetry::alternatives) {
            match line {
                Line::Either(mut ways) => {
                    ways.iter_mut().flatten().for_each(Requirement::make_override);
                    ours.push(ways);
                }
                Line::Other(_) => {}
                fault => rest.push(fault),
            }
        }
        Ok((combinations(&ours, source)?, rest))
    }
}

/// Each way to take one alternative from every list.
fn combinations<'a>(
    lists: impl IntoIterator<Item = &'a Vec<Vec<Requirement>>>,
    source: &Source,
) -> Result<Vec<Vec<Requirement>>> {
    lists.into_iter().try_fold(vec![Vec::new()], |ways, list| {
        let size = (ways.len() * list.len()).max(ways[0].len());
        ensure!(size <= WAY_LIMIT, "{}: over the limit of {WAY_LIMIT} alternatives", source.path);
        Ok(iproduct!(&ways, list).map(|(way, added)| [&way[..], added].concat()).collect())
    })
}

/// An override takes the place of the requirements on its package.
fn overridden(mut way: Vec<Requirement>) -> Vec<Requirement> {
    let overrides = way.iter().filter(|line| line.is_override).cloned().collect_vec();
    for line in way.iter_mut().filter(|line| !line.is_override) {
        if let Some(replacement) = overrides.iter().find(|one| one.package == line.package) {
            *line = Requirement { role: line.role, ..replacement.clone() };
        }
    }
    way
}

fn distinct(ways: Vec<Vec<Requirement>>) -> Vec<Vec<Requirement>> {
    let ways = ways.into_iter().filter(|way| !way.is_empty());
    let identity = |line: &Requirement| (line.location.range, line.to_string());
    ways.unique_by(|way| way.iter().map(identity).collect_vec()).collect()
}
