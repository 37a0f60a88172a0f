//! What an adapter is for. That and the range decide its code, so it can be made again.

use itertools::Itertools;

use super::convention::{Callee, Convention};
use super::names;
use crate::check::Checked;
use crate::signatures::{Parameter, Signature, SymbolId};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Adapter {
    pub(super) name: String,
    /// The dotted name that it stands for.
    pub(super) path: String,
    /// The parameters that it names, if it is a function and not only another name.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// Traced code calls it in place of an MLIR operation, whose operands the DSL would convert.
    pub(super) lowers: bool,
}

/// What an adapter must do within the range.
pub(super) enum Resolved<'a> {
    Chain(Vec<SymbolId>),
    Call(Vec<Convention<'a>>),
}

/// Whether a default, as a snapshot spells it, is Python that needs no import.
pub(super) fn is_literal(default: &str) -> bool {
    ["None", "True", "False"].contains(&default)
        || default.starts_with('\'')
        || default.starts_with(|first: char| first.is_ascii_digit())
            && default.parse::<f64>().is_ok()
}

impl Adapter {
    pub(super) fn for_name(path: &str) -> Self {
        Self { name: String::new(), path: path.into(), parameters: None, lowers: false }
    }

    pub(super) fn for_call(path: &str, parameters: Vec<Parameter>, lowers: bool) -> Self {
        Self { parameters: Some(parameters), lowers, ..Self::for_name(path) }
    }

    pub(super) fn resolve<'a>(&self, checked: &'a Checked) -> Result<Resolved<'a>, String> {
        let (timeline, envs) = (&checked.timeline, checked.repairable());
        let symbol = timeline.dotted(&self.path);
        let Some(parameters) = &self.parameters else {
            return names::chain(checked, symbol).map(Resolved::Chain);
        };
        if !envs.is_subset(&timeline[symbol].present) {
            return Err(
                "some releases lack it altogether, so an adapter could not be imported".into()
            );
        }
        let fits = |signature: &Signature| {
            let mut leading = parameters.iter().take_while(|one| one.is_positional()).enumerate();
            leading.all(|(at, one)| {
                signature.parameters.get(at).is_some_and(|own| own.name == one.name)
            }) && parameters.iter().all(|one| signature.parameter(&one.name).is_some())
                && signature.parameters.iter().all(|own| {
                    own.default.is_some()
                        || !own.is_positional()
                        || parameters.iter().any(|one| one.name == own.name)
                })
        };
        let callee = Callee::find(timeline, symbol, &checked.envs, fits)
            .ok_or("no release has these parameters")?;
        let conventions =
            callee.conventions(&parameters.iter().map(|one| &*one.name).collect_vec(), &envs)?;

        // At import, the first convention whose parameters are all there is taken.
        let suits = |convention: &Convention, signature: &Signature| {
            convention.passed.iter().all(|(name, _)| signature.parameter(name).is_some())
        };
        let is_clear = |(at, own): (usize, &Convention)| {
            own.signatures.iter().all(|signature| {
                conventions.iter().position(|one| suits(one, signature)) == Some(at)
            })
        };
        if conventions.len() > 1 && !conventions.iter().enumerate().all(is_clear) {
            return Err(
                "the releases' signatures cannot be told apart by their parameters' names".into()
            );
        }
        Ok(Resolved::Call(conventions))
    }
}
