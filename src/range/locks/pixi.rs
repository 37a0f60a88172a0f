//! Reads `pixi.lock`, whose environments list their packages by address.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Entry, Selection, is_foreign, require_format};
use crate::range::files::typed;
use crate::range::{Choice, Kind};
use crate::source::Source;

const NEWEST_FORMAT: u64 = 7;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    version: u64,
    environments: BTreeMap<String, Environment>,
    packages: Vec<Package>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
    /// For each platform.
    packages: BTreeMap<String, Vec<Package>>,
}

#[derive(Deserialize)]
struct Package {
    /// Before format 6, the key does not say which kind of package it is.
    #[serde(rename = "pypi", alias = "conda", alias = "url", alias = "path")]
    address: Option<Spanned<String>>,
    name: Option<Spanned<String>>,
    version: Option<String>,
}

pub(super) fn read(source: &Arc<Source>) -> Result<Vec<Selection>> {
    let file: File = typed::yaml(source)?;
    require_format(source, file.version, NEWEST_FORMAT)?;
    let mut entries = Vec::new();
    for package in &file.packages {
        entries.extend(package.entry(source)?.map(|entry| (package.address(), entry)));
    }
    let by_address: FxHashMap<_, _> = entries.iter().map(|(at, entry)| (*at, entry)).collect();
    let mut selections = Vec::new();
    for (name, environment) in &file.environments {
        for (_, listed) in environment.packages.iter().filter(|(it, _)| !is_foreign(it)) {
            let own = listed.iter().filter_map(|package| by_address.get(package.address()));
            selections.push(Selection {
                choice: Some(Choice::new(Kind::Extra, name)),
                entries: own.copied().cloned().collect(),
            });
        }
    }
    if file.environments.is_empty() {
        selections = Selection::of_all(entries.into_iter().map(|(_, entry)| entry).collect());
    }
    Ok(selections)
}

impl Package {
    fn address(&self) -> &str {
        self.address.as_ref().map_or("", |address| &address.value)
    }

    fn entry(&self, source: &Arc<Source>) -> Result<Option<Entry>> {
        let address = self.address();
        // A conda package is known by its file's name alone: `NAME-VERSION-BUILD.conda`.
        let file = address.rsplit('/').next().unwrap_or(address);
        let (_, version, name) = file.rsplitn(3, '-').collect_tuple().unwrap_or_default();
        let Some(named) = self.name.as_ref().or(self.address.as_ref()) else { return Ok(None) };
        let name = self.name.as_ref().map_or(name, |name| &name.value);
        let is_built = address.starts_with("git+")
            || !address.contains("://") && address.starts_with('.') && !file.contains(".whl");
        let version = Some(self.version.as_deref().unwrap_or(version)).filter(|_| !is_built);
        Entry::new(name, version, &typed::place(source, typed::yaml_span(named), name))
    }
}
