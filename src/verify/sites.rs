//! The installed packages that a run in one environment sees.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use pep440_rs::Version;

use super::Dependencies;
use crate::matrix::Environment;
use crate::packages::Package;
use crate::sandbox::{Installer, Installs, Site};

pub(crate) struct Sites<'a> {
    pub(crate) installer: &'a Installer,
    pub(crate) installs: &'a Installs,
    pub(crate) progress: &'a (dyn Fn(&str) + Sync),
}

impl Sites<'_> {
    /// What every environment shares. If the tests' requirements or the best choice for the
    /// driver cannot be had, it goes on without them, and the run shows whether they were needed.
    pub(super) fn shared(&self, dependencies: &mut Dependencies) -> Result<Option<PathBuf>> {
        loop {
            let (lines, constraints) = (dependencies.lines(), dependencies.constraints());
            if lines.is_empty() {
                return Ok(None);
            }
            (self.progress)(&format!("Shared by all environments: {}", lines.join(", ")));
            let folder = self.installs.folder();
            let error = match Site::shared_within(self.installer, folder, &lines, &constraints) {
                Ok(site) => return Ok(Some(site.path().into())),
                Err(error) => error,
            };
            let Some(dropped) = dependencies.relax() else {
                return Err(error).context(
                    "cannot install the other dependencies; `--no-deps` leaves out the project's own",
                );
            };
            (self.progress)(&format!("That cannot be installed; trying without {dropped}."));
        }
    }

    /// Earlier ones hide later ones. The shared site comes before the DSL's, so that every
    /// environment has the project's numpy, and after the further packages, which it may have too.
    pub(super) fn of(
        &self,
        environment: &Environment,
        shared: Option<&Path>,
    ) -> Result<Vec<PathBuf>> {
        let name = format!("dsl-{}-{}", environment.dsl, environment.flavor);
        let dsl = self.install(&name, |at| Site::dsl(self.installer, at, &environment.build()))?;
        let quack =
            environment.quack.as_ref().map(|it| self.alone(Package::QUACK, it)).transpose()?;
        let further =
            environment.releases.iter().map(|(name, it)| self.alone(Package::track(name), it));
        let further: Vec<Site> = further.try_collect()?;
        let base = [&dsl].into_iter().chain(&quack).map(Site::path);
        Ok(further.iter().map(Site::path).chain(shared).chain(base).map(PathBuf::from).collect())
    }

    /// One release, without what it requires.
    pub(super) fn alone(&self, package: Package, version: &Version) -> Result<Site> {
        let name = format!("{}-{version}", package.short_name());
        self.install(&name, |at| Site::alone(self.installer, at, package, version))
    }

    fn install(&self, name: &str, make: impl FnOnce(&Path) -> Result<Site>) -> Result<Site> {
        Site::kept(self.installer, self.installs.folder(), name, || {
            (self.progress)(&format!("Installing {name}"));
            make(self.installs.folder())
        })
    }
}
