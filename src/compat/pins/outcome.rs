//! What `--pin` did, for the summary.

use itertools::Itertools;
use serde::Serialize;

use super::Refusal;
use super::rewrite::unfolded;
use crate::check::{Checked, Scope};
use crate::packages::{EnvSet, Package, Universe};
use crate::range::describe_releases;
use crate::source::Location;

#[derive(Default)]
pub(crate) struct Pins {
    pub(crate) edits: Vec<Pin>,
    pub(crate) losses: Vec<Loss>,
    /// Which requirements were not edited, and why not.
    pub(crate) notes: Vec<String>,
}

/// One requirement that was changed or added.
#[derive(Serialize)]
pub(crate) struct Pin {
    pub(crate) path: String,
    pub(crate) line: usize,
    /// `None` if it was added after that line.
    pub(crate) old: Option<String>,
    pub(crate) new: String,
}

/// What the pins take out of one range.
pub(crate) struct Loss {
    /// The folder or patterns that the range is for. `None` for the root.
    pub(crate) scope: Option<String>,
    /// The releases of each package that no environment has any more.
    pub(crate) releases: Vec<(Package, String)>,
    /// The number of environments before and after.
    pub(crate) environments: (usize, usize),
}

impl Pin {
    pub(super) fn new(location: &Location, old: Option<&str>, new: &str) -> Self {
        let (path, line) = (location.source.path.clone(), location.line());
        Self { path, line, old: old.map(unfolded), new: unfolded(new) }
    }
}

impl Pins {
    /// A requirement that is narrowed twice is listed once.
    pub(super) fn record(&mut self, pins: Vec<Pin>, notes: Vec<String>) {
        for pin in pins {
            let is_continued = |earlier: &&mut Pin| {
                (&earlier.path, earlier.line, Some(&earlier.new))
                    == (&pin.path, pin.line, pin.old.as_ref())
            };
            match self.edits.iter_mut().find(is_continued) {
                Some(earlier) => earlier.new = pin.new,
                None => self.edits.push(pin),
            }
        }
        self.notes.extend(notes);
    }

    /// `original` holds the environments that each scope had before any pin.
    pub(super) fn finish(&mut self, original: &[EnvSet], after: &Checked, refusals: Vec<Refusal>) {
        self.edits.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        self.notes = self.notes.drain(..).chain(refusals).unique().collect();
        let universe = after.timeline.universe();
        let scopes = original.iter().zip(after.scopes.iter());
        self.losses =
            scopes.filter_map(|(before, scope)| Loss::new(universe, before, scope)).collect();
    }
}

impl Loss {
    fn new(universe: &Universe, before: &EnvSet, scope: &Scope) -> Option<Self> {
        let lost = (before - &scope.envs).non_empty()?;
        // A quack that is only imported comes and goes with the import, which a repair may remove.
        let is_declared = |package: &Package| scope.range.declares(*package);
        let releases = Universe::packages_of(before).filter(is_declared).filter_map(|package| {
            let gone = &lost - &universe.same_builds(package, &scope.envs);
            let releases = describe_releases(universe, package, &gone, before);
            (!releases.is_empty()).then_some((package, releases))
        });
        Some(Self {
            scope: scope.label.clone(),
            releases: releases.collect(),
            environments: (universe.count(before), universe.count(&scope.envs)),
        })
    }
}
