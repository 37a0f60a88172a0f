//! One Python file of a project.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ruff_python_ast::Stmt;

use super::comments::Comments;
use super::survey::Survey;
use super::{Ignore, Listed, Narrowing, Targeted};
use crate::archive::{Archive, Member};
use crate::config::directive;
use crate::gpu::Arch;
use crate::packages::Package;
use crate::source::{Source, relative};
use crate::syntax::{self, Parsed, Problem, Tree};

#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(crate) struct File {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) source: Arc<Source>,
    pub(crate) tree: Tree,
    /// In bytes.
    pub(crate) size: usize,
    pub(crate) is_init: bool,
    /// The user asked about it. Other files are read only for what they tell about these.
    pub(crate) is_reported: bool,
    /// It names one of the packages.
    pub(crate) is_user: bool,
    /// It imports one when it is itself imported, or has a directive or an adapter of dslcheck's.
    pub(crate) is_whole_user: bool,
    /// It mentions `sys.path`.
    pub(crate) edits_path: bool,
    /// What the command line or the settings say it is compiled for. Empty if they do not say.
    pub(crate) architectures: Vec<Arch>,
    /// An override says that, rather than the list for the whole project.
    pub(crate) has_own_architectures: bool,
    pub(crate) narrowings: Vec<Narrowing>,
    pub(crate) targeted: Vec<Targeted>,
    pub(crate) ignores: Vec<Ignore>,
}

/// What the first reading of a file gave.
pub(super) struct Reading {
    pub(super) survey: Survey,
    pub(super) size: usize,
    /// The text, unless the file can be read again in case it is needed.
    pub(super) kept: Option<(String, Option<Problem>)>,
    pub(super) is_edited: bool,
}

impl File {
    /// A file that has not been read yet. `here` is the working folder.
    pub(super) fn listed(listed: &Listed, here: &std::path::Path) -> Self {
        let Listed { path, is_reported, architectures, has_own_architectures, .. } = listed.clone();
        let later = listed.clone();
        let source = Source::lazy(relative(&path, here), move || later.read().0);
        Self {
            is_init: path.file_name().is_some_and(|name| name == "__init__.py"),
            tree: Tree::new(&source),
            source,
            path,
            size: 0,
            is_reported,
            is_user: false,
            is_whole_user: false,
            edits_path: false,
            architectures,
            has_own_architectures,
            narrowings: Vec::new(),
            targeted: Vec::new(),
            ignores: Vec::new(),
        }
    }

    /// The whole tree, which then stays in memory. It is empty if the file has a problem.
    pub(crate) fn body(&self) -> &[Stmt] {
        self.tree.whole()
    }

    /// Keeps what the first reading gave. Directives hold for statements, so a file that has any is
    /// parsed at once. So is an edited user, since a repair will ask for its whole tree.
    pub(super) fn absorb(
        &mut self,
        reading: Reading,
        earlier: Option<Box<Self>>,
    ) -> Result<Survey> {
        let Reading { survey, size, kept, is_edited } = reading;
        (self.size, self.is_user, self.edits_path) = (size, survey.is_user, survey.edits_path);
        self.is_whole_user = survey.is_eager_user || survey.has_own_marks;
        let Some((text, problem)) = kept else { return Ok(survey) };
        let has_directive = survey.has_own_marks && text.contains(directive::MARK);
        let is_same = |old: &Self| *old.source.text == text && old.tree.problem().is_none();
        if let Some(old) = earlier.filter(|old| !has_directive && problem.is_none() && is_same(old))
        {
            (self.source, self.tree) = (old.source, old.tree);
            return Ok(survey);
        }
        self.source = Source::new(self.source.path.clone(), text);
        let text = &self.source.text;
        let is_due = has_directive || is_edited && survey.is_user;
        let parse = || syntax::parse_with_comments(text, directive::MARK);
        let parsed = problem.map(Err).or_else(|| is_due.then(parse));
        if let Some(Ok(parsed)) = &parsed {
            Comments {
                narrowings: self.narrowings,
                targeted: self.targeted,
                ignores: self.ignores,
            } = Comments::find(&self.source, parsed, self.is_reported)?;
        }
        self.tree = match parsed {
            Some(parsed) => Tree::parsed(&self.source, parsed.map(|Parsed { body, .. }| body)),
            None => Tree::new(&self.source),
        };
        Ok(survey)
    }
}

impl Listed {
    pub(crate) fn in_wheel(&self) -> Option<(&Archive, &Member)> {
        self.member.as_ref().map(|(wheel, index)| (&**wheel, &wheel.members()[*index]))
    }

    /// As much of the text as could be read, and the problem if that is not all.
    pub(super) fn read(&self) -> (String, Option<Problem>) {
        match self.in_wheel() {
            Some((wheel, member)) => syntax::load(member.size, || wheel.read(member)),
            None if syntax::is_notebook(&self.path) => {
                let modules: Vec<_> = Package::all_modules().map(|(module, _)| module).collect();
                syntax::read_notebook(&self.path, &modules)
            }
            None => syntax::read(&self.path),
        }
    }
}
