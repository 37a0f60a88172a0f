//! The parts of a project that have a range each, and the environments of those.

use std::ops::Deref;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Request;
use super::unresolved::UnresolvedScope;
use crate::analysis::Analysis;
use crate::api::Timeline;
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package};
use crate::project::{File, Project};
use crate::range::{Conflict, Policy, Range};
use crate::source::{Location, Source};
use crate::verdict::Verdict;

pub(crate) struct Scope {
    /// The folder, wheel or patterns that it is for. `None` for the root.
    pub(crate) label: Option<String>,
    pub(crate) range: Range,
    pub(crate) policy: Policy,
    pub(crate) envs: EnvSet,
    /// What the requirements allow, but the `supported` setting leaves out.
    pub(crate) unsupported: EnvSet,
    pub(crate) verdict: Verdict,
    /// Why there is no environment.
    pub(super) conflict: Option<Conflict>,
    /// Or the override that leaves none of the range from the command line.
    emptied_by: Option<Location>,
}

/// There is at least one. The root's comes first.
pub(crate) struct Scopes {
    all: Vec<Scope>,
    /// By the path as reports show it. The other files use neither package, and go with the first.
    owners: FxHashMap<String, usize>,
}

impl Deref for Scopes {
    type Target = [Scope];

    fn deref(&self) -> &[Scope] {
        &self.all
    }
}

impl Scopes {
    pub(super) fn resolve(
        unresolved: Vec<UnresolvedScope>,
        request: &Request,
        project: &Project,
        timeline: &Timeline,
        analysis: &Analysis,
    ) -> Result<Self> {
        let owners = unresolved.iter().enumerate();
        let owners =
            owners.flat_map(|(at, scope)| scope.paths.iter().map(move |it| (it.clone(), at)));
        let scopes = Self {
            owners: owners.collect(),
            all: unresolved.into_iter().map(|scope| Scope::new(scope, timeline)).try_collect()?,
        };

        // A lock also holds what only the project's dependencies need.
        let is_asked_for = |range: &Range| {
            range.is_declared() && (!range.is_locked() || !request.ranges.is_empty())
        };
        let has_work = request.force_exclude
            || analysis.has_targets()
            || scopes.iter().any(|scope| is_asked_for(&scope.range))
                && project.files().any(|(_, file)| file.is_reported)
            || analysis.needs(timeline).next().is_some()
            || project.files().any(|(_, file)| file.is_reported && file.tree.problem().is_some());
        if let (false, Some(file)) = (has_work, analysis.cuda.undeclared.first()) {
            bail!(
                "found nothing to check: name the architectures of {} with --arch",
                file.source.path
            );
        } else if !has_work {
            bail!(
                "found nothing to check: {} and {} are neither required nor imported; name a range with --range",
                Package::DSL,
                Package::QUACK
            );
        }
        scopes.refuse_if_all_unchecked(request, timeline)?;
        Ok(scopes)
    }

    fn refuse_if_all_unchecked(&self, request: &Request, timeline: &Timeline) -> Result<()> {
        let has_result = |scope: &Scope| {
            !scope.envs.is_empty()
                || matches!(scope.conflict, Some(Conflict::Between { .. }))
                || scope
                    .range
                    .damage
                    .iter()
                    .any(|it| it.package == Package::DSL && it.faults[0].is_harmful)
        };
        if self.iter().any(has_result) || request.force_exclude && self.owners.is_empty() {
            return Ok(());
        }
        let Some(Conflict::Unrecorded(requirement)) =
            self.iter().find_map(|it| it.conflict.as_ref())
        else {
            let places = self.iter().flat_map(|scope| &scope.emptied_by).join(", ");
            bail!(
                "{places}: no release that was asked for is in this range, so nothing was checked"
            );
        };
        let newest = timeline.universe().newest(requirement.package).map(ToString::to_string);
        bail!(
            "{}: unknown-release: no snapshot covers `{requirement}`, so nothing was checked\n\
             The newest known release is {}. Run `dslcheck snapshot {}` to record more.",
            requirement.location,
            newest.unwrap_or_default(),
            requirement.to_record()
        )
    }

    fn index_of(&self, source: &Source) -> usize {
        self.owners.get(&source.path).copied().unwrap_or(0)
    }

    /// The scope of the file that a place is in.
    pub(crate) fn at(&self, location: &Location) -> &Scope {
        &self[self.index_of(&location.source)]
    }

    /// The scope of the root's range, or else the only one there is.
    pub(crate) fn main(&self) -> Option<&Scope> {
        self.first().filter(|first| first.label.is_none() || self.len() == 1)
    }

