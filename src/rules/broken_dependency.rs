//! quack itself fails on this DSL: when it is imported, or in a function that the project calls.

use itertools::Itertools;

use super::Context;
use super::context::Break;
use crate::analysis::{Use, UseKind};
use crate::api::Failure;
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package, add_to};
use crate::snapshots::Exception;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let timeline = context.timeline;
    let mut findings = Vec::new();
    for at in context.uses().filter(|at| timeline.is_reached_through_quack(at.symbol)) {
        let failures = match &at.kind {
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
        findings.extend(judge(context, at, &context.patches.unrepaired(failures, Some(at))));
    }
    findings
}

/// One cause is enough for each environment: a certain one, and then the most widespread.
fn judge(context: &Context, at: &Use, failures: &[Failure]) -> Vec<Finding> {
    let universe = context.timeline.universe();
    let is_caught =
        |failure: &&Failure| !failure.maybe && at.site.caught.contains(failure.exception);
    let caught = EnvSet::union_of(failures.iter().filter(is_caught).map(|failure| &failure.envs));
    let mut causes = Vec::new();
    for failure in failures.iter().filter(|failure| failure.envs.intersects(context.envs)) {
        add_to(
            &mut causes,
            &failure.envs & context.envs,
            (failure.maybe, cause(context, failure), failure.exception),
        );
    }
    causes.sort_by_cached_key(|(envs, (maybe, text, _))| {
        (*maybe, usize::MAX - universe.count(envs), text.clone())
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
            fault
                .unsure(caught.clone(), "quack may fail earlier, in a way that the handler catches")
        };
        explained |= &envs;
        findings.extend(context.report(&fault, |finding| {
            let is_this = |failure: &&Failure| {
                failure.envs.intersects(&finding.environments)
                    && failure.maybe == maybe
                    && cause(context, failure) == text
            };
            let chain = failures.iter().find(is_this).map_or(&[][..], |failure| &failure.chain);
            let through =
                chain.iter().map(|key| key.replace(':', ".").replace(".<locals>", "")).join(" -> ");
            finding.notes.push(format!("the way there: {through}"));
            finding.package = Package::Quack;
            let subject = &context.timeline[at.symbol].path;
            if matches!(at.kind, UseKind::Import) {
                finding.family = Some(format!("`import {subject}` fails"));
                finding.message = format!("`import {subject}` fails: {text}");
            } else {
                finding.message = format!("`{subject}` fails inside quack: {text}");
            }
        }));
    }
    findings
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
    match (mismatch, failure.exception) {
        (Some((_, mismatch)), _) => format!(
            "`{}` {}",
            symbol.short_path(),
            mismatch.to_string().replace("this call", "quack")
        ),
        (None, Exception::Attribute | Exception::Import | Exception::ModuleNotFound) => {
            format!("`{}` does not exist", symbol.path)
        }
        (None, exception) => format!("importing `{}` raises {exception}", symbol.path),
    }
}
