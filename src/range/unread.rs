//! Finds pins in files that give no range, such as a Dockerfile, so that a report can name them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ignore::WalkBuilder;
use itertools::Itertools;
use memchr::memmem;
use regex_lite::Regex;

use super::Range;
use crate::config::is_lock;
use crate::disk::read_source;
use crate::packages::Package;
use crate::source::{Location, Source};

/// Where projects keep what builds their images and runs their tests.
const FOLDERS: [&str; 16] = [
    ".buildkite",
    ".ci",
    ".circleci",
    ".devcontainer",
    ".github",
    ".gitlab",
    "ci",
    "container",
    "containers",
    "deploy",
    "docker",
    "dockerfiles",
    "envs",
    "requirements",
    "scripts",
    "tools",
];
const DEPTH: usize = 3;
const EXTENSIONS: [&str; 17] = [
    "bash", "cfg", "def", "in", "ini", "lock", "md", "mk", "pip", "rst", "sbatch", "sh", "slurm",
    "toml", "txt", "yaml", "yml",
];
/// In bytes. A larger file is data.
const SIZE_LIMIT: u64 = 1 << 20;

/// How many a report names.
const SHOWN: usize = 4;

/// What follows the name in a pin. The version may be a shell's variable.
static VERSIONS: LazyLock<Regex> = LazyLock::new(|| {
    let clause = r"[<>=~]=? ?(?:\d[\w.*+]*|\$\{?\w+\}?)";
    Regex::new(&format!(r"^(?:-libs-\w+)?(?:\[[\w, -]*\])? ?{clause}(?:, ?{clause})*"))
        .expect("the pattern is valid")
});

#[derive(Clone)]
pub(crate) struct UnreadPin {
    pub(crate) package: Package,
    /// Its text is the pin.
    pub(crate) location: Location,
}

impl UnreadPin {
    /// Whether a file's name says that it may install packages.
    pub(crate) fn may_be_in(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let kinds = ["dockerfile", "containerfile", "makefile", "justfile"];
        !is_lock(&name)
            && !name.starts_with("change")
            && (kinds.iter().any(|kind| name.contains(kind))
                || name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end)))
    }

    /// The small files of that kind in a project's own folder and in the usual ones, and of `more`.
    pub(crate) fn sources_in(folder: &Path, more: &[PathBuf]) -> Vec<Arc<Source>> {
        let usual = FOLDERS.iter().map(|name| (folder.join(name), DEPTH));
        let starts = [(folder.into(), 1)].into_iter().chain(usual.filter(|(it, _)| it.is_dir()));
        let entries = starts.flat_map(|(start, depth)| {
            let mut walk = WalkBuilder::new(start);
            walk.standard_filters(false).max_depth(Some(depth)).sort_by_file_name(Ord::cmp);
            walk.build().flatten().map(ignore::DirEntry::into_path)
        });
        let paths = entries.filter(|path| Self::may_be_in(path)).chain(more.iter().cloned());
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() <= SIZE_LIMIT);
        paths.unique().filter(is_small).filter_map(|path| read_source(&path).ok()).collect()
    }

    /// The first in a file.
    fn find(package: Package, source: &Arc<Source>) -> Option<Self> {
        let text = source.text.to_ascii_lowercase().replace('_', "-");
        let location = memmem::find_iter(text.as_bytes(), package.name()).find_map(|start| {
            let rest = start + package.name().len();
            let versions = VERSIONS.find(&source.text[rest..])?.as_str().trim_end_matches('.');
            let location = Location::at(source, start..rest + versions.len());
            is_in_effect(&location).then_some(location)
        })?;
        Some(Self { package, location })
    }
}

impl fmt::Display for UnreadPin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} has `{}`, but that file gives no range", self.location, self.location.text())
    }
}

/// A comment, a message or a sentence may also name a version.
fn is_in_effect(pin: &Location) -> bool {
    let (source, span) = (&pin.source, std::ops::Range::<usize>::from(pin.range));
    let before = &source.text[source.line_span(pin.line()).start..span.start];
    let is_command = before.contains("pip install") || before.contains("uv add");
    let is_quoted =
        before.ends_with(['"', '\'']) && source.text[span.end..].starts_with(['"', '\'']);
    match source.path.rsplit('.').next() {
        _ if before.trim_start().starts_with('#') => false,
        Some("py" | "ipynb") => is_quoted,
        Some("md" | "rst") => is_command,
        _ => !source.text.contains("[tool.dslcheck"),
    }
}

impl Range {
    /// Whether no line says which releases of the package are meant.
    pub(crate) fn lacks_versions(&self, package: Package) -> bool {
        self.on(package).all(|line| line.specifiers.is_empty())
    }

    /// The pins of these packages, outside the files that were read.
    pub(crate) fn find_unread(
        &self,
        packages: &[Package],
        files: &[Arc<Source>],
    ) -> Vec<UnreadPin> {
        let lines = || self.requirements.iter().chain(&self.declarations);
        let unread =
            files.iter().filter(|file| lines().all(|line| line.location.source.path != file.path));
        let pairs = unread.cartesian_product(packages);
        pairs.filter_map(|(file, package)| UnreadPin::find(*package, file)).take(SHOWN).collect()
    }
}
