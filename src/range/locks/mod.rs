//! Lock files: the releases that an installer has chosen.
//!
//! A lock may serve several machines, extras and environments, and so hold several releases of one
//! package. Each reader gives **selections**, the entries that one extra or environment brings, and
//! this module works out which entries of a selection are installed together.

mod flat;
mod pixi;
mod uv;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pep440_rs::Version;
use pep508_rs::MarkerTree;

use super::requirement::identify;
use super::{Choice, Notation, Range, Requirement, WAY_LIMIT, pep508};
use crate::config::{Overlay, names_a_package};
use crate::disk;
use crate::packages::Package;
use crate::source::{Location, Source, shown};

/// For the entries on the tracked packages. They are compared in pairs.
const ENTRY_LIMIT: usize = 256;

static LINUX: LazyLock<MarkerTree> = LazyLock::new(|| {
    let marker = "sys_platform == 'linux' and platform_system == 'Linux' and os_name == 'posix' \
                  and python_full_version >= '3.10'";
    marker.parse().expect("the marker is valid")
});

/// A lock file that stands beside a declared range.
#[derive(Clone)]
pub(crate) enum Lock {
    Read(Box<Range>),
    /// With the cause.
    Unreadable(Location, String),
}

/// One locked release of a tracked package, or of one of the wheels that make it up.
#[derive(Clone)]
struct Entry {
    requirement: Requirement,
    /// It is one of the `-libs-*` wheels.
    is_part: bool,
    marker: MarkerTree,
    /// All that the lock says of when it is installed. Entries that agree in this go together.
    condition: String,
    /// The releases that it is installed with, where the lock says so.
    needs: Vec<(Package, Version)>,
}

struct Selection {
    /// The extra, group or environment.
    choice: Option<Choice>,
    entries: Vec<Entry>,
}

impl Entry {
    /// `None` for another package. A build from a repository or a folder must be given no version:
    /// it lies somewhere between two releases.
    fn new(name: &str, version: Option<&str>, location: &Location) -> Result<Option<Self>> {
        let Some((package, cu13)) = identify(name) else { return Ok(None) };
        let requirement = match version {
            Some(text) => {
                let version = text.parse::<Version>().ok().with_context(|| {
                    format!("{location}: `{}` is not a version", pep508::abridged(text))
                })?;
                Requirement::pin(package, version.without_local(), location)
            }
            None => Requirement { is_direct: true, ..Requirement::any(package, location) },
        };
        Ok(Some(Self {
            requirement: Requirement {
                cu13,
                notation: Notation::Locked { has_cu13: false },
                ..requirement
            },
            is_part: Package::from_name(name).is_none(),
            marker: MarkerTree::TRUE,
            condition: String::new(),
            needs: Vec::new(),
        }))
    }

    /// A marker that cannot be read is taken to hold.
    fn when(self, marker: &str) -> Self {
        Self {
            marker: pep508::marker(marker).unwrap_or_default(),
            condition: marker.into(),
            ..self
        }
    }

    fn can_go_with(&self, other: &Self) -> bool {
        let accepts = |one: &Self, Requirement { package, specifiers, .. }: &Requirement| {
            let mut needed = one.needs.iter().filter(|(own, _)| own == package).peekable();
            needed.peek().is_none() || needed.any(|(_, version)| specifiers.contains(version))
        };
        !self.marker.is_disjoint(&other.marker)
            && accepts(self, &other.requirement)
            && accepts(other, &self.requirement)
    }
}

impl Selection {
    fn of_all(entries: Vec<Entry>) -> Vec<Self> {
        vec![Self { choice: None, entries }]
    }

    /// Each set of releases that it installs together on Linux.
    fn installs(&self) -> Vec<Vec<Requirement>> {
        let mut installs: Vec<Vec<Entry>> = Vec::new();
        for package in Package::all() {
            let (earlier, mut joined) = (std::mem::take(&mut installs), Vec::new());
            for entry in self.releases_of(package) {
                let fits = |at: &usize| earlier[*at].iter().all(|other| entry.can_go_with(other));
                let is_alike =
                    |at: &usize| earlier[*at].iter().all(|it| it.condition == entry.condition);
                let fitting = (0..earlier.len()).filter(fits).collect_vec();
                let alike = fitting.iter().copied().filter(is_alike).collect_vec();
                let partners = if alike.is_empty() { fitting } else { alike };
                let starts = partners.iter().map(|at| &earlier[*at][..]).pad_using(1, |_| &[]);
                installs.extend(starts.map(|start| [start, std::slice::from_ref(&entry)].concat()));
                joined.extend(partners);
            }
            let alone = earlier.into_iter().enumerate().filter(|(at, _)| !joined.contains(at));
            installs.extend(alone.map(|(_, install)| install));
        }
        let requirements = |install: Vec<Entry>| install.into_iter().map(|it| it.requirement);
        installs.into_iter().map(|install| requirements(install).collect()).collect()
    }

