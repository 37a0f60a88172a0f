//! An argument has a value that the release rejects.

use itertools::Itertools;

use super::Context;
use super::binding::Bound;
use super::context::Break;
use crate::analysis::{Argument, Call, Use};
use crate::api::{Object, SymbolId};
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, restricted};
use crate::snapshots::{Choices, EnumMembers, Exception, Refusal};

/// A known value that a call gives a parameter which takes certain strings.
pub(super) struct Choice<'a> {
    pub(super) envs: EnvSet,
    pub(super) choices: &'a Choices,
    pub(super) given: Given<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Text(&'a str),
    /// A member of an enum, with the string that stands for it.
    Member(Option<&'a str>),
}

impl<'a> Context<'a> {
    pub(super) fn choices(&self, at: &Use, call: &'a Call) -> Vec<Choice<'a>> {
        let mut found = Vec::new();
        for Bound { envs, callable, signature } in
            self.bindings(at, call, |callable| !callable.choices.is_empty())
        {
            for (choices, (index, given_in, argument)) in
                callable.choices.iter().cartesian_product(&call.arguments)
            {
                if signature.argument(&call.shape, &choices.parameter) != Some(*index) {
                    continue;
                }
                let envs = &envs & given_in;
                match argument {
                    Argument::Text(text) => {
                        found.push(Choice { envs, choices, given: Given::Text(text) });
                    }
                    Argument::Symbol(id) => {
                        found.extend(restricted(&self.timeline[*id].objects, &envs).filter_map(
                            |(envs, object)| {
                                let Object::EnumMember { string, .. } = object else { return None };
                                Some(Choice {
                                    envs,
                                    choices,
                                    given: Given::Member(string.as_deref()),
                                })
                            },
                        ));
                    }
                }
            }
        }
        found
    }
}

impl Choice<'_> {
    /// What to write instead.
    pub(super) fn help(&self) -> String {
        match self.given {
            Given::Member(Some(text)) if self.is_listed(text) => {
                format!("pass the string \"{text}\"")
            }
            _ => format!(
                "it takes {}",
                self.choices.strings.iter().map(|text| format!("\"{text}\"")).join(", ")
            ),
        }
    }

    fn is_listed(&self, text: &str) -> bool {
        self.choices.strings.iter().any(|listed| **listed == *text)
    }

    fn is_refused(&self) -> bool {
        match self.given {
            Given::Text(text) => !self.is_listed(text),
            Given::Member(_) => self.choices.enum_members == EnumMembers::Rejected,
        }
    }
}

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = refused_strings(context);
    let has_refusals =
        |id, _: &Call| context.callables(id).any(|(_, one)| !one.refusals.is_empty());
    for (at, call) in context.calls(has_refusals) {
        findings.extend(refused_members(context, at, call));
    }
    findings
}

fn refused_members(context: &Context, at: &Use, call: &Call) -> Vec<Finding> {
    let timeline = context.timeline;
    let callee = &timeline[at.symbol];
    let refused = timeline.refused_members(at.symbol, &call.shape, &call.symbols());
    let everywhere = EnvSet::union_of(refused.iter().map(|one| &one.envs));
    let is_overridable = callee.parent.as_ref().is_some_and(|(it, _)| timeline.is_declared(*it));
    let unsure = if is_overridable { EnvSet::ALL } else { EnvSet::EMPTY };
    let findings = refused.iter().flat_map(|one| {
        let (member, refusal) = (&timeline[one.member], one.refusal);
        let fault = Break::new(Rule::BadArgument, at, &one.envs - &context.patches.of(at))
            .raising(refusal.exception)
            .unsure(unsure.clone(), "the object may be of a subclass that takes it");
        context.report(&fault, |finding| {
            finding.symbol.clone_from(&member.path);
            finding.message = format!(
                "`{}` does not take `{}` {} `{}`",
                callee.short_path(),
                member.short_path(),
                if refusal.item.is_some() { "in" } else { "for" },
                refusal.parameter
            );
            finding.curable = !(&callee.present & &member.present).is_subset(&everywhere);
            finding.help = Some(advice(context, at, one.member, &finding.environments));
        })
    });
    findings.collect()
}

/// Names a class beside the callee's whose method of that name does not refuse the member.
fn advice(context: &Context, at: &Use, member: SymbolId, envs: &EnvSet) -> String {
    let timeline = context.timeline;
    let (callee, name) = (&timeline[at.symbol], timeline[member].name());
    let module = timeline.dotted(&timeline.module_of(at.symbol).0);
    let takes = |class: &String| {
        let method = timeline.attribute(timeline.attribute(module, class), callee.name());
        let mut callables = timeline.callables(method).iter().filter(|it| it.0.intersects(envs));
        let is_refused = |one: &Refusal| one.members.iter().any(|it| **it == *name);
        envs.is_subset(&timeline[method].present)
            && callables.all(|(_, callable)| !callable.refusals.iter().any(is_refused))
    };
    let accepting = timeline.names_under(&timeline[module].path).into_iter().find(takes);
    accepting.map_or_else(
        || "pass another member there".into(),
        |class| format!("`{class}.{}` does not refuse it there", callee.name()),
    )
}

fn refused_strings(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    let has_choices = |id, call: &Call| {
        !call.arguments.is_empty() && context.callables(id).any(|(_, one)| !one.choices.is_empty())
    };
    for (at, call) in context.calls(has_choices) {
        for choice in context.choices(at, call).iter().filter(|choice| choice.is_refused()) {
            let (callee, parameter) =
                (context.timeline[at.symbol].short_path(), &choice.choices.parameter);
            let unsure = if choice.choices.checked { EnvSet::EMPTY } else { EnvSet::ALL };
            let fault =
                Break::new(Rule::BadArgument, at, choice.envs.clone()).raising(Exception::Value);
            let fault = fault.unsure(unsure, "only the function's annotation rules the value out");
            findings.extend(context.report(&fault, |finding| {
                finding.message = match choice.given {
                    Given::Text(text) => {
                        format!("`{callee}` does not take {text:?} for `{parameter}`")
                    }
                    Given::Member(_) => {
                        format!("`{callee}` takes a string for `{parameter}`, not an enum")
                    }
                };
                // No pin cures a string that every release refuses.
                let refuses = |choices: &Choices| {
                    choices.parameter == *parameter
                        && Choice { envs: EnvSet::ALL, choices, given: choice.given }.is_refused()
                };
                finding.curable = !context
                    .timeline
                    .callables(at.symbol)
                    .iter()
                    .all(|(_, callable)| callable.choices.iter().any(refuses));
                finding.help = Some(choice.help());
            }));
        }
    }
    findings
}
