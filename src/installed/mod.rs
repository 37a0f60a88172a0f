//! What a Python environment holds, found without importing any of it.

mod distribution;
mod editable;
mod faults;
mod install;
mod mend;
mod record;
mod sites;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

pub(crate) use distribution::Distribution;
pub(crate) use install::{Damage, Install};

use crate::disk;
use crate::packages::Package;
use crate::source::shown;

pub(crate) struct Environment {
    /// The folders that packages are installed in, in the order in which Python searches them.
    pub(crate) sites: Vec<PathBuf>,
}

impl Environment {
    /// `path` is a virtual environment, a conda prefix, an interpreter or a site-packages folder.
    /// The default is the active environment, else `.venv`, else the Python on `PATH`.
    pub(crate) fn find(path: Option<&Path>) -> Result<Self> {
        let sites = match path {
            Some(path) => sites::at(path)?,
            None => sites::by_default()?,
        };
        Ok(Self { sites })
    }

    /// Whether a word on the command line names an environment, rather than a package in one.
    pub(crate) fn is_at(path: &Path) -> bool {
        let is_path =
            path.components().count() > 1 || path.to_string_lossy().starts_with(['.', '/']);
        is_path || sites::is_environment(path)
    }

    /// Sorted by name. Of two with one name, the one that Python would find.
    pub(crate) fn distributions(&self) -> Result<Vec<Distribution>> {
        let unique = self.records()?.into_iter().unique_by(|found| Package::normalize(&found.name));
        Ok(unique.sorted_by_cached_key(|found| Package::normalize(&found.name)).collect())
    }

    /// Every distribution, also those with the name of an earlier one, folder by folder.
    pub(crate) fn records(&self) -> Result<Vec<Distribution>> {
        let mut found = Vec::new();
        for site in &self.sites {
            let entries = children(site).with_context(|| disk::cannot_read(site))?;
            found.extend(entries.iter().filter_map(|entry| Distribution::at(site, entry)));
        }
        Ok(found)
    }

    /// For messages.
    pub(crate) fn shown(&self) -> String {
        self.sites.iter().map(|site| shown(site)).join(", ")
    }
}

/// The distribution called `name`, or else those that provide the import `name`.
pub(crate) fn select<'a>(all: &'a [Distribution], name: &str) -> Result<Vec<&'a Distribution>> {
    let found = find(all, name)?;
    found.iter().try_for_each(|one| one.require_listable())?;
    Ok(found)
}

fn find<'a>(all: &'a [Distribution], name: &str) -> Result<Vec<&'a Distribution>> {
    let wanted = Package::normalize(name);
    if let Some(found) = all.iter().find(|found| Package::normalize(&found.name) == wanted) {
        return Ok(vec![found]);
    }
    let providers = all.iter().filter(|found| found.provides(name)).collect_vec();
    if providers.is_empty() {
        let likeness =
            |found: &Distribution| strsim::jaro_winkler(&Package::normalize(&found.name), &wanted);
        let nearest = all.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = nearest
            .filter(|found| likeness(found) > 0.88)
            .map(|found| format!("; did you mean `{}`?", found.name.escape_debug()));
        bail!("`{name}` is not installed{}", hint.unwrap_or_default());
    }
    Ok(providers)
}

fn children(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = fs::read_dir(folder)?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(paths.into_iter().sorted().collect())
}

/// A small text that an installer wrote. Anything but a regular file counts as absent.
fn text_of(path: &Path) -> Option<String> {
    Some(disk::read_source(path).ok()?.text.clone())
}
