//! A name, a parameter or a form of call makes the release warn.

use super::Context;
use super::bad_argument::Given;
use super::context::Break;
use crate::analysis::{Call, Use, UseKind};
use crate::finding::{Finding, Rule};
use crate::packages::EnvSet;
use crate::snapshots::{Deprecation, EnumMembers, Trigger};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let names = context.uses().flat_map(|at| of_name(context, at));
    let may_warn = |id, _: &Call| {
        context.callables(id).any(|(_, one)| {
            !one.deprecated_parameters.is_empty()
                || one.overloads.iter().any(|overload| overload.deprecated)
                || one.choices.iter().any(|choices| choices.enum_members == EnumMembers::Deprecated)
        })
    };
    names.chain(context.calls(may_warn).flat_map(|(at, call)| of_call(context, at, call))).collect()
}

fn of_name(context: &Context, at: &Use) -> Vec<Finding> {
    let trigger = match at.kind {
        UseKind::Import | UseKind::Read => Trigger::Access,
        UseKind::Call(_) | UseKind::Subclass => Trigger::Use,
        _ => return Vec::new(),
    };
    let symbol = &context.timeline[at.symbol];
    let warnings =
        symbol.deprecations.iter().filter(|(_, deprecation)| deprecation.trigger == trigger);
    let report = |(envs, _): &(EnvSet, Deprecation)| {
        context.report(
            &Break::new(Rule::Deprecated, at, envs - &context.patches.of(at)),
            |finding| {
                finding.message = format!("`{}` is deprecated", symbol.path);
                let key = (at.symbol, finding.environments.clone());
                finding.help =
                    context.helps.get(&key, || key.clone(), || context.suggest(key.0, &key.1));
            },
        )
    };
    warnings.flat_map(report).collect()
}

fn of_call<'a>(context: &Context<'a>, at: &Use, call: &'a Call) -> Vec<Finding> {
    let callee = context.timeline[at.symbol].short_path();
    let mut findings = Vec::new();
    let mut report = |envs: &EnvSet, message: String, help: Option<String>| {
        findings.extend(context.report(
            &Break::new(Rule::Deprecated, at, envs.clone()),
            |finding| {
                (finding.message, finding.help) = (message.clone(), help.clone());
            },
        ));
    };
    for bound in context.bindings(at, call, |callable| {
        !callable.deprecated_parameters.is_empty() || !callable.overloads.is_empty()
    }) {
        if bound.signature.deprecated {
            let current = bound.callable.overloads.iter().find(|overload| !overload.deprecated);
            let help = current.map(|current| format!("use `{}`", current.abridged(0, &[])));
            report(&bound.envs, format!("this form of `{callee}` is deprecated"), help);
        }
        for name in &bound.callable.deprecated_parameters {
            if bound.signature.argument(&call.shape, name).is_some() {
                report(
                    &bound.envs,
                    format!("the parameter `{name}` of `{callee}` is deprecated"),
                    None,
                );
            }
        }
    }
    for choice in context.choices(at, call) {
        if matches!(choice.given, Given::Member(_))
            && choice.choices.enum_members == EnumMembers::Deprecated
        {
            let message =
                format!("an enum for `{}` of `{callee}` is deprecated", choice.choices.parameter);
            report(&choice.envs, message, Some(choice.help()));
        }
    }
    findings
}
