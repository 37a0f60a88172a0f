//! Takes out the findings that comments, rule levels and the baseline hide.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::baseline::Baseline;
use super::input::Input;
use super::{Request, Scopes};
use crate::api::Timeline;
use crate::config::{Settings, SettingsTree, unknown};
use crate::finding::{Finding, Rule};
use crate::project::Project;
use crate::rules::unused_ignore;
use crate::source::absolute;

pub(crate) struct Hidden {
    /// By `# dslcheck: ignore`.
    pub(crate) ignored: usize,
    /// By the level `off`.
    pub(crate) turned_off: usize,
    pub(crate) baselined: Vec<Finding>,
    /// By `--since`.
    pub(crate) old: Vec<Finding>,
    /// By `--quiet`.
    pub(crate) warnings: usize,
    /// The entries of the baseline that no finding matches any more.
    pub(crate) stale: usize,
    pub(crate) baseline: Baseline,
}

impl Hidden {
    /// `findings` are in the order of the source, and stay so.
    pub(super) fn take(
        findings: &mut Vec<Finding>,
        request: &Request,
        input: &Input,
        project: &Project,
        scopes: &Scopes,
        timeline: &Timeline,
    ) -> Result<Self> {
        let (ignored, mut unused) = take_ignored(findings, project);
        // A comment may be there for releases that were not checked.
        unused.retain(|it| input.installed.is_none() && !scopes.at(&it.location).envs.is_empty());
        findings.extend(unused);
        findings.extend(input.idle_overrides(request, project));
        findings.sort_by(|a, b| a.location.order().cmp(&b.location.order()));
        let turned_off = apply_levels(findings, &input.settings)?;

        let baseline = Baseline::read(request, input, project, scopes, timeline.universe())?;
        let stale = baseline.count_stale(findings, timeline.universe());
        let baselined = baseline.take_known(findings, timeline.universe());
        Ok(Self { ignored, turned_off, baselined, old: Vec::new(), warnings: 0, stale, baseline })
    }
}

/// Returns how many were taken, and a finding for each comment that is not needed.
fn take_ignored(findings: &mut Vec<Finding>, project: &Project) -> (usize, Vec<Finding>) {
    let (mut is_ignored, mut unused) = (vec![false; findings.len()], Vec::new());
    let files = project.files().map(|(_, file)| file).filter(|file| file.is_reported);
    for ignore in files.flat_map(|file| &file.ignores) {
        let path = ignore.location.source.path.as_str();
        let index = |offset| findings.partition_point(|it| it.location.order() < (path, offset));
        let mut hidden = Vec::new();
        for at in index(ignore.region.start())..index(ignore.region.end()) {
            let rule = findings[at].rule;
            if (ignore.rules.is_empty() || ignore.names(rule)) && rule.can_be_hidden() {
                is_ignored[at] = true;
                hidden.push(rule);
            }
        }
        unused.extend(unused_ignore::judge(ignore, &hidden));
    }
    let before = findings.len();
    let mut is_ignored = is_ignored.into_iter();
    findings.retain(|_| is_ignored.next() == Some(false));
    (before - findings.len(), unused)
}

/// Returns how many were turned off.
fn apply_levels(findings: &mut Vec<Finding>, settings: &SettingsTree) -> Result<usize> {
    let named = settings.all().into_iter().flat_map(Settings::rule_names).collect_vec();
    for name in &named {
        let Some(rule) = Rule::named(&name.text) else {
            bail!("{}: {}", name.location, unknown("rule", &name.text, &Rule::names()));
        };
        if !rule.can_be_hidden() {
            bail!(
                "{}: `{rule}` means that nothing was checked, so it is always an error",
                name.location
            );
        }
    }
    if named.is_empty() {
        return Ok(0);
    }

    let before = findings.len();
    findings.retain_mut(|finding| {
        let path = absolute(Path::new(&finding.location.source.path));
        let Some(setting) = settings.of(&path).level(&path, finding.rule.name()) else {
            return true;
        };
        // A break that is in doubt stays a warning.
        finding.level =
            setting.filter(|level| *level != finding.rule.level()).unwrap_or(finding.level);
        setting.is_some()
    });
    Ok(before - findings.len())
}
