//! What each release requires of the other tracked packages.

use std::sync::Arc;

use pep440_rs::VersionSpecifiers;
use rustc_hash::FxHashSet;

use super::Timeline;
use crate::closure::closure;
use crate::packages::{Package, PerEnv};
use crate::snapshots::Fact;

/// Each with the environments that hold a release which has it.
pub(crate) type Requirements = PerEnv<(Package, VersionSpecifiers)>;

impl Timeline {
    /// From the recorded `Requires-Dist` lines, extras aside.
    pub(crate) fn requirements(&self, package: Package) -> Arc<Requirements> {
        let read = || {
            let facts = self.facts_of(package, "<release>:requires").into_iter();
            let lines = facts.filter_map(|(envs, fact)| {
                let Fact::Requires(line) = fact else { return None };
                Some((envs, parse(&line).filter(|(it, _)| self.universe().is_recorded(*it))?))
            });
            Arc::new(lines.collect())
        };
        self.requirements.get(&package, || package, read)
    }

    /// Some packages, and those that a release of one may bring along. Only what `counts` is followed.
    pub(crate) fn with_required(
        &self,
        packages: impl IntoIterator<Item = Package>,
        counts: impl Fn(Package) -> bool,
    ) -> FxHashSet<Package> {
        let counts = &counts;
        closure(packages, |package| {
            // The requirements are read from the snapshots only if one of them could count.
            let others = self.universe().packages().filter(|other| counts(*other));
            others.filter(move |other| {
                self.requirements(package).iter().any(|(_, (required, _))| required == other)
            })
        })
    }
}

/// `None` for a line of an extra, or on a package that is not tracked.
pub(crate) fn parse(line: &str) -> Option<(Package, VersionSpecifiers)> {
    let (head, marker) = line.split_once(';').unwrap_or((line, ""));
    let (name, rest) =
        head.split_at(head.find(['[', '(', '<', '>', '=', '!', '~', ' ']).unwrap_or(head.len()));
    let package = Package::from_name(name).filter(|_| !marker.contains("extra"))?;
    Some((package, rest.rsplit(']').next()?.trim_matches([' ', '(', ')']).parse().ok()?))
}
