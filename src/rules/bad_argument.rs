//! An argument has a value that the release rejects.

use itertools::Itertools;

use super::Context;
use super::binding::Bound;
use super::context::Break;
use crate::analysis::{Argument, Call, Use};
use crate::api::Object;
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, restricted};
use crate::snapshots::{Choices, EnumMembers, Exception};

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
