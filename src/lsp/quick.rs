//! The check of one file that reads only its neighbours, so that its cost does not grow with the
//! project.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::documents::Documents;
use super::marks::{Mark, is_unreadable, marks_of, moved, without};
use crate::check::{Checked, Request, check, check_again};
use crate::source::Source;

/// What the last whole check said of a file, and how a quick check of the same text differed.
pub(super) struct Calibration {
    pub(super) neighbours: Vec<PathBuf>,
    /// What only the quick check found, since the guard is in a file that it does not read.
    spurious: Vec<Mark>,
    /// What only the whole check found.
    missed: Vec<Mark>,
}

/// Keeps the last check, for its timeline and its uses.
#[derive(Default)]
pub(super) struct Quick(Option<(PathBuf, Checked)>);

impl Quick {
    /// `None` if the file alone gives nothing to check.
    pub(super) fn check(
        &mut self,
        documents: &Documents,
        path: &Path,
        neighbours: &[PathBuf],
    ) -> Option<&Checked> {
        let neighbours = Some(neighbours.into());
        let request = Request { neighbours, ..documents.request_to_show(&[path.into()]) };
        let checked = match self.0.take().filter(|(last, _)| last == path) {
            Some((_, earlier)) => check_again(&request, earlier),
            None => check(&request),
        };
        Some(&self.0.insert((path.into(), checked.ok()?)).1)
    }

    pub(super) fn marks(
        &mut self,
        documents: &Documents,
        path: &Path,
        neighbours: &[PathBuf],
    ) -> Vec<Mark> {
        let checked = self.check(documents, path, neighbours);
        checked.and_then(|checked| marks_of(checked).remove(path)).unwrap_or_default()
    }
}

impl Calibration {
    /// `None` if the whole check did not report on the file. `marks` are those that it gave.
    pub(super) fn new(
        documents: &Documents,
        whole: &Checked,
        path: &Path,
        marks: &[Mark],
    ) -> Option<Self> {
        let project = &whole.project;
        let (id, _) = project.files().find(|(_, file)| file.path == path && file.is_reported)?;
        // Flags and aliases come from files that name the packages. A package's own file tells
        // where imports start.
        let imported = project.imports_of(id).iter().map(|import| import.target);
        let users = imported.filter(|it| project[*it].file.as_ref().is_some_and(|it| it.is_user));
        let modules = users.chain([id]).flat_map(|module| project.ancestry(module)).unique();
        let files = modules.filter_map(|module| project[module].file.as_ref());
        let neighbours = files.map(|file| file.path.clone()).collect_vec();
        let quick = Quick::default().marks(documents, path, &neighbours);
        Some(Self { neighbours, spurious: without(&quick, marks), missed: without(marks, &quick) })
    }

    /// What a whole check of a new text would most likely give, from the marks of a quick one.
    pub(super) fn corrected(&self, quick: &[Mark], source: &Source) -> Option<Vec<Mark>> {
        let missed = without(&moved(&self.missed, source), quick);
        (!is_unreadable(quick)).then(|| [without(quick, &self.spurious), missed].concat())
    }
}
