//! The packages that an interpreter has of its own, such as a container's build of torch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;
use pep508_rs::{Requirement, VerbatimUrl, VersionOrUrl};

use super::{Python, run};
use crate::installed::Environment;
use crate::metadata;
use crate::packages::Package;

/// A container's builds of these have versions such as `2.9.0a0+nv25.9`, which fit few
/// requirements. They are the reason to use its packages, so they are never replaced.
const IRREPLACEABLE: [&str; 2] = ["torch", "triton"];

pub(crate) struct System {
    /// In the order in which the interpreter searches them.
    pub(crate) sites: Vec<PathBuf>,
    pub(super) versions: BTreeMap<String, String>,
}

impl System {
    pub(crate) fn of(python: &Python) -> Result<Self> {
        let script = "import json, site, sys; \
            sites = [*site.getsitepackages(), site.getusersitepackages()]; \
            print(json.dumps([one for one in sys.path if one in sites]))";
        let mut command = Command::new(&python.executable);
        let answer = run(command.args(["-E", "-c", script]), "list its packages")?;
        let sites = serde_json::from_str(answer.lines().last().unwrap_or_default());
        Self::in_sites(sites.context("cannot find the interpreter's packages")?)
    }

    pub(super) fn in_sites(sites: Vec<PathBuf>) -> Result<Self> {
        let environment = Environment { sites };
        let found = environment.distributions()?.into_iter();
        let versions = found.map(|one| (Package::normalize(&one.name), one.version)).collect();
        Ok(Self { sites: environment.sites, versions })
    }

    pub(super) fn has_package_of(&self, line: &str) -> bool {
        parse(line).is_some_and(|wanted| self.versions.contains_key(wanted.name.as_ref()))
    }

    /// The lines that must be installed, each followed by the constraints on its package.
    pub(super) fn lacking(&self, lines: &[String], constraints: &[String]) -> Vec<String> {
        let lacking = lines.iter().filter(|line| !self.satisfies(line)).flat_map(|line| {
            let name = parse(line).map(|wanted| wanted.name);
            let is_on_it = move |other: &&String| parse(other).map(|it| it.name) == name;
            [line].into_iter().chain(constraints.iter().filter(is_on_it))
        });
        lacking.unique().cloned().collect()
    }

    fn satisfies(&self, line: &str) -> bool {
        let Some(wanted) = parse(line) else { return false };
        let name = wanted.name.as_ref();
        let Some(version) = self.versions.get(name).filter(|_| !is_base(name)) else {
            return false;
        };
        match &wanted.version_or_url {
            Some(VersionOrUrl::Url(_)) => false,
            Some(VersionOrUrl::VersionSpecifier(allowed)) if !IRREPLACEABLE.contains(&name) => {
                version.parse().is_ok_and(|version| allowed.contains(&version))
            }
            _ => true,
        }
    }
}

/// What the packages in a folder require, with the extras that `asked` gives them. The installer
/// evaluates the markers that are left. Only the DSL itself may bring the DSL's wheels.
pub(super) fn needed_by(folder: &Path, asked: &[String]) -> Result<Vec<String>> {
    let mut needed = Vec::new();
    for installed in (Environment { sites: vec![folder.into()] }).distributions()? {
        let name = Package::normalize(&installed.name);
        let own = asked.iter().filter_map(|line| parse(line));
        let extras = own.filter(|one| one.name.as_ref() == name).flat_map(|one| one.extras);
        let extras = extras.collect_vec();
        for mut wanted in
            metadata::values(&installed.metadata, "Requires-Dist").filter_map(|line| parse(&line))
        {
            wanted.marker = wanted.marker.simplify_extras(&extras);
            let is_optional = wanted.to_string().contains("extra ==");
            if !is_optional && (is_base(&name) || !is_base(wanted.name.as_ref())) {
                needed.push(wanted.to_string());
            }
        }
    }
    Ok(needed)
}

/// The DSL has several wheels, whose names all start with its own.
pub(super) fn is_base(name: &str) -> bool {
    Package::BASE.iter().any(|package| name.starts_with(package.name()))
}

fn parse(line: &str) -> Option<Requirement<VerbatimUrl>> {
    line.parse().ok()
}
