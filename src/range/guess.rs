//! Where a release is only a guess, because its requirement is a URL or a path.

use super::Range;
use crate::packages::{EnvSet, Package, Universe};

impl Range {
    /// Whether some way to install the project leaves the release of the package to a guess.
    pub(crate) fn guesses(&self, package: Package) -> bool {
        self.requirements.iter().any(|line| line.is_direct)
            && self.scenarios().iter().any(|scenario| scenario.scenario_guesses(package))
    }

    /// The environments whose release of the package is a guess. A release that another way to
    /// install the project allows by its version is not one.
    pub(crate) fn guessed(&self, universe: &Universe, package: Package) -> EnvSet {
        if !self.guesses(package) {
            return EnvSet::EMPTY;
        }
        let mut known = self.scenarios();
        known.retain(|scenario| scenario.declares(package) && !scenario.scenario_guesses(package));
        let is_named = |version: &_| known.iter().any(|scenario| scenario.admits(package, version));
        universe.with_builds(package, |build| !is_named(&build.version))
    }

    fn scenario_guesses(&self, package: Package) -> bool {
        if self.on(package).any(|line| !line.specifiers.is_empty()) {
            return false;
        }
        // A package that comes only through another is as uncertain as that one is.
        let mut bringing = Package::declaring().filter(|it| *it != package && it.brings(package));
        self.on(package).any(|line| line.is_direct)
            || !self.requires(package) && bringing.any(|other| self.scenario_guesses(other))
    }
}
