//! Gathers the arguments of a call, and describes them for the rules.

use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::TextRange;
use smallvec::SmallVec;

use super::Interpreter;
use crate::analysis::value::{Arguments, Atom, Value};
use crate::analysis::{Argument, Call};
use crate::api::SymbolId;
use crate::packages::EnvSet;
use crate::project::ModuleId;
use crate::snapshots::CallShape;

/// How many different argument lists `*` and `**` may give one call.
const SPREAD_LIMIT: usize = 16;

/// The arguments of a call in each environment. Nearly all calls have one list.
type Lists = SmallVec<[(EnvSet, Arguments); 1]>;

impl<'a> Interpreter<'a> {
    /// The arguments in each environment. They differ where a guard built what is spread.
    pub(super) fn arguments(&mut self, syntax: &'a ast::Arguments) -> Lists {
        let (positional, keywords) =
            (Vec::with_capacity(syntax.args.len()), Vec::with_capacity(syntax.keywords.len()));
        let empty = Arguments { positional, keywords, ..Arguments::default() };
        let mut lists = Lists::from_buf([(EnvSet::ALL, empty)]);
        for argument in &syntax.args {
            if let Expr::Starred(star) = argument {
                let value = self.expression(&star.value);
                spread(&mut lists, &value, |list, atom| match atom {
                    Atom::Tuple(items) => {
                        list.positional.extend(items.iter().map(|item| item.clone().into()));
                    }
                    Atom::List(items) if value.depends_on_packages => {
                        list.positional.extend(items.iter().map(|item| item.clone().into()));
                    }
                    _ => list.star = list.star.or(Some(list.positional.len())),
                });
            } else {
                let value = self.escaping(argument);
                for (_, list) in &mut lists {
                    list.positional.push(value.clone());
                }
            }
        }
        for keyword in &syntax.keywords {
            if let Some(name) = &keyword.arg {
                let value = self.escaping(&keyword.value);
                for (_, list) in &mut lists {
                    list.keywords.push((name.id.clone(), value.clone()));
                }
                continue;
            }
            spread(&mut lists, &self.expression(&keyword.value), |list, atom| match atom {
                Atom::Dict(dict) => {
                    list.keywords.extend(
                        dict.entries.iter().map(|(key, value)| (key.clone(), value.clone().into())),
                    );
                    list.double_star |= dict.open;
                }
                _ => list.double_star = true,
            });
        }
        lists
    }
}

fn spread(lists: &mut Lists, value: &Value, add: impl Fn(&mut Arguments, &Atom)) {
    let value = if lists.len() * value.parts().count() > SPREAD_LIMIT {
        const { &Value::UNKNOWN }
    } else {
        value
    };
    for (envs, list) in std::mem::take(lists) {
        for (envs, atom) in value.within(&envs) {
            let mut longer = list.clone();
            add(&mut longer, &atom);
            lists.push((envs, longer));
        }
    }
}

pub(super) fn describe(
    arguments: &Arguments,
    partial: Option<(ModuleId, TextRange)>,
    is_traced: bool,
) -> Call {
    let shape = CallShape {
        positional: arguments.positional.len(),
        keywords: arguments.keywords.iter().map(|(name, _)| name.as_str().into()).collect(),
        star: arguments.star.is_some(),
        double_star: arguments.double_star,
    };
    let is_placed = |index: &usize| {
        *index >= shape.positional || arguments.star.is_none_or(|star| *index < star)
    };
    let mut known = Vec::new();
    for (index, value) in arguments.values().enumerate().filter(|(index, _)| is_placed(index)) {
        known.extend(value.parts().filter_map(|(envs, atom)| match atom {
            Atom::Str(text) => Some((index, envs.clone(), Argument::Text(text.clone()))),
            Atom::Api(symbol) => Some((index, envs.clone(), Argument::Symbol(*symbol))),
            _ => None,
        }));
    }
    Call { shape, arguments: known, items: Vec::new(), is_traced, partial }
}

/// The symbols within the arguments that are tuples, as [`Call::items`] has them.
pub(super) fn items(arguments: &Arguments) -> Vec<(usize, usize, EnvSet, SymbolId)> {
    let mut found = Vec::new();
    for (index, value) in arguments.values().enumerate().filter(|_| arguments.star.is_none()) {
        for (envs, atom) in value.parts() {
            let Atom::Tuple(items) = atom else { continue };
            found.extend(items.iter().enumerate().filter_map(|(item, atom)| match atom {
                Atom::Api(symbol) => Some((index, item, envs.clone(), *symbol)),
                _ => None,
            }));
        }
    }
    found
}
