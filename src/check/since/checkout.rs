//! A copy of the files of an earlier commit, and what has become of them since.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tempfile::TempDir;

use crate::source::{absolute, shown};

/// The endings of the files that a check may read. A file with none is taken too.
const ENDINGS: [&str; 15] = [
    "cfg", "cu", "cuh", "h", "hpp", "in", "inc", "inl", "ipynb", "lock", "py", "toml", "txt",
    "yaml", "yml",
];
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// Its paths are relative to the top of the repository.
pub(super) struct Checkout {
    top: PathBuf,
    copy: TempDir,
    /// The old path of each file that was moved.
    renamed: FxHashMap<PathBuf, PathBuf>,
    changed: FxHashSet<PathBuf>,
    /// The files and submodules of the commit.
    listed: FxHashSet<PathBuf>,
}

struct Entry<'a> {
    mode: &'a str,
    object: &'a str,
    path: &'a Path,
}

impl Checkout {
    /// Of the commit at which the work in `folder` branched off from `revision`.
    pub(super) fn of_merge_base(folder: &Path, revision: &str) -> Result<Self> {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let up = git(folder, &["rev-parse", "--show-cdup"], Stdio::null())
            .with_context(|| format!("--since: {} is in no git repository", shown(folder)))?;
        let top = absolute(&folder.join(text(up).trim()));
        let ask = |arguments: &[&str]| git(&top, arguments, Stdio::null()).map(text);
        let base = ask(&["merge-base", "--end-of-options", revision, "HEAD"]).with_context(|| {
            format!("--since: found no commit that `{revision}` and HEAD share; a shallow clone may lack it")
        })?;
        let (tree, changes) = (
            ask(&["ls-tree", "-r", "-z", base.trim()])?,
            ask(&["diff", "--name-status", "--find-renames", "-z", base.trim(), "--"])?,
        );
        let entries = tree.split_terminator('\0').filter_map(Entry::parse).collect_vec();
        let mut checkout = Self {
            copy: tempfile::Builder::new().prefix("dslcheck").tempdir()?,
            listed: entries.iter().map(|entry| entry.path.into()).collect(),
            renamed: FxHashMap::default(),
            changed: FxHashSet::default(),
            top,
        };
        let mut fields = changes.split_terminator('\0');
        while let Some((status, path)) = fields.next_tuple() {
            let new = if status.starts_with('R') { fields.next() } else { None };
            checkout.renamed.extend(new.map(|new| (new.into(), path.into())));
            checkout.changed.insert(path.into());
        }
        checkout.write(&entries).context("--since: cannot copy the earlier files")?;
        Ok(checkout)
    }

    /// A checkout or an archive would run the repository's filters, and leave out some files.
    fn write(&self, entries: &[Entry]) -> Result<()> {
        let wanted = entries.iter().filter(|entry| entry.is_wanted());
        // No file is written through a link, since those come last.
        let wanted = wanted.sorted_by_key(|entry| entry.mode == LINK).collect_vec();
        let mut names = tempfile::tempfile()?;
        names.write_all(
            wanted.iter().map(|entry| format!("{}\n", entry.object)).join("").as_bytes(),
        )?;
        names.rewind()?;
        let output = git(&self.top, &["cat-file", "--batch=%(objectsize)"], names.into())?;
        let mut rest = &output[..];
        let mut links = Vec::new();
        for entry in wanted {
            let end = memchr::memchr(b'\n', rest).context("git gave too little")?;
            let size: usize = str::from_utf8(&rest[..end])?.parse().context("git lacks a file")?;
            let (content, after) =
                rest[end + 1..].split_at_checked(size + 1).context("git gave too little")?;
            let path = self.copy.path().join(entry.path);
            fs::create_dir_all(path.with_file_name(""))?;
            if entry.mode == LINK {
                links.push((String::from_utf8_lossy(&content[..size]), path));
            } else {
                fs::write(path, &content[..size])?;
            }
            rest = after;
        }
        #[cfg(unix)]
        for (target, path) in links {
            std::os::unix::fs::symlink(&*target, path)?;
        }
        // The search for the project's root ends here, as it does in the repository.
        Ok(fs::create_dir_all(self.copy.path().join(".git"))?)
    }

    /// Where a file or folder of the working tree was. One from outside it stays where it is.
    pub(super) fn earlier(&self, path: &Path) -> PathBuf {
        let path = absolute(path);
        let Ok(inner) = path.strip_prefix(&self.top) else { return path };
        let there = |inner: &Path| absolute(&self.copy.path().join(inner));
        let moved = self.renamed.get(inner).map(PathBuf::as_path).or_else(|| {
            (path.is_dir() && !there(inner).exists()).then(|| self.earlier_folder(inner))?
        });
        there(moved.unwrap_or(inner))
    }

    /// git follows only files, so a folder was where most of its files were.
    fn earlier_folder(&self, folder: &Path) -> Option<&Path> {
        let origins = self.renamed.iter().filter_map(|(new, old)| {
            let below = new.strip_prefix(folder).ok().filter(|below| old.ends_with(below))?;
            old.ancestors().nth(below.components().count())
        });
        Some(origins.counts().into_iter().max_by_key(|(origin, count)| (*count, *origin))?.0)
    }

    /// Whether git tracks a file that the commit did not have.
    pub(super) fn is_added(&self, path: &Path) -> bool {
        let path = absolute(path);
        let inner = path.strip_prefix(&self.top);
        inner.is_ok_and(|inner| self.changed.contains(inner) && !self.listed.contains(inner))
    }

    /// Whether a file, or the submodule that holds it, is as it was.
    pub(super) fn is_unchanged(&self, path: &Path) -> bool {
        let path = absolute(path);
        let mut holders = path.strip_prefix(&self.top).into_iter().flat_map(Path::ancestors);
        holders.any(|holder| self.listed.contains(holder) && !self.changed.contains(holder))
    }
}

impl<'a> Entry<'a> {
    /// A line of `git ls-tree`.
    fn parse(line: &'a str) -> Option<Self> {
        let (head, path) = line.split_once('\t')?;
        let ((mode, _, object), path) = (head.split(' ').collect_tuple()?, Path::new(path));
        let is_plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        path.components().all(is_plain).then_some(Self { mode, object, path })
    }

    fn is_wanted(&self) -> bool {
        let is_read = |ending: &std::ffi::OsStr| ENDINGS.iter().any(|known| ending == *known);
        self.mode != SUBMODULE
            && self.path.extension().is_none_or(is_read)
            && !self.path.ends_with(".gitignore")
    }
}

fn git(folder: &Path, arguments: &[&str], input: Stdio) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A repository's settings can name a program as the monitor, and the check runs no code.
    command.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder).stdin(input);
    let output = command.output().context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git {} failed: {}", arguments[0], complaint.trim());
    Ok(output.stdout)
}
