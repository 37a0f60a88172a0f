//! The findings that a project has accepted for now, so that only new ones fail a check.

mod releases;
mod spans;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::releases::{Cell, Releases, Tried};
use super::input::Input;
use super::{Request, Scope, Scopes};
use crate::config::BASELINE_FILE;
use crate::disk::{is_there, read_source};
use crate::finding::{Finding, Level, Rule};
use crate::gpu::Arch;
use crate::packages::{EnvSet, Package, Universe};
use crate::project::Project;
use crate::range::describe;
use crate::source::{Location, Source, absolute, relative, shown};
use crate::verdict::Verdict;

/// Version 1 named each release. That is a list of spans too, so one reader serves both.
const VERSION: u64 = 2;

/// Only a check for its own sake uses a baseline. To other commands a known break is still a break.
#[derive(Clone, Default)]
pub(crate) enum Choice {
    #[default]
    None,
    /// This file, or else the project's.
    Apply(Option<PathBuf>),
    /// The same file, which need not exist and hides nothing.
    Rewrite(Option<PathBuf>),
}

#[derive(Default)]
pub(crate) struct Baseline {
    pub(crate) path: PathBuf,
    /// What the entries' paths are relative to.
    folder: PathBuf,
    is_applied: bool,
    entries: BTreeMap<Key, Vec<Entry>>,
    /// By the paths of the files that this check looked at.
    tried: BTreeMap<String, Tried>,
}

#[derive(Deserialize)]
struct File {
    findings: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    path: String,
    rule: String,
    symbol: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    key: Key,
    level: String,
    /// How many places have it. An entry without this number accepts any.
    #[serde(skip_serializing_if = "Option::is_none")]
    uses: Option<usize>,
    /// Where it is known to happen.
    releases: Vec<Releases>,
}

impl Baseline {
    pub(super) fn read(
        request: &Request,
        input: &Input,
        project: &Project,
        scopes: &Scopes,
        universe: &Universe,
    ) -> Result<Self> {
        let (given, is_applied) = match &request.baseline {
            Choice::None => return Ok(Self::default()),
            Choice::Apply(given) => (given, true),
            Choice::Rewrite(given) => (given, false),
        };
        let named = given.as_deref().map(absolute).or_else(|| input.settings.root.baseline.clone());
        let path = match (named, &input.root) {
            (Some(path), _) if is_applied && path.symlink_metadata().is_err() => {
                bail!("the baseline {} does not exist; make it with --write-baseline", shown(&path))
            }
            (Some(path), _) => path,
            (None, Some(root)) if !is_applied || is_there(&root.join(BASELINE_FILE)) => {
                root.join(BASELINE_FILE)
            }
            (None, _) if is_applied => return Ok(Self::default()),
            (None, _) => {
                bail!("found no project to keep the baseline in; name a file with --baseline")
            }
        };
        // The root depends on what is checked, and the top of the repository does not.
        let root = input.root.as_ref().unwrap_or(&project.folder);
        let top = path.parent().filter(|it| root.starts_with(it) && it.join(".git").exists());
        let folder = top.filter(|_| input.root.is_some()).unwrap_or(root).into();

        let mut baseline = Self { path, folder, is_applied, ..Self::default() };
        if baseline.path.symlink_metadata().is_ok() {
            for mut entry in parse(&*read_source(&baseline.path)?)? {
                entry
                    .rewrite_lists(|package, list| spans::unfolded(list, universe.builds(package)));
                baseline.entries.entry(entry.key.clone()).or_default().push(entry);
            }
        }
        baseline.tried = tried(request, project, scopes, &baseline.folder);
        Ok(baseline)
    }

    fn key(&self, finding: &Finding) -> Key {
        let path = relative(Path::new(&finding.location.source.path), &self.folder);
        Key { path, rule: finding.rule.name().into(), symbol: finding.symbol.clone() }
    }

