//! The format for programs. Fields may be added, but none changes within a schema.

use std::collections::BTreeMap;

use itertools::Itertools;
use pep440_rs::Version;
use serde::Serialize;

use super::standalone;
use crate::check::Checked;
use crate::matrix::Environment;
use crate::packages::EnvSet;
use crate::verdict;

const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    schema: u32,
    environments: Vec<Environment>,
    findings: Vec<Finding<'a>>,
    #[serde(flatten)]
    advice: AllAdvice<'a>,
    ranges: Vec<Range<'a>>,
    hidden: Hidden,
}

#[derive(Serialize)]
struct Range<'a> {
    scope: Option<&'a str>,
    origins: &'a [String],
    environments: Vec<usize>,
    unsupported: usize,
    #[serde(flatten)]
    advice: AllAdvice<'a>,
}

#[derive(Serialize)]
struct Hidden {
    baseline: usize,
    comments: usize,
    rules: usize,
    since: usize,
    quiet: usize,
}

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    level: String,
    path: &'a str,
    line: usize,
    column: usize,
    symbol: &'a str,
    message: String,
    notes: &'a [String],
    help: Option<String>,
    curable: bool,
    environments: Vec<usize>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    releases: BTreeMap<&'static str, Vec<&'a Version>>,
}

#[derive(Default, Serialize)]
struct AllAdvice<'a> {
    advice: Option<Advice<'a>>,
    newest_advice: Option<Advice<'a>>,
    supported_advice: Option<&'a [Vec<String>]>,
    conflict: Option<&'a str>,
}

#[derive(Serialize)]
struct Advice<'a> {
    requirements: &'a [String],
    flavors: Vec<&'static str>,
}

pub(crate) fn report(checked: &Checked) -> Report<'_> {
    let universe = checked.timeline.universe();
    let members = universe.indexes(&checked.envs).collect_vec();
    let indexes = |envs: &EnvSet| members.iter().positions(|index| envs.contains(*index)).collect();
    let environments = members.iter().map(|index| Environment::at(universe, *index));
    let findings = checked.findings.iter().map(|finding| Finding {
        rule: finding.rule.name(),
        level: finding.level.to_string(),
        path: &finding.location.source.path,
        line: finding.location.line(),
        column: finding.location.column(),
        symbol: &finding.symbol,
        message: standalone(checked, finding),
        notes: &finding.notes,
        help: finding.whole_help(),
        curable: finding.curable,
        environments: indexes(&finding.environments),
        releases: finding
            .further()
            .map(|package| (package.name(), universe.releases_in(package, &finding.environments)))
            .collect(),
    });
    let ranges = checked.scopes.iter().map(|scope| Range {
        scope: scope.label.as_deref(),
        origins: &scope.range.origins,
        environments: indexes(&scope.envs),
        unsupported: universe.count(&scope.unsupported),
        advice: all_advice(&scope.verdict),
    });
    let stack = checked.stack.as_ref().map(|stack| &stack.verdict);
    let whole = stack.or_else(|| checked.scopes.main().map(|scope| &scope.verdict));
    Report {
        schema: SCHEMA,
        environments: environments.collect(),
        findings: findings.collect(),
        advice: whole.map(all_advice).unwrap_or_default(),
        ranges: ranges.collect(),
        hidden: Hidden {
            baseline: checked.hidden.baselined.len(),
            comments: checked.hidden.ignored,
            rules: checked.hidden.turned_off,
            since: checked.hidden.old.len(),
            quiet: checked.hidden.warnings,
        },
    }
}

fn all_advice(verdict: &verdict::Verdict) -> AllAdvice<'_> {
    AllAdvice {
        advice: verdict.advice.as_ref().map(advice),
        newest_advice: verdict.newest.as_ref().map(advice),
        supported_advice: verdict.alternatives.as_ref().map(|offer| &offer.requirements[..]),
        conflict: verdict.conflict.as_deref(),
    }
}

fn advice(advice: &verdict::Advice) -> Advice<'_> {
    Advice {
        requirements: &advice.requirements,
        flavors: advice.flavors.iter().map(|flavor| flavor.name()).collect(),
    }
}