    /// The package's own entries, which ask for cu13 where its wheel always comes with them.
    fn releases_of(&self, package: Package) -> Vec<Entry> {
        let entries = self.entries.iter().filter(|entry| {
            entry.requirement.package == package && !entry.marker.is_disjoint(&LINUX)
        });
        let (parts, own): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.is_part);
        let with_flavor = |entry: &&Entry| {
            let Requirement { specifiers, is_direct, .. } = &entry.requirement;
            let flavored = parts
                .iter()
                .filter(|part| part.requirement.cu13 && part.requirement.specifiers == *specifiers);
            let conditions = flavored.map(|part| &part.condition).collect_vec();
            let requirement = Requirement {
                cu13: conditions.iter().any(|it| it.is_empty() || **it == entry.condition),
                notation: Notation::Locked { has_cu13: !conditions.is_empty() || *is_direct },
                ..entry.requirement.clone()
            };
            Entry { requirement, ..(*entry).clone() }
        };
        if own.is_empty() { &parts } else { &own }.iter().map(with_flavor).collect()
    }
}

impl Lock {
    pub(super) fn read(path: &Path, chosen: &[Choice], overlay: &Overlay) -> Self {
        let regular = disk::require_regular(path).with_context(|| disk::cannot_read(path));
        match regular.and_then(|_| read(path, chosen, overlay)) {
            Ok(range) => Self::Read(Box::new(range)),
            Err(error) => {
                let start = Location::at(&Source::new(shown(path), String::new()), 0..0);
                Self::Unreadable(start, format!("{error:#}"))
            }
        }
    }
}

/// The range of all that a lock may install, or of what the `chosen` extras and groups bring.
pub(super) fn read(path: &Path, chosen: &[Choice], overlay: &Overlay) -> Result<Range> {
    let source = overlay.read(path)?;
    if !names_a_package(&source.text) {
        return Ok(Range::default());
    }
    let selections = selections(&source)?;
    let offered = selections.iter().filter_map(|one| one.choice.clone()).unique().collect_vec();
    let is_chosen = |one: &&Selection| one.choice.as_ref().is_some_and(|it| chosen.contains(it));
    let mut wanted = selections.iter().filter(|one| !one.entries.is_empty()).collect_vec();
    if wanted.iter().any(is_chosen) {
        wanted.retain(is_chosen);
    }
    ensure!(
        wanted.iter().all(|one| one.entries.len() <= ENTRY_LIMIT),
        "{}: over the limit of {ENTRY_LIMIT} entries on the tracked packages",
        source.path
    );
    let texts = |install: &Vec<Requirement>| install.iter().map(ToString::to_string).collect_vec();
    let installs = wanted.iter().flat_map(|one| one.installs());
    let installs = installs.map(|install| (texts(&install), install));
    let installs = installs.unique_by(|(texts, _)| texts.clone()).take(WAY_LIMIT + 1).collect_vec();
    ensure!(
        installs.len() <= WAY_LIMIT,
        "{}: over the limit of {WAY_LIMIT} ways to install the tracked packages",
        source.path
    );
    // Code that imports the package which one extra adds does not run without it.
    let is_extended = |own: &[String]| {
        let mut others = installs.iter().map(|(other, _)| other);
        others.any(|other| other.len() > own.len() && own.iter().all(|it| other.contains(it)))
    };
    let kept = installs.iter().filter(|(texts, _)| !is_extended(texts));
    let range = Range::any(kept.map(|(_, install)| Ok(Range::of(install.clone()))))?;
    Ok(Range { origins: vec![source.path.clone()], offered, ..range })
}

/// Chooses the reader by the file's name.
fn selections(source: &Arc<Source>) -> Result<Vec<Selection>> {
    let name = source.path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    match name.as_str() {
        "pixi.lock" => pixi::read(source),
        "poetry.lock" | "pdm.lock" => flat::read_poetry(source).map(Selection::of_all),
        "pipfile.lock" => flat::read_pipenv(source).map(Selection::of_all),
        _ if name.starts_with("pylock.") => flat::read_pylock(source).map(Selection::of_all),
        _ if name.contains("conda-lock.") => flat::read_conda_lock(source).map(Selection::of_all),
        _ => uv::read(source),
    }
}

/// A later format may give the same keys other meanings.
fn require_format(source: &Source, found: u64, newest: u64) -> Result<()> {
    ensure!(
        found <= newest,
        "{} is a lock of version {found}, and this release reads up to {newest}; upgrade dslcheck",
        source.path
    );
    Ok(())
}

/// conda's names for the platforms on which the packages do not run.
fn is_foreign(platform: &str) -> bool {
    platform.starts_with("osx") || platform.starts_with("win")
}