    fn count_uses(&self, findings: &[Finding]) -> BTreeMap<(Key, Level), usize> {
        let places = findings.iter().map(|it| (self.key(it), it.level, it.location.range.start()));
        places.unique().map(|(key, level, _)| (key, level)).counts().into_iter().collect()
    }

    /// Takes out the findings that it has, and says of the others what is new about them.
    pub(super) fn take_known(
        &self,
        findings: &mut Vec<Finding>,
        universe: &Universe,
    ) -> Vec<Finding> {
        if !self.is_applied {
            return Vec::new();
        }
        let mut known = BTreeMap::new();
        let uses = self.count_uses(findings);
        let is_known = |finding: &mut Finding| {
            let key = self.key(finding);
            let Some(entries) = self.entries.get(&key).filter(|_| can_hold(finding)) else {
                return false;
            };
            let entries = entries.iter().filter(|one| one.level == "error" || !finding.is_error());
            let mut targets =
                finding.architectures.iter().copied().map(Some).pad_using(1, |_| None);
            let news = targets.find_map(|arch| {
                let covered =
                    known.entry((key.clone(), finding.level, arch)).or_insert_with(|| {
                        let releases = entries.clone().flat_map(|entry| &entry.releases);
                        let sets =
                            releases.filter(|one| one.is_for(arch)).map(|it| it.resolve(universe));
                        sets.reduce(|all, set| all | &set)
                    });
                Some(match (covered, arch) {
                    (Some(covered), _) => {
                        let new = (&finding.environments - covered).non_empty()?;
                        let new = describe(universe, &new, &finding.environments, finding.package);
                        format!("not on {new}")
                    }
                    (None, Some(arch)) if entries.clone().next().is_some() => {
                        format!("not for {arch}")
                    }
                    (None, _) => "only as a warning".into(),
                })
            });
            // Which of the uses is the added one cannot be told, so all are shown.
            let news = news.or_else(|| {
                let accepted: usize = entries.map(|entry| entry.uses).sum::<Option<_>>()?;
                let found = uses[&(key, finding.level)];
                (found > accepted).then(|| format!("for {accepted} of the file's {found} uses"))
            });
            finding
                .notes
                .extend(news.iter().map(|news| format!("the baseline has this, but {news}")));
            news.is_none()
        };
        findings.extract_if(.., is_known).collect()
    }

    /// The part of an entry that this check could not have found. A deleted file has none.
    fn missed<'a>(
        &self,
        entry: &'a Entry,
        unimportable: &EnvSet,
        universe: &Universe,
    ) -> BTreeSet<Cell<'a>> {
        match self.tried.get(&entry.key.path) {
            Some(tried) => tried.missed(&entry.releases, unimportable, universe),
            None if self.folder.join(&entry.key.path).exists() => {
                Releases::cells(&entry.releases).collect()
            }
            None => BTreeSet::new(),
        }
    }

    /// The entries that writing the baseline again would remove.
    pub(super) fn count_stale(&self, findings: &[Finding], universe: &Universe) -> usize {
        if !self.is_applied {
            return 0;
        }
        let found: BTreeSet<Key> = findings.iter().map(|finding| self.key(finding)).collect();
        let unimportable = Verdict::unimportable(findings);
        let is_fixed = |entry| self.missed(entry, &unimportable, universe).is_empty();
        let unmatched = self.entries.iter().filter(|(key, _)| !found.contains(key));
        unmatched.filter(|(_, entries)| entries.iter().all(is_fixed)).count()
    }

    /// The file's new text. It keeps what it had about the files, releases and architectures that
    /// were not checked.
    pub(crate) fn rewritten(&self, findings: &[Finding], universe: &Universe) -> Result<String> {
        let counts = self.count_uses(findings);
        let held = findings.iter().filter(|finding| can_hold(finding));
        let groups = held.into_group_map_by(|it| (self.key(it), it.level)).into_iter();
        let mut all: BTreeMap<_, _> = groups
            .map(|(key, group)| {
                let uses = Some(counts[&key]);
                ((key.0, key.1.to_string()), (uses, Releases::of(group, universe)))
            })
            .collect();
        let unimportable = Verdict::unimportable(findings);
        for old in self.entries.values().flatten() {
            let missed = self.missed(old, &unimportable, universe);
            if missed.is_empty() {
                continue;
            }
            let key = (old.key.clone(), old.level.clone());
            let (uses, releases) = all.entry(key).or_insert((Some(0), Vec::new()));
            *uses = uses.zip(old.uses).map(|(found, kept)| found.max(kept));
            let cells: BTreeSet<Cell> = Releases::cells(releases).chain(missed).collect();
            let is_same = cells == Releases::cells(&old.releases).collect();
            *releases = if is_same { old.releases.clone() } else { Releases::of_cells(&cells) };
        }
        // With an entry on each line, a diff of the file shows what was accepted.
        let lines = all.into_iter().map(|((key, level), (uses, releases))| {
            let mut entry = Entry { key, level, uses, releases };
            entry.rewrite_lists(|package, list| spans::folded(list, universe.builds(package)));
            serde_json::to_string(&entry).map(|line| format!("\n  {line}"))
        });
        let lines = lines.process_results(|mut lines| lines.join(","))?;
        Ok(format!("{{\"version\": {VERSION}, \"findings\": [{lines}\n]}}\n"))
    }
}

