//! One package fails with this release of another: when it is imported, in a function that the
//! project calls, or for an option that the project passes.

use itertools::Itertools;

use super::Context;
use super::context::Break;
use crate::analysis::{Use, UseKind};
use crate::api::Failure;
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package, add_to};
use crate::snapshots::{Exception, Key};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let timeline = context.timeline;
    let mut findings = Vec::new();
    for at in context.uses() {
        let mut failures = match &at.kind {
            UseKind::Option(option) => timeline.failures(&option.key().into()).to_vec(),
            _ if timeline.entry(at.symbol) == Package::DSL => continue,
            UseKind::Import => timeline.import_failures(at.symbol),
            UseKind::Call(call) => {
                let mut failures = timeline.call_failures(at.symbol);
                let never_runs =
                    timeline.rejecting(at.symbol, &call.shape) | &context.patches.of(at);
                for failure in &mut failures {
                    failure.envs -= &never_runs;
                }
                failures
            }
            _ => continue,
        };
        for failure in &mut failures {
            failure.envs = context.settled(&failure.envs);
        }
        findings.extend(judge(context, at, &context.patches.unrepaired(failures, Some(at))));
    }
    findings
}

/// One cause is enough for each environment: a certain one, then the one that depends on the
/// fewest packages, and then the most widespread.
fn judge(context: &Context, at: &Use, failures: &[Failure]) -> Vec<Finding> {
    let universe = context.timeline.universe();
    let is_caught =
        |failure: &&Failure| !failure.maybe && at.site.caught.contains(failure.exception);
    let caught = EnvSet::union_of(failures.iter().filter(is_caught).map(|failure| &failure.envs));
    let mut causes = Vec::new();
    for failure in failures.iter().filter(|failure| failure.envs.intersects(context.envs)) {
        add_to(
            &mut causes,
            failure.envs.clone(),
            (failure.maybe, cause(context, failure), failure.exception),
        );
    }
    causes.sort_by_cached_key(|(envs, (maybe, text, _))| {
        (
            *maybe,
            envs.further().len(),
            usize::MAX - universe.count(&(envs & context.envs)),
            text.clone(),
        )
    });

    let (mut findings, mut explained) = (Vec::new(), EnvSet::EMPTY);
    for (envs, (maybe, text, exception)) in causes {
        if at.site.caught.contains(exception)
            && !at.site.unrecovered.contains(exception)
            && context.analysis.dead_feature(&at.site).is_none()
        {
            continue;
        }
        let fault = Break::new(Rule::BrokenDependency, at, &envs - &explained).raising(exception);
        let fault = if maybe {
            fault.unsure(
                EnvSet::ALL,
                "it depends on arguments or state that the analysis cannot see",
            )
        } else {
            fault.unsure(
                caught.clone(),
                "the package may fail earlier, in a way that the handler catches",
            )
        };
        // A large function has many paths, and a doubt about one says nothing of the others.
        if !maybe || context.timeline.entry(at.symbol).is_base() {
            explained |= &envs;
        }
        findings.extend(context.report(&fault, |finding| {
            let is_this = |failure: &&Failure| {
                failure.envs.intersects(&finding.environments)
                    && failure.maybe == maybe
                    && cause(context, failure) == text
            };
            let chain = failures.iter().find(is_this).map_or(&[][..], |failure| &failure.chain);
            explain(context, at, chain, &text, finding);
        }));
    }
    findings
}

fn explain(context: &Context, at: &Use, chain: &[Key], cause: &str, finding: &mut Finding) {
    if let UseKind::Option(option) = at.kind {
        finding.package = Package::from_name(&option.package).unwrap_or(Package::DSL);
        finding.symbol.clone_from(&option.flag);
        finding.message = format!("`{}` fails inside the DSL: {cause}", option.flag);
        return;
    }
    let spelled =
        |key: &Key| key.trim_start_matches("<option>:").replace(':', ".").replace(".<locals>", "");
    let way = chain.iter().map(spelled).join(" -> ");
    finding.notes.push(format!("{}: {way}", Finding::WAY_THERE));
    finding.package = context.timeline.entry(at.symbol);
    let subject = &context.timeline[at.symbol].path;
    if matches!(at.kind, UseKind::Import) {
        finding.family = Some(format!("`import {subject}` fails"));
        finding.message = format!("`import {subject}` fails: {cause}");
    } else {
        let title = format!("`{subject}` fails inside {}", finding.package.short_name());
        finding.message = format!("{title}: {cause}");
        finding.family = (!finding.package.is_base()).then_some(title);
    }
}

fn cause(context: &Context, failure: &Failure) -> String {
    let symbol = &context.timeline[failure.symbol];
    let callables = context
        .timeline
        .callables(failure.symbol)
        .iter()
        .filter(|(envs, _)| envs.intersects(&failure.envs));
    let mismatch = failure
        .call
        .iter()
        .cartesian_product(callables)
        .find_map(|(call, (_, callable))| callable.bind(call).err());
    let caller = failure.chain.last().and_then(|key| Package::from_path(key));
    match (mismatch, failure.exception) {
        (Some((_, mismatch)), _) => format!(
            "`{}` {}",
            symbol.short_path(),
            mismatch
                .to_string()
                .replace("this call", caller.map_or("the DSL", Package::short_name))
        ),
        (None, Exception::Attribute | Exception::Import | Exception::ModuleNotFound) => {
            format!("`{}` does not exist", symbol.path)
        }
        (None, exception) => format!("importing `{}` raises {exception}", symbol.path),
    }
}
