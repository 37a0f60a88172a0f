//! The check, from paths and requirements to findings and a verdict.

pub(crate) mod baseline;
mod hiding;
mod input;
mod ranges;
mod scope;
mod since;
mod stack;
mod unresolved;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

pub(crate) use hiding::Hidden;
pub(crate) use scope::{Scope, Scopes};
pub(crate) use stack::Stack;

use self::input::Input;
use self::ranges::Ranges;
use self::unresolved::{UnresolvedScope, UnresolvedScopes};
use crate::analysis::{Analysis, analyse};
use crate::api::Timeline;
use crate::config::Overlay;
use crate::finding::Finding;
use crate::gpu::Arch;
use crate::packages::{EnvSet, Flavor, Package, Pair};
use crate::project::{File, Project};
use crate::range::{self, Range};
use crate::rules::{self, Context};
use crate::verdict::Verdict;

/// What was asked for. An empty list leaves the choice to the project's settings.
#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent options")]
pub(crate) struct Request {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) ranges: Vec<String>,
    pub(crate) extras: Vec<String>,
    pub(crate) groups: Vec<String>,
    /// The Python environment whose releases are the range. An empty path means the active one.
    pub(crate) installed: Option<PathBuf>,
    pub(crate) flavors: Vec<Flavor>,
    pub(crate) prereleases: bool,
    pub(crate) architectures: Vec<Arch>,
    /// Of the named files, check only those that a run with no paths would check.
    pub(crate) force_exclude: bool,
    pub(crate) baseline: baseline::Choice,
    /// A git revision. What the project had where it branched off from that is hidden.
    pub(crate) since: Option<String>,
    /// Hide the warnings.
    pub(crate) is_quiet: bool,
    /// Texts that stand in for files, or add to them.
    pub(crate) edited: BTreeMap<PathBuf, String>,
    /// Besides the paths, read only these files, rather than the whole project.
    pub(crate) neighbours: Option<Vec<PathBuf>>,
    /// The same as `edited`, for the files that declare requirements.
    pub(crate) overlay: Overlay,
    /// Check the environments that the `supported` setting leaves out too.
    pub(crate) includes_unsupported: bool,
    /// Read Jupyter notebooks too. Their text is not the file's, so a command that edits must not.
    pub(crate) notebooks: bool,
    /// The pairs of releases that an earlier check added to its universe. With them, the sets of
    /// environments of both checks can be compared.
    pub(crate) forced_pairs: Vec<Pair>,
}

pub(crate) struct Checked {
    pub(crate) timeline: Timeline,
    /// The folder that the project starts at.
    pub(crate) root: PathBuf,
    /// The parts of the project that have ranges of their own. Most projects are one.
    pub(crate) scopes: Scopes,
    /// That of the first scope, for commands that work with one range.
    pub(crate) range: Range,
    /// Those of every scope.
    pub(crate) envs: EnvSet,
    /// What breaks in any scope, with the first one's fresh install and advice.
    pub(crate) verdict: Verdict,
    /// Set if several wheels were named.
    pub(crate) stack: Option<Stack>,
    pub(crate) project: Project,
    pub(crate) analysis: Analysis,
    /// Those that are not hidden.
    pub(crate) findings: Vec<Finding>,
    pub(crate) hidden: Hidden,
}

/// The result has no advice. Whoever prints that calls [`Checked::advise`].
pub(crate) fn check(request: &Request) -> Result<Checked> {
    check_with(request, None, Vec::new())
}

/// Checks a project whose files have changed. What was looked up in the timeline still holds, and
/// so does what was parsed of the other files.
pub(crate) fn check_again(request: &Request, earlier: Checked) -> Result<Checked> {
    let Checked { timeline, mut project, analysis, .. } = earlier;
    let users = project.take_users();
    rayon::join(|| check_with(request, Some(timeline), users), || drop((project, analysis))).0
}

