//! Turns real releases into timeline entries.

mod consumer;
mod dsl;
mod introspector;
mod library;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pep440_rs::Version;

use crate::packages::Package;
use crate::sandbox::Installer;
use crate::snapshots::Store;

pub(crate) struct Recorder<'a> {
    pub(crate) installer: Installer,
    /// Where releases are installed while they are recorded.
    pub(crate) installs: PathBuf,
    /// The folder that gets the snapshots.
    pub(crate) destination: &'a Path,
    /// Every folder with snapshots, the destination first. A package's uses of the others are
    /// resolved with them.
    pub(crate) folders: &'a [PathBuf],
    /// The packages of the `track` setting.
    pub(crate) tracked: &'a [Package],
}

impl Recorder<'_> {
    /// Records one release whole, or leaves the store as it was. Returns a remark for the user.
    pub(crate) fn record(&self, package: Package, version: &Version) -> Result<String> {
        let recordings = match package {
            Package::DSL => self.record_dsl(version),
            _ => self.record_library(package, version).map(|recording| vec![recording]),
        };
        let recordings =
            recordings.with_context(|| format!("cannot record {package} {version}"))?;
        Store::new(self.destination, package).merge(&recordings)?;

        let failed = recordings.iter().any(|one| !is_importable(&one.lines, package));
        let facts: usize = recordings.iter().map(|one| one.lines.lines().count()).sum();
        Ok(if failed { "recorded as not importable".into() } else { format!("{facts} facts") })
    }
}

fn is_importable(lines: &str, package: Package) -> bool {
    let mut facts = lines.lines().filter_map(|line| line.split_once('\t'));
    facts.any(|(key, fact)| fact.starts_with("module") && package.modules().any(|it| it == key))
}

fn requirement_lines(requirements: &[String]) -> String {
    requirements.iter().fold(String::new(), |mut lines, requirement| {
        let _ = writeln!(lines, "<release>:requires\trequires\t{requirement}");
        lines
    })
}
