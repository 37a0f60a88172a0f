//! What a lock file means for a declared range: it fills in what that leaves out, and no more.

use std::path::PathBuf;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Choice, Lock, Range, Requirement};
use crate::config::Overlay;
use crate::packages::Package;

impl Range {
    /// `paths` are the lock files of its project, the most authoritative first.
    pub(super) fn with_locks(
        mut self,
        paths: &[PathBuf],
        chosen: &[Choice],
        overlay: &Overlay,
    ) -> Result<Self> {
        let locks = paths.iter().map(|path| Lock::read(path, chosen, overlay));
        let mut locks = locks.filter(|lock| !matches!(lock, Lock::Read(it) if !it.is_declared()));
        if !self.is_declared() {
            let Some(first) = locks.next() else { return Ok(self) };
            // Each `pylock.NAME.toml` is for one kind of install, and together they are the lock.
            let is_partial = |lock: &Lock| matches!(lock, Lock::Read(it) if it.is_partial_lock());
            let siblings = is_partial(&first).then(|| locks.filter(is_partial));
            let governing = [first].into_iter().chain(siblings.into_iter().flatten());
            let mut locked = Self::any(governing.map(|lock| match lock {
                Lock::Read(range) => Ok(range),
                Lock::Unreadable(_, cause) => bail!("{cause}"),
            }))?;
            locked.offered.extend(self.offered);
            return Ok(Self { others: self.others, ..locked });
        }
        self.locks = locks.collect();
        if self.optional_quack.is_none() && !self.requires(Package::Quack) {
            let quack = self.locked().next().map(|locked| locked.clone().without(Package::Dsl));
            self.optional_quack =
                quack.filter(|it| it.requires(Package::Quack)).map(|mut quack| {
                    quack.ways.retain(|way| !way.is_empty());
                    Box::new(quack)
                });
        }
        Ok(self)
    }

    /// The ranges of the locks beside it.
    pub(crate) fn locked(&self) -> impl Iterator<Item = &Self> {
        self.locks.iter().filter_map(|lock| match lock {
            Lock::Read(range) => Some(range),
            Lock::Unreadable(..) => None,
        })
    }

    /// Whether it comes from a lock alone.
    pub(crate) fn is_locked(&self) -> bool {
        !self.requirements.is_empty() && self.requirements.iter().all(Requirement::is_locked)
    }

    /// Whether it is of a lock that may have been made for only some of the extras.
    fn is_partial_lock(&self) -> bool {
        self.origins
            .iter()
            .all(|file| file.rsplit('/').next().is_some_and(|it| it.starts_with("pylock.")))
    }

    /// Each locked release that the range does not allow, with a requirement that rules it out.
    pub(crate) fn outside_locks(&self) -> Vec<(&Requirement, &Requirement)> {
        let mut outside = Vec::new();
        for (lock, package) in self.locked().cartesian_product(Package::ALL) {
            let pins = lock.on(package).filter_map(|line| Some((line, line.pinned()?)));
            let (inside, rest): (Vec<_>, Vec<_>) =
                pins.partition(|(_, version)| self.admits(package, version));
            let is_held = |line: &Requirement| {
                let mut versions = lock.on(line.package).filter_map(Requirement::pinned);
                versions.any(|version| line.admits(version))
            };
            let mut unchosen = self.declarations.iter().filter(|line| {
                self.requirements.iter().all(|own| own.location.order() != line.location.order())
            });
            // A release may be there for another extra or machine than a requirement is for.
            let may_be_for_others =
                !inside.is_empty() || lock.is_partial_lock() && unchosen.any(is_held);
            for (pin, version) in rest {
                let refusing = self.on(package).find(|line| {
                    let is_conditional = line.is_in_part || !line.marker.is_true();
                    !(line.admits(version)
                        || line.is_locked()
                        || is_conditional && may_be_for_others)
                });
                outside.extend(refusing.map(|line| (pin, line)));
            }
        }
        outside
    }
}