impl Entry {
    fn rewrite_lists(&mut self, rewrite: impl Fn(Package, &str) -> String) {
        for (package, list) in self.releases.iter_mut().flat_map(Releases::lists_mut) {
            *list = rewrite(package, list);
        }
    }
}

/// By the paths from `folder`.
fn tried(
    request: &Request,
    project: &Project,
    scopes: &Scopes,
    folder: &Path,
) -> BTreeMap<String, Tried> {
    let is_own_range = request.installed.is_none()
        && request.flavors.is_empty()
        && [&request.ranges, &request.extras, &request.groups].iter().all(|it| it.is_empty());
    let comments = project.files().flat_map(|(_, file)| &file.targeted);
    let in_comments =
        comments.flat_map(|one| &one.architectures).copied().sorted().dedup().collect_vec();
    let entry = |path: &Path, scope: &Scope, declared: &[Arch]| {
        let envs = (!is_own_range).then(|| scope.envs.clone());
        (relative(path, folder), Tried { envs, architectures: [declared, &in_comments].concat() })
    };
    let lines = scopes.iter().flat_map(|scope| {
        let lines = scope.range.requirements.iter().chain(&scope.range.unrecorded);
        lines.map(|line| entry(Path::new(&line.location.source.path), scope, &[]))
    });
    let files = project.files().map(|(_, file)| file).filter(|file| file.is_reported).map(|file| {
        entry(&file.path, scopes.at(&Location::at(&file.source, 0..0)), &file.architectures)
    });
    let cuda = project.cuda_files.iter().map(|it| entry(&it.path, &scopes[0], &it.architectures));
    lines.chain(files).chain(cuda).collect()
}

/// To accept a file that was not read would be to accept whatever is written in it later.
pub(crate) fn can_hold(finding: &Finding) -> bool {
    finding.rule.can_be_hidden() && finding.rule != Rule::SyntaxError
}

fn parse(source: &Source) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Head {
        version: u64,
    }
    let fault = || format!("{} is not a baseline; repair or delete it", source.path);
    let Head { version } = serde_json::from_str(&source.text).with_context(fault)?;
    if version > VERSION {
        bail!(
            "{} is a baseline of version {version}, and this release reads up to {VERSION}; \
             upgrade dslcheck",
            source.path
        );
    }
    Ok(serde_json::from_str::<File>(&source.text).with_context(fault)?.findings)
}
