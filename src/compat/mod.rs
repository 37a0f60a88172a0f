//! Turns findings into edits and adapters.
//!
//! Each round checks the project as edited so far, in memory, and repairs what it finds. So one
//! repair may uncover the next, and the last round is the proof that the result checks.

mod adapter;
mod calls;
mod convention;
mod editor;
mod files;
mod imports;
mod module;
mod names;
pub(crate) mod pins;
mod placement;
mod plan;
mod render;
mod strings;
mod unused;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

pub(crate) use files::Change;

use self::placement::Modules;
use self::plan::Plan;
use crate::archive::Archive;
use crate::check::{Checked, Request, check};

/// A repair needs a round only for what an earlier one uncovered.
const ROUND_LIMIT: usize = 12;

pub(crate) struct Repair {
    pub(crate) changes: Vec<Change>,
    /// What was done, and at how many sites.
    pub(crate) done: Vec<(String, usize)>,
    /// What became of the adapters that were there before.
    pub(crate) remarks: Vec<String>,
    pub(crate) had_errors: bool,
    /// The check of the repaired project.
    pub(crate) after: Checked,
    /// For each error that is left, by its index, why.
    pub(crate) refusals: Vec<(usize, String)>,
    /// What `--pin` did to the requirements.
    pub(crate) pins: pins::Pins,
}

pub(crate) fn repair(mut request: Request, output: Option<&Path>) -> Result<Repair> {
    if request.paths.iter().any(|path| Archive::has_extension(path) && path.is_file()) {
        bail!("a wheel cannot be repaired; name the sources that it was built from");
    }
    let mut checked = check(&request)?;
    let had_errors = checked.has_errors();
    let mut modules = Modules::find(&checked, output)?;
    let overlooked = modules.all().filter_map(|module| module.overlooked()).collect_vec();
    if !overlooked.is_empty() {
        request.edited.extend(overlooked);
        checked = check(&request)?;
        modules = Modules::find(&checked, output)?;
    }
    let mut remarks = modules.all().flat_map(|module| module.prune(&checked)).collect_vec();
    let mut done = Vec::new();
    let mut originals: Vec<(PathBuf, String)> = Vec::new();

    for _ in 0..ROUND_LIMIT {
        let mut plan = Plan::new(&checked, &mut modules);
        let refusals = plan.repair_all();
        done.append(&mut plan.done);
        let mut edited = plan.finish();
        if edited.is_empty() {
            edited = unused::remove_imports(&checked, &originals);
        }
        for (file, _) in edited.iter().filter(|(file, _)| !request.edited.contains_key(&file.path))
        {
            originals.push((file.path.clone(), file.source.text.clone()));
        }
        let mut texts =
            edited.into_iter().map(|(file, text)| (file.path.clone(), text)).collect_vec();
        for module in modules.all() {
            texts.extend(module.refresh(&checked)?);
        }

        if texts.is_empty() {
            remarks.extend(modules.all().flat_map(|module| module.needless(&checked)));
            let changes = request
                .edited
                .iter()
                .map(|(path, text)| Change::new(path, text))
                .flatten_ok()
                .try_collect()?;
            let done = done
                .into_iter()
                .sorted()
                .dedup_with_count()
                .map(|(count, what)| (what, count))
                .collect();
            let pins = pins::Pins::default();
            return Ok(Repair {
                changes,
                done,
                remarks,
                had_errors,
                after: checked,
                refusals,
                pins,
            });
        }
        request.edited.extend(texts);
        checked = check(&request)?;
        let mut edited = checked
            .project
            .files()
            .map(|(_, file)| file)
            .filter(|file| request.edited.contains_key(&file.path));
        if let Some(file) = edited.find(|file| file.problem.is_some()) {
            bail!(
                "a repair would leave {} unreadable, so nothing was changed; please report this",
                file.source.path
            );
        }
    }
    bail!(
        "the repairs did not settle in {ROUND_LIMIT} rounds, so nothing was changed; please \
         report this"
    )
}
