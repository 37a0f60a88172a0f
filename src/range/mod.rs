//! From requirement files to the set of environments that they allow.

mod bounds;
mod conflict;
mod declared;
mod describe;
mod files;
mod fresh;
mod further;
mod guess;
mod locked;
mod locks;
mod machines;
mod optional;
mod overrides;
mod pep508;
mod read;
mod requirement;
mod resolve;
mod supported;
mod unread;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use itertools::{Itertools, iproduct};

pub(crate) use bounds::Bounds;
pub(crate) use conflict::Conflict;
pub(crate) use declared::{Choice, Kind, is_for_development};
pub(crate) use describe::{describe, describe_releases};
pub(crate) use files::setup_cfg::setup_cfg_values;
pub(crate) use files::{Listing, may_have_script_block, poetry_specifiers};
pub(crate) use further::demanded;
pub(crate) use locks::Lock;
pub(crate) use requirement::{Notation, Requirement};
pub(crate) use resolve::Policy;
pub(crate) use supported::{Supported, fitting};
pub(crate) use unread::UnreadPin;

use self::requirement::Role;
use crate::installed::Damage;
use crate::packages::{Flavor, Package};

const WAY_LIMIT: usize = 1024;
const REQUIREMENT_LIMIT: usize = 1024;

/// What a project declares about the tracked packages.
#[derive(Clone, Default)]
pub(crate) struct Range {
    pub(crate) requirements: Vec<Requirement>,
    /// The ways to install it, such as one for each extra, as indexes of the requirements that
    /// apply together. Empty if they all do.
    ways: Vec<Vec<usize>>,
    /// The files and specifiers that it was read from, to tell the user.
    pub(crate) origins: Vec<String>,
    /// The extras and groups that could have been chosen.
    pub(crate) offered: Vec<Choice>,
    /// Requirements that were set aside, because no snapshot covers them.
    pub(crate) unrecorded: Vec<Requirement>,
    /// Set for what an environment holds: its flavors.
    pub(crate) installed: Option<Vec<Flavor>>,
    /// What is wrong with the files that the environment holds.
    pub(crate) damage: Vec<Damage>,
    /// The lock files beside the requirements.
    pub(crate) locks: Vec<Lock>,
    /// The pins in other files, of the packages for which it has no version.
    pub(crate) unread: Vec<UnreadPin>,
    /// Its files tell the installer to take pre-releases.
    pub(crate) prereleases: bool,
    /// Every requirement on the tracked packages in the files that it was read from, whether or not
    /// its extra or group was chosen.
    pub(crate) declarations: Vec<Requirement>,
    /// The lines on packages other than the base ones.
    others: Vec<String>,
    /// For a package that it does not require, what a lock or a part that was not chosen says.
    optional: BTreeMap<Package, Range>,
}

impl Range {
    fn of(requirements: Vec<Requirement>) -> Self {
        Self { requirements, ..Self::default() }
    }

    fn push(&mut self, requirement: Requirement) -> Result<()> {
        self.ways.iter_mut().for_each(|way| way.push(self.requirements.len()));
        self.requirements.push(requirement);
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        let Some(Requirement { location, .. }) = self.requirements.get(REQUIREMENT_LIMIT) else {
            return Ok(());
        };
        bail!(
            "{location}: over the limit of {REQUIREMENT_LIMIT} requirements on the tracked packages"
        )
    }

    fn ways(&self, offset: usize) -> Vec<Vec<usize>> {
        let all = [(0..self.requirements.len()).collect()];
        let ways = if self.ways.is_empty() { &all[..] } else { &self.ways };
        ways.iter().map(|way| way.iter().map(|at| at + offset).collect()).collect()
    }

    /// What both allow.
    pub(crate) fn and(mut self, other: Self) -> Result<Self> {
        if !self.ways.is_empty() || !other.ways.is_empty() {
            let (own, added) = (self.ways(0), other.ways(self.requirements.len()));
            if own.len() * added.len() > WAY_LIMIT {
                bail!(
                    "the requirements have more than {WAY_LIMIT} alternatives; choose with --extra"
                );
            }
            self.ways =
                iproduct!(own, &added).map(|(own, added)| [&own[..], added].concat()).collect();
        }
        self.requirements.extend(other.requirements);
        self.origins.extend(other.origins);
        self.offered.extend(other.offered);
        self.declarations.extend(other.declarations);
        self.others.extend(other.others);
        self.installed = self.installed.or(other.installed);
        self.damage.extend(other.damage);
        self.prereleases |= other.prereleases;
        self.optional = other.optional.into_iter().chain(self.optional).collect();
        self.check_size()?;
        Ok(self)
    }

    /// What any one allows. Their other requirements may clash, so the first's stand for all.
    fn any(ranges: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut ranges = ranges.into_iter();
        let mut all = ranges.next().transpose()?.unwrap_or_default();
        for next in ranges {
            let next = next?;
            if all.ways.is_empty() {
                all.ways = all.ways(0);
            }
            all.ways.extend(next.ways(all.requirements.len()));
            all.requirements.extend(next.requirements);
            all.origins.extend(next.origins);
            all.prereleases |= next.prereleases;
            all.check_size()?;
        }
        if all.origins.len() > 1 {
            all.origins = vec![all.origins.join(" or ")];
        }
        Ok(all)
    }

    pub(crate) fn without(self, package: Package) -> Self {
        self.keeping(|other| other != package)
    }

    /// Drops what it says of the other packages.
    pub(crate) fn keeping(mut self, is_kept: impl Fn(Package) -> bool) -> Self {
        let kept = self.requirements.iter().positions(|line| is_kept(line.package)).collect_vec();
        for way in &mut self.ways {
            *way = way.iter().filter_map(|at| kept.binary_search(at).ok()).collect();
        }
        self.requirements.retain(|line| is_kept(line.package));
        self.declarations.retain(|line| is_kept(line.package));
        self
    }

    /// Where it was read from, in words.
    pub(crate) fn origin(&self) -> String {
        if self.origins.is_empty() { "not declared".into() } else { self.origins.join(", ") }
    }

    /// The requirements on all but the base packages, from the same files, with their markers.
    pub(crate) fn others(&self) -> &[String] {
        &self.others
    }

    pub(crate) fn on(&self, package: Package) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(move |requirement| requirement.package == package)
    }

    /// A constraint limits a package without requiring it.
    pub(crate) fn requires(&self, package: Package) -> bool {
        self.on(package).any(Requirement::is_needed)
    }

    /// Whether every way to install it brings the package.
    pub(crate) fn always_requires(&self, package: Package) -> bool {
        let brings = |one: &Self| one.on(package).any(|line| line.role == Role::Required);
        self.scenarios().iter().all(brings)
    }

    /// Requiring quack or flash-attn-4 declares the DSL too, through their own requirements.
    pub(crate) fn declares(&self, package: Package) -> bool {
        let mut lines = self.requirements.iter().chain(&self.unrecorded);
        lines.any(|line| line.is_needed() && line.package.brings(package))
    }

    pub(crate) fn is_declared(&self) -> bool {
        self.declares(Package::DSL)
    }

    /// Whether it names any version, or only the packages.
    pub(crate) fn has_bounds(&self) -> bool {
        self.requirements.iter().any(|line| !line.specifiers.is_empty())
    }

    /// Whether every way to install it asks for cu13.
    pub(crate) fn wants_cu13(&self) -> bool {
        let asks = |lines: &[Requirement]| lines.iter().any(|requirement| requirement.cu13);
        asks(&self.requirements) && self.scenarios().iter().all(|one| asks(&one.requirements))
    }
}
