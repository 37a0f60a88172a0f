//! Repairs a project in memory, round by round, until nothing more changes.
//!
//! Each round checks the project as edited so far, and repairs what it finds. So one repair may
//! uncover the next, and the last round is the proof that the result checks. If it turns out that
//! something must not be edited after all, that is put on **hold**, and the rounds start again from
//! the original text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::coverage::Coverage;
use super::placement::Modules;
use super::plan::{BY_HAND, Plan, Refusal};
use super::reliance::Reliance;
use super::{Change, Options, Repair, Rewrite, pins};
use crate::check::{Checked, Request, check, check_again};
use crate::finding::{Finding, Rule};
use crate::packages::EnvSet;
use crate::snapshots::Key;

/// A repair needs a round only for what an earlier one uncovered.
const ROUND_LIMIT: usize = 12;

/// What is left alone, with the reasons.
#[derive(Default)]
pub(super) struct Holds {
    pub(super) files: BTreeMap<PathBuf, Refusal>,
    pub(super) classes: BTreeMap<Key, Refusal>,
}

/// What the rounds have done so far.
#[derive(Default)]
pub(super) struct Progress {
    /// A sentence for each site that was repaired.
    pub(super) done: Vec<String>,
    /// The text that each edited file started with. A new file has none.
    pub(super) originals: BTreeMap<PathBuf, String>,
    /// The removed modules, each with a file, whose uses there are being repaired one by one.
    pub(super) emptied_modules: BTreeSet<(PathBuf, String)>,
    /// The classes whose uses are moving, each with where its successor is another object.
    pub(super) moved_classes: BTreeMap<Key, EnvSet>,
}

impl Progress {
    fn rewrites(&mut self, edited: BTreeMap<PathBuf, String>) -> Vec<Rewrite> {
        let rewrite = |(path, after)| Rewrite { before: self.originals.remove(&path), path, after };
        edited.into_iter().map(rewrite).filter(|it| it.before.as_ref() != Some(&it.after)).collect()
    }

    /// Each thing that was done, with the number of its sites.
    fn tally(self) -> Vec<(String, usize)> {
        self.done
            .into_iter()
            .sorted()
            .dedup_with_count()
            .map(|(count, what)| (what, count))
            .collect()
    }
}

impl Holds {
    fn count(&self) -> usize {
        self.files.len() + self.classes.len()
    }
}

pub(super) fn settle(request: &Request, options: &Options) -> Result<Repair> {
    let (coverage, mut holds) = (Coverage::of(request), Holds::default());
    loop {
        if let Some(repair) = attempt(request.clone(), options, &coverage, &mut holds)? {
            return Ok(repair);
        }
    }
}

