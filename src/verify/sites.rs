//! The installed packages that a run in one environment sees.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pep440_rs::Version;

use super::Dependencies;
use crate::matrix::Environment;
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

    /// Earlier ones hide later ones. The shared site comes first, so that every environment has
    /// the project's numpy.
    pub(super) fn of(
        &self,
        environment: &Environment,
        shared: Option<&Path>,
    ) -> Result<Vec<PathBuf>> {
        let name = format!("dsl-{}-{}", environment.dsl, environment.flavor);
        let dsl = self.install(&name, |at| Site::dsl(self.installer, at, &environment.build()))?;
        let quack = environment.quack.as_ref().map(|version| self.quack(version)).transpose()?;
        let own = [&dsl].into_iter().chain(&quack).map(Site::path);
        Ok(shared.into_iter().chain(own).map(PathBuf::from).collect())
    }

    pub(super) fn quack(&self, version: &Version) -> Result<Site> {
        self.install(&format!("quack-{version}"), |at| Site::quack(self.installer, at, version))
    }

    fn install(&self, name: &str, make: impl FnOnce(&Path) -> Result<Site>) -> Result<Site> {
        Site::kept(self.installer, self.installs.folder(), name, || {
            (self.progress)(&format!("Installing {name}"));
            make(self.installs.folder())
        })
    }
}
