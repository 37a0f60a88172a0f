//! What uv's overrides and constraints make of a declared range.

use anyhow::Result;
use itertools::{Itertools, iproduct};

use super::files::uv::UvSettings;
use super::requirement::Role;
use super::{Range, Requirement};
use crate::packages::{Package, Pair, Universe};

impl Range {
    /// What uv installs. A library keeps all of its declared range too, which its users get.
    pub(super) fn under(self, uv: &UvSettings) -> Result<Self> {
        let installed = self.clone().changed_by(uv)?;
        if !uv.is_library || !self.is_declared() {
            return Ok(installed);
        }
        if !installed.requirements.iter().any(|line| line.is_override) {
            return Ok(self);
        }
        let (mut origins, optional) = (self.origins.clone(), self.optional.clone());
        origins.push(format!("or as uv's overrides in {} have it", uv.file));
        let either = Self::any([self, Self { prereleases: false, ..installed }].map(Ok))?;
        Ok(Self { origins, optional, ..either })
    }

    fn changed_by(mut self, uv: &UvSettings) -> Result<Self> {
        // An override that applies nowhere leaves the package for the user to install.
        let overrides = uv.overrides.iter().filter(|line| line.can_apply()).collect_vec();
        let (before, declarations) = (self.requirements.len(), self.declarations.clone());
        let mut added = uv.constraints.clone();
        added.extend(uv.sources.iter().filter(|line| self.requires(line.package)).cloned());
        for (consumer, line) in &uv.scoped_overrides {
            if self.declares(*consumer) || self.optional.contains_key(consumer) {
                added.push(Requirement { is_override: true, ..line.clone() });
            }
        }
        for package in overrides.iter().map(|line| line.package).unique() {
            let role = if self.requires(package) { Role::Required } else { Role::Constraint };
            self = self.without(package);
            for line in overrides.iter().filter(|line| line.package == package) {
                self.push(Requirement { role, is_override: true, ..(*line).clone() })?;
            }
        }
        added.into_iter().try_for_each(|line| self.push(line))?;
        for (package, optional) in std::mem::take(&mut self.optional) {
            let origins = optional.origins.clone();
            let changed = optional.changed_by(uv)?.keeping(|other| other == package);
            self.optional.insert(package, Self { origins, ..changed });
        }
        if !overrides.is_empty() || self.requirements.len() > before {
            self.origins.push(format!("uv's settings in {}", uv.file));
        }
        Ok(Self { prereleases: self.prereleases || uv.prereleases, declarations, ..self })
    }

    /// Whether what quack requires of the DSL has no say: an override replaces it, or a lock holds
    /// both. To be asked of one scenario.
    pub(super) fn forces_pairs(&self) -> bool {
        Package::declaring().any(|it| it.brings(Package::QUACK) && self.names_releases(it))
            && self.on(Package::DSL).any(|line| line.is_override || line.is_locked())
    }

    /// The releases that it installs together, though their own requirements forbid that.
    pub(crate) fn forced_pairs(&self, universe: &Universe) -> Vec<Pair> {
        if !self.requirements.iter().any(|line| line.is_override || line.is_locked()) {
            return Vec::new();
        }
        let forcing = self.scenarios().into_iter().filter(Self::forces_pairs);
        let pairs = forcing.flat_map(|scenario| {
            let [dsl, quack] = [Package::DSL, Package::QUACK].map(|package| {
                universe.releases(package).filter(|it| scenario.admits(package, it)).collect_vec()
            });
            iproduct!(dsl, quack)
        });
        let forbidden = pairs.unique().filter(|(dsl, quack)| {
            universe.required_by(quack).is_some_and(|required| !required.contains(dsl))
        });
        forbidden.map(|(dsl, quack)| (dsl.clone(), quack.clone())).collect()
    }

    /// Other requirements in the place of these. An override stays one.
    pub(crate) fn restated(&self, lines: &[String]) -> Self {
        let mut restated = Self::of_lines(lines);
        for line in &mut restated.requirements {
            line.is_override = self.on(line.package).any(|own| own.is_override)
                && self.scenarios().iter().all(Self::forces_pairs);
        }
        restated
    }
}
