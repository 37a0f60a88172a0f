//! The templates of `signatures/witnessed.toml`, which say how a call is written in a later form.

use itertools::Itertools;

use super::convention::Supply;
use super::{Branch, Test};
use crate::api::{SymbolId, Timeline};
use crate::packages::{EnvSet, restricted};
use crate::snapshots::{
    Parameter,
    witnessed::{self, Template},
};

/// A template, for one function.
pub(in crate::compat) struct Rewrite {
    pub(in crate::compat) template: &'static Template,
    pub(in crate::compat) callee: SymbolId,
    /// Where its witness passed.
    pub(in crate::compat) available: EnvSet,
}

/// One of a template's arguments, such as `static_position=[{position:constant}]`.
pub(in crate::compat) struct Item {
    pub(in crate::compat) keyword: Option<&'static str>,
    /// The text before and after the placeholder.
    pub(in crate::compat) around: (&'static str, &'static str),
    /// The old parameter whose argument the placeholder stands for.
    pub(in crate::compat) source: Option<&'static str>,
    pub(in crate::compat) wants_constant: bool,
}

impl Rewrite {
    pub(in crate::compat) fn all(timeline: &Timeline, old: SymbolId) -> impl Iterator<Item = Self> {
        let rows = witnessed::TABLE.witness.iter();
        let templates =
            rows.flat_map(|(name, row)| row.templates.iter().map(move |template| (name, template)));
        templates.filter(move |(_, template)| timeline.is_named(old, &template.old)).map(
            move |(name, template)| {
                let callee = template.new.as_ref().map_or(old, |path| timeline.dotted(path));
                Self {
                    template,
                    callee,
                    available: timeline.witness(name).0 & &timeline[callee].present,
                }
            },
        )
    }

    pub(in crate::compat) fn items(&self) -> impl Iterator<Item = Item> + use<> {
        self.template.arguments.iter().map(|text| {
            let (keyword, value) =
                text.split_once('=').map_or((None, &**text), |(name, value)| (Some(name), value));
            let (before, rest) = value.split_once('{').unwrap_or((value, ""));
            let (placeholder, after) = rest.split_once('}').unwrap_or(("", ""));
            let source = placeholder.split(':').next().filter(|name| !name.is_empty());
            Item {
                keyword,
                around: (before, after),
                source,
                wants_constant: placeholder.ends_with(":constant"),
            }
        })
    }

    /// The old parameters whose arguments the template takes over.
    pub(in crate::compat) fn consumed(&self) -> Vec<&'static str> {
        let dropped = self.template.drops.iter().map(String::as_str);
        self.items().filter_map(|item| item.source).chain(dropped).unique().collect()
    }

    /// The branch of an adapter with these parameters. An adapter sees values, not their source
    /// text, so only a template that passes its arguments on as they are can be one.
    pub(super) fn branch(
        &self,
        timeline: &Timeline,
        parameters: &[Parameter],
        envs: EnvSet,
    ) -> Option<Branch> {
        let consumed = self.consumed();
        let is_named = |name: &&str| parameters.iter().any(|parameter| *parameter.name == **name);
        if !consumed.iter().all(is_named) || !self.template.drops.is_empty() {
            return None;
        }
        let plain = self.items().map(|item| {
            let source = item.source.filter(|_| item.around == ("", "") && !item.wants_constant)?;
            Some((item.keyword.unwrap_or(source).into(), Supply::Argument(source.into())))
        });
        let mut passed: Vec<(Box<str>, Supply)> = plain.collect::<Option<_>>()?;
        let others = parameters.iter().filter(|parameter| !consumed.contains(&&*parameter.name));
        let positional =
            passed.len() + others.clone().filter(|other| other.is_positional()).count();
        passed
            .extend(others.map(|other| (other.name.clone(), Supply::Argument(other.name.clone()))));

        // A function with overloads shows only its `*args` to `inspect`.
        let test = if self.template.new.is_some() {
            Test::Exists
        } else {
            let (_, callable) = restricted(timeline.callables(self.callee), &envs).next()?;
            Test::Takes(vec![callable.signature.as_ref()?.parameters.first()?.name.clone()])
        };
        Some(Branch { envs, test, callee: self.callee, passed, positional })
    }
}
