//! A copy of the project at another git revision. The user's checkout is only read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::case::read_definition;
use super::record::{Against, OldCase};
use super::{Case, Subject, Suite};
use crate::sandbox::{Installs, run};

pub(crate) struct Revision {
    pub(super) against: Against,
    pub(super) repository: PathBuf,
    scratch: TempDir,
}

impl Revision {
    pub(crate) fn export(name: &str, subject: &Subject, installs: &Installs) -> Result<Self> {
        let folder = match subject {
            Subject::Case(case) => case.file.parent().unwrap_or(&case.file),
            Subject::Suite(suite) => &suite.layout.root,
        };
        let top = run(git(folder).args(["rev-parse", "--show-toplevel"]), "find the repository")?;
        let repository = Path::new(top.trim_end()).canonicalize()?;
        let lookup = ["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
        let commit = run(git(&repository).args(lookup), "find the revision").map_err(|_| {
            anyhow!(
                "`{name}` is not a commit in {}; a shallow clone may lack it",
                repository.display()
            )
        })?;
        let against =
            Against { revision: name.into(), commit: commit.trim().into(), case: OldCase::Same };
        let mut revision = Self { against, repository, scratch: installs.scratch()? };

        let failure = || format!("cannot copy {name}");
        let commit = revision.against.commit.clone();
        revision
            .check_out(&revision.repository, &commit, &revision.tree())
            .with_context(failure)?;
        revision.borrow_untracked().with_context(failure)?;
        let provided = match subject {
            Subject::Case(case) => revision.provide(case),
            Subject::Suite(suite) => revision.provide_tests(suite),
        };
        revision.against.case = provided.with_context(failure)?;
        Ok(revision)
    }

    /// Where a path of the working tree is in the copy.
    pub(super) fn place(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.repository).map_or(path.into(), |inner| self.tree().join(inner))
    }

    fn tree(&self) -> PathBuf {
        self.scratch.path().join("tree")
    }

    /// Through an index of its own. `git archive` would leave out what is marked `export-ignore`,
    /// and `git worktree` would write to the repository.
    fn check_out(&self, repository: &Path, commit: &str, tree: &Path) -> Result<()> {
        fs::create_dir_all(tree)?;
        let index = tempfile::tempdir_in(self.scratch.path())?;
        let private = || {
            let mut command = git(repository);
            command.env("GIT_INDEX_FILE", index.path().join("index")).env("GIT_WORK_TREE", tree);
            command.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
            command
        };
        run(private().args(["read-tree", "--no-recurse-submodules", commit]), "read it")?;
        run(private().args(["checkout-index", "--all"]), "write it")?;

        let entries = run(git(repository).args(["ls-tree", "-rz", commit]), "list its files")?;
        let submodules =
            entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 commit "));
        for (commit, name) in submodules.filter_map(|entry| entry.split_once('\t')) {
            self.check_out_submodule(repository, name, commit, &tree.join(name))?;
        }
        Ok(())
    }

    /// At the commit that the old revision names. One that was never fetched stays empty.
    fn check_out_submodule(
        &self,
        parent: &Path,
        name: &str,
        commit: &str,
        tree: &Path,
    ) -> Result<()> {
        // If it has since been moved or removed, git still keeps its objects.
        let mut find = git(parent);
        let kept =
            run(find.args(["rev-parse", "--git-path", &format!("modules/{name}")]), "find it")?;
        let places = [parent.join(name), parent.join(kept.trim_end())];
        let is_repository =
            |place: &&PathBuf| place.join(".git").exists() || place.join("objects").is_dir();
        let Some(repository) = places.iter().find(is_repository) else { return Ok(()) };
        run(git(repository).env("GIT_WORK_TREE", tree).args(["cat-file", "-e", commit]), "find it")
            .map_err(|_| {
                anyhow!("the submodule {name} lacks the commit {commit}; run `git fetch` in it")
            })?;
        self.check_out(repository, commit, tree)
    }

    /// No revision holds a build's products, such as `_version.py`.
    fn borrow_untracked(&self) -> Result<()> {
        let options =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = run(git(&self.repository).args(options), "list its files")?;
        let is_module = |name: &&str| [".py", ".so", ".pyd"].iter().any(|end| name.ends_with(end));
        for name in ignored.split('\0').filter(is_module) {
            let place = self.tree().join(name);
            if !place.exists() && place.parent().is_some_and(Path::is_dir) {
                link(&self.repository.join(name), &place)?;
            }
        }
        Ok(())
    }

    /// Each side runs its own tests, but pytest would refuse a path that the old code lacks.
    fn provide_tests(&self, suite: &Suite) -> Result<OldCase> {
        let mut provided = OldCase::Same;
        for path in suite.paths.iter().filter(|path| !self.place(path).exists()) {
            let entries = WalkDir::new(path).into_iter().flatten();
            for file in entries.filter(|entry| entry.file_type().is_file()) {
                self.copy_in(file.path())?;
            }
            provided = OldCase::Borrowed;
        }
        Ok(provided)
    }

    fn copy_in(&self, file: &Path) -> Result<()> {
        let old = self.place(file);
        ensure!(old != file, "{} is outside the repository", file.display());
        // It may be a link into the checkout.
        let _ = fs::remove_file(&old);
        old.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::copy(file, old).map(drop)?)
    }

    /// A case is often written for the change that it verifies, so the old code lacks it.
    fn provide(&self, case: &Case) -> Result<OldCase> {
        let old = self.place(&case.file);
        if let Ok((_, definition)) = read_definition(&old, &case.function) {
            return Ok(if definition == case.definition {
                OldCase::Same
            } else {
                OldCase::Changed
            });
        }
        self.copy_in(&case.file)?;
        Ok(OldCase::Borrowed)
    }
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder);
    command
}

#[cfg(unix)]
pub(super) fn link(original: &Path, place: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, place)
}

#[cfg(not(unix))]
pub(super) fn link(original: &Path, place: &Path) -> std::io::Result<()> {
    if original.is_file() { fs::copy(original, place).map(drop) } else { Ok(()) }
}