    /// Runs the rules for each scope, and keeps what they say of its own files.
    pub(super) fn gather(
        &self,
        project: &mut Project,
        check: impl Fn(&Project, &Scope) -> Vec<Finding>,
    ) -> Vec<Finding> {
        let mut all = Vec::new();
        for (index, scope) in self.iter().enumerate() {
            let is_own = |finding: &Finding| {
                finding.rule.is_about_range() || self.index_of(&finding.location.source) == index
            };
            let holds = |file: &File| self.index_of(&file.source) == index;
            let findings = project.narrowed(holds, |project| check(project, scope));
            all.extend(findings.into_iter().filter(is_own));
            all.extend(scope.emptied_by.clone().map(|location| {
                let message =
                    "no release that was asked for is in this range, so its files were not checked";
                Finding::new(Rule::UncheckedCode, location, message.into())
            }));
        }
        all.sort_by(|a, b| a.location.order().cmp(&b.location.order()));
        // Two ranges may share a faulty line.
        all.dedup_by(|a, b| {
            a.rule.is_about_range()
                && (a.location.order(), &a.message) == (b.location.order(), &b.message)
        });
        all
    }

    /// Gives each scope its verdict, and returns that of the whole. What the baseline or `--since`
    /// hides still breaks, and so is among the findings.
    pub(super) fn judge<'f>(
        &mut self,
        timeline: &Timeline,
        findings: impl Iterator<Item = &'f Finding>,
        unimportable: EnvSet,
    ) -> Verdict {
        let mut own = findings.into_group_map_by(|it| self.index_of(&it.location.source));
        for (index, Scope { range, policy, envs, verdict, .. }) in self.all.iter_mut().enumerate() {
            *verdict = Verdict::new(
                timeline,
                range,
                policy,
                envs,
                &own.remove(&index).unwrap_or_default(),
            );
        }
        let broken = EnvSet::union_of(self.iter().map(|scope| &scope.verdict.broken));
        Verdict { broken, unimportable, ..self[0].verdict.clone() }
    }

    pub(super) fn advise(&mut self, timeline: &Timeline) {
        for Scope { range, policy, envs, verdict, .. } in &mut self.all {
            verdict.advise(timeline, range, policy, envs);
        }
    }
}

impl Scope {
    fn new(unresolved: UnresolvedScope, timeline: &Timeline) -> Result<Self> {
        let mut range = unresolved.range(timeline)?;
        let UnresolvedScope { declared, mut policy, .. } = unresolved;
        if range.installed.is_some() {
            policy.used.retain(|package| range.requires(*package));
        }
        // A conflict is among the requirements, so it is looked for without the setting.
        let supported = policy.supported.take();
        let mut envs = range.environments(timeline, &policy);
        let mut conflict = envs.is_empty().then(|| range.conflict(timeline, &policy));
        while let Some(package) = conflict.as_ref().and_then(|it| dispensable(it, &range, &policy))
        {
            range = range.without(package);
            if let Some(Conflict::Unrecorded(line)) = conflict {
                range.unrecorded.push(line);
            }
            policy.used.retain(|used| *used != package);
            envs = range.environments(timeline, &policy);
            conflict = envs.is_empty().then(|| range.conflict(timeline, &policy));
        }
        let is_clash = matches!(conflict, Some(Conflict::Between { .. }));
        let emptied_by = declared.narrowed_by.clone().filter(|_| is_clash);
        let conflict = conflict.filter(|_| emptied_by.is_none());
        let mut unsupported = EnvSet::EMPTY;
        if let Some(supported) = supported.filter(|_| !envs.is_empty()) {
            let location = supported.location.clone();
            unsupported = &envs - &supported.envs;
            policy.supported = Some(supported);
            envs = range.environments(timeline, &policy);
            if envs.is_empty() {
                bail!(
                    "{location}: no alternative of `supported` fits an environment of the range \
                     ({}), so nothing was checked",
                    range.origin()
                );
            }
        }
        let (label, verdict) = (declared.label.clone(), Verdict::default());
        Ok(Self { label, range, policy, envs, unsupported, verdict, conflict, emptied_by })
    }

    /// The packages whose release here is a guess, because a git, URL or path requirement names
    /// no version. The DSL counts too if it comes only through such a quack. A package that is
    /// imported but not required is not listed.
    pub(crate) fn guessed(&self) -> Vec<Package> {
        Package::all().filter(|package| self.range.guesses(*package)).collect()
    }
}

/// The package without which the rest of a range can still be checked.
fn dispensable(conflict: &Conflict, range: &Range, policy: &Policy) -> Option<Package> {
    let package = match conflict {
        // The DSL can be checked without quack, but quack cannot without the DSL.
        Conflict::Unrecorded(line) => {
            let mut others = Package::declaring().filter(|other| *other != line.package);
            let is_declared =
                !line.package.brings(Package::DSL) || others.any(|it| range.requires(it));
            Some(line.package).filter(|it| *it != Package::DSL && is_declared)
        }
        // A quack that was installed beside the wrong DSL harms only the code that imports it.
        Conflict::Between { .. } => {
            Some(Package::QUACK).filter(|quack| range.installed.is_some() && !policy.uses(*quack))
        }
    };
    package.filter(|package| range.on(*package).next().is_some())
}