/// `None` if it put something more on hold.
fn attempt(
    mut request: Request,
    options: &Options,
    coverage: &Coverage,
    holds: &mut Holds,
) -> Result<Option<Repair>> {
    let (held, unsaved) = (holds.count(), request.edited.keys().cloned().collect_vec());
    let mut progress = Progress { originals: request.edited.clone(), ..Progress::default() };
    let mut checked = check(&request)?;
    let mut modules = Modules::find(&checked, options.output.as_deref())?;
    let overlooked = modules.all().filter_map(|module| module.overlooked()).collect_vec();
    if !overlooked.is_empty() {
        progress.originals.extend(overlooked.iter().cloned());
        request.edited.extend(overlooked);
        checked = check_again(&request, checked)?;
        modules = Modules::find(&checked, options.output.as_deref())?;
    }
    let (had_errors, damage) = (checked.has_errors(), Damage::of(&checked));
    let mut remarks = {
        let reliance = Reliance::new(&checked);
        modules.all().flat_map(|module| module.prune(&reliance, coverage)).collect_vec()
    };

    for _ in 0..ROUND_LIMIT {
        // A stale module hides the code behind it, so it is brought up to date before anything else.
        let mut texts = refreshed(&mut modules, &checked, coverage)?;
        let mut refusals = BTreeMap::new();
        if texts.is_empty() {
            let mut plan = Plan::new(&checked, coverage, &mut modules, holds, &mut progress);
            refusals = plan.repair_all(|finding| options.wants(finding));
            texts.extend(plan.finish());
            texts.extend(refreshed(&mut modules, &checked, coverage)?);
        }
        if texts.is_empty() {
            damage.hold_harmed_files(&checked, &request, holds)?;
        }
        if holds.count() > held {
            return Ok(None);
        } else if texts.is_empty() {
            remarks.extend(modules.all().flat_map(|module| module.needless(&checked, coverage)));
            for index in checked.findings.iter().positions(|finding| options.wants(finding)) {
                refusals.entry(index).or_insert_with(|| BY_HAND.into());
            }
            let (rewrites, done) = (progress.rewrites(request.edited), progress.tally());
            let on_disk = rewrites.iter().filter(|rewrite| !unsaved.contains(&rewrite.path));
            let changes = on_disk.map(|it| Change::new(&it.path, it.before.as_deref(), &it.after));
            let changes = changes.flatten_ok().try_collect()?;
            let pins = pins::Pins::default();
            return Ok(Some(Repair {
                changes,
                rewrites,
                done,
                remarks,
                had_errors,
                after: checked,
                refusals,
                pins,
            }));
        }

        let fresh = checked.project.files().map(|(_, file)| file);
        let fresh = fresh.filter(|file| {
            texts.contains_key(&file.path) && !request.edited.contains_key(&file.path)
        });
        progress.originals.extend(fresh.map(|file| (file.path.clone(), file.source.text.clone())));
        request.edited.extend(texts);
        checked = check_again(&request, checked)?;
    }
    bail!(
        "the repairs did not settle in {ROUND_LIMIT} rounds, so nothing was changed; please report this"
    )
}

fn refreshed(
    modules: &mut Modules,
    checked: &Checked,
    coverage: &Coverage,
) -> Result<BTreeMap<PathBuf, String>> {
    modules.all().map(|module| module.refresh(checked, coverage)).flatten_ok().collect()
}

/// Where the project was broken before any edit.
struct Damage {
    by_file: FxHashMap<String, EnvSet>,
    /// Where some import failed, which can hide a break in any file.
    hidden: EnvSet,
}

impl Damage {
    fn of(checked: &Checked) -> Self {
        let mut by_file: FxHashMap<String, EnvSet> = FxHashMap::default();
        for finding in checked
            .findings
            .iter()
            .chain(&checked.hidden.baselined)
            .filter(|finding| is_break(finding))
        {
            *by_file.entry(finding.location.source.path.clone()).or_default() |=
                &finding.environments;
        }
        let hidden = EnvSet::union_of(checked.analysis.import_failures.values())
            | &checked.verdict.unimportable;
        Self { by_file, hidden }
    }

    /// The last line of defence: no edited file may have an error in a release where it had none.
    fn hold_harmed_files(
        &self,
        checked: &Checked,
        request: &Request,
        holds: &mut Holds,
    ) -> Result<()> {
        let edited = checked
            .project
            .files()
            .map(|(_, file)| file)
            .filter(|file| request.edited.contains_key(&file.path));
        let edited: FxHashMap<&str, _> =
            edited.map(|file| (file.source.path.as_str(), file)).collect();
        for error in
            checked.findings.iter().filter(|finding| finding.is_error() && is_break(finding))
        {
            let path = &error.location.source.path;
            let Some(file) = edited.get(path.as_str()) else { continue };
            let before = self.by_file.get(path).cloned().unwrap_or_default() | &self.hidden;
            if file.tree.is_valid() && error.environments.is_subset(&before) {
                continue;
            }
            if file.is_generated() {
                bail!(
                    "a repair would break {path} ({}), so nothing was changed; please report this",
                    error.message
                );
            }
            let why =
                format!("a repair of this file would lead to another error: {}", error.message);
            holds.files.insert(file.path.clone(), why);
        }
        Ok(())
    }
}

fn is_break(finding: &Finding) -> bool {
    !matches!(finding.rule, Rule::Deprecated | Rule::UndeclaredDependency | Rule::UnusedIgnore)
}
