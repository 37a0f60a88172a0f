//! Fits a declared range to the packages that the code uses.
//!
//! An extra that was not chosen, or a lock, may say which releases of a package are meant. That
//! counts only for code which uses the package. And a lock or an installed environment holds
//! packages for other projects' sake, which must not change this one's findings.

use anyhow::Result;

use super::Range;
use super::requirement::Role;
use crate::api::Timeline;
use crate::packages::Package;

impl Range {
    /// `used` are the packages that the code imports, or makes the DSL import.
    pub(crate) fn for_code_using(mut self, timeline: &Timeline, used: &[Package]) -> Result<Self> {
        let universe = timeline.universe();
        let further = universe.packages().filter(|package| !package.is_base());
        let is_mentioned =
            |it: Package| self.on(it).next().is_some() || self.optional.contains_key(&it);
        let needed =
            timeline.with_required(used.iter().copied(), |it| !it.is_base() && is_mentioned(it));
        for (package, mut optional) in std::mem::take(&mut self.optional) {
            if needed.contains(&package) && !self.declares(package) && self.installed.is_none() {
                for line in optional.requirements.iter_mut().filter(|line| line.is_needed()) {
                    line.role = Role::Optional;
                }
                self = self.and(optional)?;
            }
        }
        let is_named = |package: Package| {
            self.installed.is_none() && self.on(package).any(|it| it.is_needed() && !it.is_locked())
        };
        let kept: Vec<_> = further.filter(|it| needed.contains(it) || is_named(*it)).collect();
        Ok(self.keeping(|package| package.is_base() || kept.contains(&package)))
    }
}
