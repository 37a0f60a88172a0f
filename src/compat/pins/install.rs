//! One way to install a part of the project, and the cures for its errors.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use ruff_text_size::TextRange;
use rustc_hash::FxHashSet;

use crate::check::{Checked, Scope};
use crate::finding::Finding;
use crate::packages::{EnvSet, Package, Universe};
use crate::range::{Notation, Range, Requirement};
use crate::verdict::{Cure, CureSearch};

/// The requirements that apply together: with one extra, on one kind of machine, or in one branch
/// of a `setup.py`. Each is pinned for its own errors, and none may be left without a release.
pub(super) struct Install<'a> {
    pub(super) checked: &'a Checked,
    pub(super) scope: &'a Scope,
    pub(super) scope_index: usize,
    /// There are several where one of Poetry's constraints has alternatives.
    scenarios: Vec<Range>,
    pub(super) envs: EnvSet,
    pub(super) errors: Vec<&'a Finding>,
}

/// Tells one declaration from another. Poetry may list several under one key.
pub(super) type Place<'a> = (&'a str, TextRange);

pub(super) fn place(line: &Requirement) -> Place<'_> {
    let location = match &line.notation {
        Notation::Poetry(Some(versions)) => versions,
        _ => &line.location,
    };
    (&location.source.path, location.range)
}

/// The errors in a scope's files that other releases would avoid. A warning never causes a pin.
pub(super) fn curable_errors<'a>(checked: &'a Checked, scope: &Scope) -> Vec<&'a Finding> {
    let errors = checked.findings.iter().filter(|finding| finding.is_error() && finding.curable);
    errors.filter(|error| std::ptr::eq(checked.scopes.at(&error.location), scope)).collect()
}

impl<'a> Install<'a> {
    pub(super) fn all(checked: &'a Checked) -> Vec<Self> {
        let mut installs: Vec<Self> = Vec::new();
        for (scope_index, scope) in checked.scopes.iter().enumerate() {
            let errors = curable_errors(checked, scope);
            let mut groups: Vec<Vec<Range>> = Vec::new();
            for scenario in scope.range.scenarios() {
                let places = || scenario.requirements.iter().map(place);
                let is_alike =
                    |group: &&mut Vec<Range>| group[0].requirements.iter().map(place).eq(places());
                match groups.iter_mut().find(is_alike) {
                    Some(group) => group.push(scenario),
                    None => groups.push(vec![scenario]),
                }
            }
            installs.extend(groups.into_iter().map(|scenarios| {
                let resolve =
                    |scenario: &Range| scenario.environments(&checked.timeline, &scope.policy);
                let envs = EnvSet::union_of(&scenarios.iter().map(resolve).collect_vec());
                let errors =
                    errors.iter().copied().filter(|error| error.environments.intersects(&envs));
                Self { checked, scope, scope_index, errors: errors.collect(), scenarios, envs }
            }));
        }
        installs
    }

    pub(super) fn universe(&self) -> &'a Universe {
        self.checked.timeline.universe()
    }

    pub(super) fn lines(&self) -> &[Requirement] {
        &self.scenarios[0].requirements
    }

    pub(super) fn has(&self, line: &Requirement) -> bool {
        self.lines().iter().any(|own| place(own) == place(line))
    }

    /// The canonical paths of the files that declare it.
    pub(super) fn files(&self) -> FxHashSet<PathBuf> {
        let paths = self.lines().iter().map(|line| Path::new(&line.location.source.path));
        paths.filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// The environments with the newest final DSL release, and the newest of the others beside that.
    pub(super) fn newest(&self) -> EnvSet {
        let packages = Universe::packages_of(&self.envs).collect_vec();
        self.universe().with_newest_of(&packages, &self.envs)
    }

    /// Each floor of a package that gives up something and keeps the newest releases, lowest first.
    pub(super) fn floors(&self, package: Package) -> Vec<Cure> {
        let (universe, newest) = (self.universe(), self.newest());
        let releases = universe.releases_in(package, &self.envs).into_iter().skip(1);
        let floors = releases.filter(|version| !version.any_prerelease());
        let floors = floors.map(|version| Cure::floor(package, version));
        floors.filter(|cure| cure.kept(universe, &newest) == newest).collect()
    }

    /// The best first. If no range avoids all the errors, these are the floors that cure those of
    /// older releases. The others need an edit by hand, and a cap would not make the check pass.
    pub(super) fn cures(&self) -> Vec<Cure> {
        let search = |errors: &[&Finding]| {
            let (range, unimportable) = (&self.scenarios[0], &self.checked.verdict.unimportable);
            CureSearch::new(self.universe(), range, &self.envs, errors, unimportable).cures()
        };
        let cures = search(&self.errors);
        if !cures.is_empty() {
            return cures;
        }
        let (mut older, newest) = (self.errors.clone(), self.newest());
        older.retain(|error| !error.environments.intersects(&newest));
        let mut floors = if older.is_empty() { Vec::new() } else { search(&older) };
        floors.retain(|cure| cure.count_caps() == 0);
        floors
    }
}
