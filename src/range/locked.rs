//! What a lock file means for a declared range: it fills in what that leaves out, and no more.

use std::collections::BTreeMap;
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
        let mut locks = locks
            .filter(|lock| !matches!(lock, Lock::Read(it) if it.requirements.is_empty()))
            .peekable();
        let governs = |lock: &Lock| !matches!(lock, Lock::Read(it) if !it.is_declared());
        if !self.is_declared()
            && let Some(first) = locks.next_if(governs)
        {
            // Each `pylock.NAME.toml` is for one kind of install, and together they are the lock.
            let is_partial = |lock: &Lock| matches!(lock, Lock::Read(it) if it.is_partial_lock());
            let siblings = is_partial(&first).then(|| locks.filter(is_partial));
            let governing = [first].into_iter().chain(siblings.into_iter().flatten());
            let mut locked = Self::any(governing.map(|lock| match lock {
                Lock::Read(range) => Ok(*range),
                Lock::Unreadable(_, cause) => bail!("{cause}"),
            }))?;
            // A further package that the project names keeps its declared range.
            let named = self.clone().keeping(|it| !it.is_base() && self.requires(it));
            locked = locked.keeping(|package| !named.requires(package));
            let origins = if named.requirements.is_empty() { Vec::new() } else { self.origins };
            return locked.and(Self { origins, optional: BTreeMap::new(), ..named });
        }
        self.locks = locks.collect();
        let Some(lock) = self.locked().next().cloned() else { return Ok(self) };
        for package in Package::all().filter(|it| *it != Package::DSL && lock.requires(*it)) {
            if !self.requires(package) {
                let mut locked = lock.clone().keeping(|other| other == package);
                locked.ways.retain(|way| !way.is_empty());
                self.optional.entry(package).or_insert(locked);
            }
        }
        Ok(self)
    }

    /// The ranges of the locks beside it.
    pub(crate) fn locked(&self) -> impl Iterator<Item = &Self> {
        self.locks.iter().filter_map(|lock| match lock {
            Lock::Read(range) => Some(&**range),
            Lock::Unreadable(..) => None,
        })
    }

    /// Whether only a lock says which DSL is meant.
    pub(crate) fn is_locked(&self) -> bool {
        let mut declaring =
            self.requirements.iter().filter(|it| it.package.brings(Package::DSL)).peekable();
        declaring.peek().is_some() && declaring.all(Requirement::is_locked)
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
        for (lock, package) in self.locked().cartesian_product(Package::all()) {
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
