//! Reads the locks that are one list of releases, each with the condition for installing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::{Entry, is_foreign, require_format};
use crate::range::files::typed::{self, TextOr};
use crate::source::Source;

/// `poetry.lock`, and `pdm.lock`, which differs only in the names of some keys.
pub(super) fn read_poetry(source: &Arc<Source>) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        package: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: Spanned<String>,
        version: Option<String>,
        /// One marker, or one for each group.
        #[serde(alias = "marker")]
        markers: Option<TextOr<BTreeMap<String, String>>>,
        #[serde(default)]
        optional: bool,
        #[serde(default)]
        groups: Vec<String>,
        source: Option<Origin>,
        #[serde(alias = "path")]
        git: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Origin {
        r#type: String,
    }

    let entries = typed::toml::<File>(source)?.package.into_iter().map(|package| {
        let Package { name, version, markers, optional, groups, source: origin, git } = package;
        let is_built = |origin: Origin| matches!(&*origin.r#type, "git" | "directory");
        let version = version.filter(|_| git.is_none() && !origin.is_some_and(is_built));
        let marker = match markers {
            Some(TextOr::Text(marker)) => marker,
            Some(TextOr::Table(each)) if each.len() >= groups.len() => any_of(each.values()),
            _ => String::new(),
        };
        let location = typed::place(source, name.span(), name.get_ref());
        let entry = Entry::new(name.get_ref(), version.as_deref(), &location)?;
        let condition = format!("{marker} {optional} {}", groups.join(" "));
        Ok(entry.map(|entry| Entry { condition, ..entry.when(&marker) }))
    });
    entries.flatten_ok().collect()
}

/// `pylock.toml`, as PEP 751 has it.
pub(super) fn read_pylock(source: &Arc<Source>) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct File {
        lock_version: Option<String>,
        #[serde(default)]
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: Spanned<String>,
        version: Option<String>,
        #[serde(default)]
        marker: String,
        #[serde(alias = "directory")]
        vcs: Option<IgnoredAny>,
    }

    let file: File = typed::toml(source)?;
    let major = file.lock_version.and_then(|version| version.split('.').next()?.parse().ok());
    require_format(source, major.unwrap_or(1), 1)?;
    let entries = file.packages.into_iter().map(|Package { name, version, marker, vcs }| {
        let location = typed::place(source, name.span(), name.get_ref());
        let version = version.as_deref().filter(|_| vcs.is_none());
        Ok(Entry::new(name.get_ref(), version, &location)?.map(|entry| entry.when(&marker)))
    });
    entries.flatten_ok().collect()
}

/// `Pipfile.lock`.
pub(super) fn read_pipenv(source: &Arc<Source>) -> Result<Vec<Entry>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct File {
        default: BTreeMap<String, serde_saphyr::Spanned<Package>>,
        develop: BTreeMap<String, serde_saphyr::Spanned<Package>>,
    }
    #[derive(Deserialize)]
    struct Package {
        /// Such as `==4.5.2`.
        version: Option<serde_saphyr::Spanned<String>>,
        #[serde(default)]
        markers: String,
    }

    let file: File = typed::yaml(source)?;
    let entries = file.default.iter().chain(&file.develop).map(|(name, package)| {
        let Package { version, markers } = &package.value;
        let span = version.as_ref().map_or(typed::yaml_span(package), typed::yaml_span);
        let version = version.as_ref().map(|version| version.value.trim_start_matches('='));
        let location = typed::place(source, span, version.unwrap_or_default());
        Ok(Entry::new(name, version, &location)?.map(|entry| entry.when(markers)))
    });
    entries.flatten_ok().collect()
}

/// `conda-lock.yml`.
pub(super) fn read_conda_lock(source: &Arc<Source>) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct File {
        version: Option<u64>,
        #[serde(default)]
        package: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: serde_saphyr::Spanned<String>,
        version: String,
        #[serde(default)]
        platform: String,
    }

    let file: File = typed::yaml(source)?;
    require_format(source, file.version.unwrap_or(1), 1)?;
    let packages = file.package.into_iter().filter(|package| !is_foreign(&package.platform));
    let entries = packages.map(|Package { name, version, platform }| {
        let location = typed::place(source, typed::yaml_span(&name), &name.value);
        let entry = Entry::new(&name.value, Some(&version), &location)?;
        Ok(entry.map(|entry| Entry { condition: platform, ..entry }))
    });
    entries.flatten_ok().collect()
}

/// The marker that holds where any of these does.
pub(super) fn any_of<'a>(markers: impl IntoIterator<Item = &'a String>) -> String {
    markers.into_iter().map(|marker| format!("({marker})")).join(" or ")
}