fn check_with(
    request: &Request,
    timeline: Option<Timeline>,
    earlier: Vec<File>,
) -> Result<Checked> {
    let mut input = Input::new(request)?;
    let (signatures, tracked) =
        (input.settings.root.signature_folders(), input.settings.root.tracked());
    let is_first = timeline.is_none();
    let load = || timeline.map_or_else(|| Timeline::load(&signatures, &tracked), Ok);
    // Only the snapshots tell which modules are a tracked package's, and the files are scanned for those.
    let (timeline, project) = if tracked.is_empty() {
        rayon::join(load, || input.read(request, earlier))
    } else {
        (load(), input.read(request, earlier))
    };
    let (mut project, mut timeline) = (project?, timeline?);
    let mut ranges = Ranges::new(request, &input, &project.folder)?;
    let mut survey = |timeline: &Timeline, focus: Option<&EnvSet>| -> Result<_> {
        let focus = focus.cloned().unwrap_or_else(|| ranges.admitted(&project, timeline));
        let analysis = analyse(&project, timeline, &focus);
        let scopes =
            UnresolvedScopes::gather(request, &input, &mut ranges, &project, timeline, &analysis)?;
        Ok((focus, analysis, scopes))
    };
    let (mut focus, mut analysis, mut unresolved) = survey(&timeline, None)?;
    // A range is settled only by what the code imports, so pairs that it forces take a second analysis.
    let forced = UnresolvedScope::forced_pairs(&unresolved, &timeline)?;
    let forced = [&request.forced_pairs[..], &forced].concat();
    if is_first && !forced.is_empty() {
        timeline = timeline.forcing(&forced);
        (focus, analysis, unresolved) = survey(&timeline, None)?;
    }

    let mut scopes = Scopes::resolve(unresolved, request, &project, &timeline, &analysis)?;
    // A requirement that no snapshot covers has been set aside, which widens the range.
    if scopes.iter().any(|scope| !scope.envs.is_subset(&focus)) {
        (_, analysis, unresolved) = survey(&timeline, Some(&EnvSet::ALL))?;
        scopes = Scopes::resolve(unresolved, request, &project, &timeline, &analysis)?;
    }
    let envs = EnvSet::union_of(scopes.iter().map(|scope| &scope.envs));
    let mut findings = judge(&mut project, &timeline, &analysis, &scopes);
    // Gates are looked for only where they can matter, which the plain findings help to tell.
    if analysis.add_architectures(
        &project,
        &timeline,
        &envs,
        findings.iter().map(|it| &it.location),
    ) {
        findings = judge(&mut project, &timeline, &analysis, &scopes);
    }
    findings.extend(input.unrecorded_packages(&timeline, &findings));
    let unimportable = Verdict::unimportable(&findings);
    let mut hidden = Hidden::take(&mut findings, request, &input, &project, &scopes, &timeline)?;
    let root = input.root.clone().unwrap_or_else(|| project.folder.clone());
    if let Some(revision) = &request.since {
        hidden.old = since::take_old(&mut findings, revision, request, &root, &timeline)?;
    }
    let accepted = hidden.baselined.iter().chain(&hidden.old);
    let verdict = scopes.judge(&timeline, findings.iter().chain(accepted), unimportable);
    let stack = Stack::of(request, &input, &timeline, &scopes, &findings, |range, envs| {
        rules::check(&Context::new(&project, &timeline, &analysis, range, envs, None))
    })?;
    findings.extend(stack.as_ref().and_then(Stack::warning));
    if request.is_quiet {
        hidden.warnings = findings.extract_if(.., |finding| !finding.is_error()).count();
    }
    Ok(Checked {
        stack,
        root,
        range: scopes[0].range.clone(),
        envs,
        timeline,
        scopes,
        verdict,
        project,
        analysis,
        findings,
        hidden,
    })
}

fn judge(
    project: &mut Project,
    timeline: &Timeline,
    analysis: &Analysis,
    scopes: &Scopes,
) -> Vec<Finding> {
    scopes.gather(project, |project, Scope { range, envs, conflict, .. }| {
        rules::check(&Context::new(project, timeline, analysis, range, envs, conflict.as_ref()))
    })
}

impl Checked {
    /// Adds the ranges that work to the verdicts.
    pub(crate) fn advise(&mut self) {
        self.scopes.advise(&self.timeline);
        let Verdict { advice, newest, alternatives, .. } = self.scopes[0].verdict.clone();
        self.verdict =
            Verdict { advice, newest, alternatives, ..std::mem::take(&mut self.verdict) };
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// The environments that an edit can help. Where a package cannot be imported, only a pin can.
    pub(crate) fn repairable(&self) -> EnvSet {
        &self.envs - &self.verdict.unimportable
    }

    /// Names some environments, as a part of the first range that has them all. Where quack cannot
    /// be imported, its own names are not judged, and those gaps need no mention.
    pub(crate) fn describe(&self, envs: &EnvSet, package: Package) -> String {
        let mut ranges = self.scopes.iter().map(|scope| &scope.envs);
        let mut judged = ranges.find(|all| envs.is_subset(all)).unwrap_or(&self.envs).clone();
        if !envs.intersects(&self.verdict.unimportable) {
            judged -= &self.verdict.unimportable;
        }
        range::describe(self.timeline.universe(), envs, &judged, package)
    }
}
