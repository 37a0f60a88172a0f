//! `--pin`: narrows the requirements, for the errors that no edit of the code repairs.
//!
//! Each round repairs the original code in memory, under the requirements as narrowed so far, and
//! narrows them for the errors that are left. The last round's repair is the result, so no adapter
//! is written for a release that a pin removes.

mod addition;
mod encoding;
mod files;
mod install;
mod outcome;
mod proposal;
mod rewrite;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

pub(crate) use outcome::{Loss, Pin, Pins};

use self::files::EditedFiles;
use self::install::Install;
use self::proposal::Proposal;
use super::Repair;
use crate::check::{Checked, Request};
use crate::packages::Universe;
use crate::verdict::Cure;

/// Ways to install a project that share a file are pinned one after the other, a round for each.
const ROUND_LIMIT: usize = 64;

/// Why a requirement is left as it is.
type Refusal = String;

/// `repair_code` repairs the project that a request describes, and writes nothing.
pub(crate) fn repair_and_pin(
    request: Request,
    repair_code: &dyn Fn(Request) -> Result<Repair>,
) -> Result<Repair> {
    if request.installed.is_some() || !request.ranges.is_empty() {
        let flag = if request.installed.is_some() { "--installed" } else { "--range" };
        let mut repair = repair_code(request)?;
        repair.pins.notes.push(format!("{flag} gave the range, so no requirement was edited"));
        return Ok(repair);
    }

    let mut pinner = Pinner { request, repair_code };
    let (mut files, mut pins) = (EditedFiles::default(), Pins::default());
    let mut repair = pinner.repair(&files)?;
    let had_errors = repair.had_errors;
    pinner.request.forced_pairs = repair.after.timeline.universe().forced_pairs().into();
    let original: Vec<_> = repair.after.scopes.iter().map(|scope| scope.envs.clone()).collect();
    for _ in 0..ROUND_LIMIT {
        let (proposals, refusals) = pinner.propose_all(&repair.after, &files)?;
        if proposals.is_empty() {
            pins.finish(&original, &repair.after, refusals);
            let changes = files.join(std::mem::take(&mut repair.changes))?;
            return Ok(Repair { changes, had_errors, pins, ..repair });
        }
        for proposal in proposals {
            files.extend(proposal.files);
            pins.record(proposal.pins, proposal.notes);
        }
        repair = pinner.repair(&files)?;
    }
    bail!(
        "the pins did not settle in {ROUND_LIMIT} rounds, so nothing was changed; please report this"
    )
}

struct Pinner<'a> {
    request: Request,
    repair_code: &'a dyn Fn(Request) -> Result<Repair>,
}

impl Pinner<'_> {
    fn repair(&self, files: &EditedFiles) -> Result<Repair> {
        (self.repair_code)(Request { overlay: files.overlay(), ..self.request.clone() })
    }

    /// Proposals that do not bear on each other, and why the other errors have none.
    fn propose_all(
        &self,
        checked: &Checked,
        files: &EditedFiles,
    ) -> Result<(Vec<Proposal>, Vec<Refusal>)> {
        let installs = Install::all(checked);
        let (mut proposals, mut refusals) = (Vec::new(), Vec::new());
        let mut affected = FxHashSet::default();
        for install in installs.iter().filter(|install| !install.errors.is_empty()) {
            let paths = install.files();
            if !paths.is_disjoint(&affected) {
                continue;
            }
            let propose = |cure: &Cure| Proposal::new(cure, install, &installs, files);
            match self.propose(install, files, &propose)? {
                Ok(proposal) => {
                    let edited: FxHashSet<_> = proposal.files.paths().collect();
                    let sharing = installs.iter().map(Install::files);
                    let sharing = sharing.filter(|paths| !paths.is_disjoint(&edited));
                    affected.extend(sharing.flatten().chain(edited.iter().cloned()));
                    proposals.push(proposal);
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        Ok((proposals, refusals))
    }

    /// The best cure for one way to install the project that can be written down.
    fn propose(
        &self,
        install: &Install,
        files: &EditedFiles,
        propose: &dyn Fn(&Cure) -> Result<Proposal, Refusal>,
    ) -> Result<Result<Proposal, Refusal>> {
        if !install.scope.range.is_declared() {
            return Ok(Err("no requirement is declared, and none is made up".into()));
        }
        if install.scope.range.is_locked() {
            let file = install.scope.range.origin();
            return Ok(Err(format!("only {file} names the releases, and a lock is never edited")));
        }
        if let Some(proposal) = self.floor_for_repairs(install, files, propose)? {
            return Ok(Ok(proposal));
        }
        let mut first_refusal = None;
        for cure in install.cures() {
            match propose(&cure) {
                Ok(proposal) => return Ok(Ok(proposal)),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        Ok(Err(first_refusal.unwrap_or_else(|| {
            format!(
                "no narrower range of {} avoids the errors that are left, and a range is never \
                 widened",
                install.scope.range.origin()
            )
        })))
    }

    /// An error in the newest releases seems to need a cap. But its repair may have been refused
    /// only for the sake of old releases, and then a floor will do. This finds the lowest one.
    fn floor_for_repairs(
        &self,
        install: &Install,
        files: &EditedFiles,
        propose: &dyn Fn(&Cure) -> Result<Proposal, Refusal>,
    ) -> Result<Option<Proposal>> {
        let newest = install.newest();
        if !install.errors.iter().any(|error| error.environments.intersects(&newest)) {
            return Ok(None);
        }
        let attempt = |cure: &Cure| -> Result<Option<Proposal>> {
            let Ok(proposal) = propose(cure) else { return Ok(None) };
            let mut files = files.clone();
            files.extend(proposal.files.clone());
            let after = self.repair(&files)?.after;
            let errors = after
                .scopes
                .get(install.scope_index)
                .map(|scope| install::curable_errors(&after, scope));
            let is_cured = errors.is_some_and(|errors| {
                errors.iter().all(|error| !error.environments.intersects(&newest))
            });
            Ok(is_cured.then_some(proposal))
        };
        for package in Universe::packages_of(&install.envs) {
            let floors = install.floors(package);
            let Some((highest, mut lower)) = floors.split_last() else { continue };
            let Some(mut best) = attempt(highest)? else { continue };
            while !lower.is_empty() {
                let middle = lower.len() / 2;
                match attempt(&lower[middle])? {
                    Some(proposal) => (best, lower) = (proposal, &lower[..middle]),
                    None => lower = &lower[middle + 1..],
                }
            }
            return Ok(Some(best));
        }
        Ok(None)
    }
}
