//! How the arguments that were written for one signature are passed to another.

use itertools::Itertools;

use crate::api::{Callable, SymbolId, Timeline};
use crate::packages::{EnvSet, PerEnv, restricted};
use crate::snapshots::{CallShape, Kind, Parameter, Signature, defaults, witnessed};

/// What MLIR's generated bindings call the type of an operation's only result.
const RESULT_TYPES: [&str; 3] = ["res", "result", "results_"];

/// What a release gets for one of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::compat) enum Supply {
    /// The argument for this parameter of the written signature.
    Argument(Box<str>),
    /// The type of that argument, or a scalar type of the DSL, as the result type.
    TypeOf(Box<str>),
    Scalar(Box<str>),
}

/// One way to make the call, and the signatures for which it is right.
pub(in crate::compat) struct Convention<'a> {
    pub(in crate::compat) envs: EnvSet,
    /// The release's parameters, each with what it gets.
    pub(in crate::compat) passed: Vec<(Box<str>, Supply)>,
    pub(in crate::compat) signatures: Vec<&'a Signature>,
    /// How many of the arguments can go by position, and how many must, since their names differ.
    pub(in crate::compat) positional: usize,
    pub(in crate::compat) unnamed: usize,
}

/// A function, and the signature that the project's code was written for.
pub(in crate::compat) struct Callee<'a> {
    pub(in crate::compat) timeline: &'a Timeline,
    pub(in crate::compat) symbol: SymbolId,
    pub(in crate::compat) written: &'a Signature,
}

impl<'a> Convention<'a> {
    fn new(envs: EnvSet, passed: Vec<(Box<str>, Supply)>, signature: &'a Signature) -> Self {
        let is_placed = |((name, _), parameter): &(&(Box<str>, Supply), &Parameter)| {
            parameter.is_positional() && parameter.name == *name
        };
        let positional = passed.iter().zip(&signature.parameters).take_while(is_placed).count();
        Self { envs, passed, signatures: vec![signature], positional, unnamed: 0 }
    }

    /// Takes in another, if one call serves both.
    fn absorb(&mut self, other: &Self) -> bool {
        let pairs = || self.passed.iter().zip(&other.passed);
        let unnamed =
            pairs().rposition(|(a, b)| a.0 != b.0).map_or(0, |last| last + 1).max(self.unnamed);
        let positional = self.positional.min(other.positional);
        let is_same = self.passed.len() == other.passed.len()
            && pairs().all(|(a, b)| a.1 == b.1)
            && unnamed <= positional;
        if is_same {
            self.envs |= &other.envs;
            self.signatures.extend(&other.signatures);
            (self.positional, self.unnamed) = (positional, unnamed);
        }
        is_same
    }

    pub(in crate::compat) fn target_of(&self, written: &str) -> Option<&str> {
        let is_it =
            |supply: &Supply| matches!(supply, Supply::Argument(name) if **name == *written);
        self.passed.iter().find(|(_, supply)| is_it(supply)).map(|(target, _)| &**target)
    }
}

/// Each way in which a function can be called: its signature, or else its overloads.
fn forms(callables: &PerEnv<Callable>) -> impl Iterator<Item = (&EnvSet, &Signature)> {
    callables.iter().flat_map(|(envs, callable)| {
        let has_overloads = !callable.overloads.is_empty();
        let forms = if has_overloads { &callable.overloads } else { callable.signature.as_slice() };
        forms.iter().map(move |signature| (envs, signature))
    })
}

impl<'a> Callee<'a> {
    /// Of the signatures that fit, the newest in the range, or else the newest of all.
    pub(in crate::compat) fn find(
        timeline: &'a Timeline,
        symbol: SymbolId,
        range: &EnvSet,
        fits: impl Fn(&Signature) -> bool,
    ) -> Option<Self> {
        let newest = |envs: &EnvSet| timeline.universe().indexes(envs).next_back();
        let fitting = forms(timeline.callables(symbol)).filter(|(_, signature)| fits(signature));
        let (_, written) =
            fitting.max_by_key(|(envs, _)| (newest(&(*envs & range)), newest(envs)))?;
        Some(Self { timeline, symbol, written })
    }

    /// The parameters that a call gives arguments for, in the order of the arguments.
    pub(in crate::compat) fn given(&self, shape: &'a CallShape) -> Option<Vec<&'a str>> {
        let positional =
            self.written.parameters.iter().take_while(|parameter| parameter.is_positional());
        let positional = positional.take(shape.positional).map(|parameter| &*parameter.name);
        let given = positional.chain(shape.keywords.iter().map(|name| &**name)).collect_vec();
        (given.len() == shape.positional + shape.keywords.len()).then_some(given)
    }

    /// The ways to pass the parameters named in `given`, which together cover `envs`.
    pub(in crate::compat) fn conventions(
        &self,
        given: &[&str],
        envs: &EnvSet,
    ) -> Result<Vec<Convention<'a>>, String> {
        let mut found: Vec<Convention> = Vec::new();
        for (envs, callable) in restricted(self.timeline.callables(self.symbol), envs) {
            let signature = callable.signature.as_ref().filter(|_| callable.overloads.is_empty());
            let signature = signature
                .ok_or("in some releases it has overloads, or no signature to choose by")?;
            let passed = self.translate(given, signature, callable, &envs)?;
            let new = Convention::new(envs, passed, signature);
            if !found.iter_mut().any(|known| known.absorb(&new)) {
                found.push(new);
            }
        }
        for convention in &found {
            let by_keyword = convention.passed[convention.positional..]
                .iter()
                .cartesian_product(&convention.signatures);
            if let Some(((name, _), _)) = by_keyword.into_iter().find(|((name, _), one)| {
                one.parameter(name).is_some_and(|one| one.kind == Kind::PositionalOnly)
            }) {
                return Err(format!("`{name}` must go by position, and its position changes"));
            }
        }
        // The one that needs most comes first, since a signature that suits it may suit others.
        Ok(found
            .into_iter()
            .sorted_by_key(|convention| {
                (
                    usize::MAX - convention.passed.len(),
                    convention.passed.iter().map(|(name, _)| name.clone()).collect_vec(),
                )
            })
            .collect())
    }

    fn translate(
        &self,
        given: &[&str],
        target: &Signature,
        callable: &Callable,
        envs: &EnvSet,
    ) -> Result<Vec<(Box<str>, Supply)>, String> {
        let is_operation = callable.key.as_ref().is_some_and(|key| key.contains("_ops_gen:"));
        let mut passed = Vec::new();
        for name in given {
            match self.counterpart(name, target, is_operation) {
                Some(counterpart) => {
                    passed.push((counterpart.into(), Supply::Argument((*name).into())));
                }
                // A location only labels the code.
                None if *name == "loc"
                    || is_operation && self.result_type(self.written, target) == Some(name) => {}
                None => {
                    return Err(format!(
                        "some releases have no `{name}`, and leaving it out could change the result"
                    ));
                }
            }
        }
        if let Some(name) = defaults::changed(self.written, target, |name| !given.contains(&name)) {
            return Err(format!("the default of `{name}` differs between the releases"));
        }
        for needed in target
            .parameters
            .iter()
            .filter(|parameter| parameter.default.is_none() && !parameter.is_variadic())
        {
            let is_required_anyway =
                self.written.parameter(&needed.name).is_some_and(|own| own.default.is_none());
            if !is_required_anyway
                && passed.iter().all(|(name, _): &(Box<str>, _)| *name != needed.name)
            {
                let is_result =
                    is_operation && self.result_type(target, self.written) == Some(&needed.name);
                let supply = self.witnessed_result(envs).filter(|_| is_result);
                let supply = supply.ok_or_else(|| {
                    format!(
                        "some releases need `{}`, and no value for it is known to be right",
                        needed.name
                    )
                })?;
                passed.insert(0, (needed.name.clone(), supply));
            }
        }
        Ok(passed)
    }

    /// The parameter of the same name, or the one that arrived as this one left.
    fn counterpart<'t>(
        &self,
        name: &'t str,
        target: &'t Signature,
        is_operation: bool,
    ) -> Option<&'t str> {
        let own = self.written.parameter(name);
        if target.parameter(name).is_some()
            || own.is_none()
                && target.parameters.iter().any(|parameter| parameter.kind == Kind::VarKeyword)
        {
            return Some(name);
        }
        let old = own?;
        let new = if old.default.is_some() {
            self.renamed_option(old, target)
                .or_else(|| self.optional_operand(old, target).filter(|_| is_operation))
        } else {
            self.renamed_operand(old, target, is_operation)
        }?;
        let words = |text: &str| {
            let words = text.split(|letter: char| !letter.is_alphanumeric());
            words.filter(|word| !["", "None"].contains(word)).map(String::from).collect_vec()
        };
        let types = old.annotation.as_deref().map(words).zip(new.annotation.as_deref().map(words));
        let is_same_type = types.is_none_or(|(old, new)| old.iter().any(|word| new.contains(word)));
        (old.kind == new.kind && old.default == new.default && is_same_type).then_some(&new.name)
    }

    /// An option under another name may well be another option. So the one name must be the other
    /// respelled, or with words added, as `cta_group` is `group`, and no second option may fit.
    fn renamed_option<'t>(&self, old: &Parameter, target: &'t Signature) -> Option<&'t Parameter> {
        let plain = |name: &str| name.replace('_', "").to_lowercase();
        let includes =
            |long: &str, short: &str| short.split('_').all(|word| long.split('_').contains(&word));
        let is_akin = |a: &Parameter, b: &Parameter| {
            plain(&a.name) == plain(&b.name)
                || includes(&a.name, &b.name)
                || includes(&b.name, &a.name)
        };
        let arrived =
            target.parameters.iter().filter(|new| self.written.parameter(&new.name).is_none());
        let new = arrived.filter(|new| is_akin(old, new)).exactly_one().ok()?;
        let left = self
            .written
            .parameters
            .iter()
            .filter(|parameter| target.parameter(&parameter.name).is_none());
        (left.filter(|other| is_akin(other, new)).count() == 1).then_some(new)
    }

    /// An operation's optional operand may get any new name. It is known by its neighbours, between
    /// which nothing else left or arrived. An attribute could be any new attribute, and is not.
    fn optional_operand<'t>(
        &self,
        old: &Parameter,
        target: &'t Signature,
    ) -> Option<&'t Parameter> {
        let own = self.written.parameters.iter().tuple_windows();
        let (before, _, after) = own.into_iter().find(|(_, middle, _)| middle.name == old.name)?;
        let mut theirs = target.parameters.iter().tuple_windows();
        let (_, new, _) = theirs.find(|(a, _, b): &(&Parameter, _, &Parameter)| {
            a.name == before.name && b.name == after.name
        })?;
        let mut types = [old, new]
            .into_iter()
            .filter_map(|parameter| parameter.annotation.as_deref())
            .peekable();
        let is_operand = types.peek().is_some() && types.all(|text| text.starts_with("Value"));
        (is_operand && self.written.parameter(&new.name).is_none()).then_some(new)
    }

    /// A required parameter keeps its place, in a signature that changed in no other way there.
    fn renamed_operand<'t>(
        &self,
        old: &Parameter,
        target: &'t Signature,
        is_operation: bool,
    ) -> Option<&'t Parameter> {
        let first = |signature, other| {
            usize::from(is_operation && self.result_type(signature, other).is_some())
        };
        let before = &self.written.parameters[first(self.written, target)..];
        let after = &target.parameters[first(target, self.written)..];
        let at = before.iter().position(|parameter| parameter.name == old.name)?;
        let is_renamed = |(a, b): (&Parameter, &Parameter)| {
            a.name == b.name
                || target.parameter(&a.name).is_none() && self.written.parameter(&b.name).is_none()
        };
        let positional = |parameters: &[Parameter]| {
            parameters.iter().filter(|parameter| parameter.is_positional()).count()
        };
        let is_aligned = before.iter().zip(after).take(at + 2).all(is_renamed)
            && positional(before) == positional(after);
        after.get(at).filter(|_| is_aligned)
    }

    /// The first parameter of an operation, if it is a result type that `other` does without.
    fn result_type<'s>(&self, signature: &'s Signature, other: &Signature) -> Option<&'s str> {
        let first = signature
            .parameters
            .first()
            .filter(|first| first.is_positional() && other.parameter(&first.name).is_none())?;
        let is_type = first.annotation.as_deref() == Some("Type")
            || RESULT_TYPES.contains(&&*first.name)
            || self.witnessed_result(&EnvSet::EMPTY).is_some();
        let operands = |signature: &Signature| {
            signature.parameters.iter().filter(|parameter| parameter.is_positional()).count()
        };
        (is_type && operands(signature) == operands(other) + 1).then_some(&first.name)
    }

    fn witnessed_result(&self, envs: &EnvSet) -> Option<Supply> {
        let operation = self.timeline[self.symbol].short_path();
        let (name, source) = witnessed::TABLE
            .witness
            .iter()
            .find_map(|(name, row)| Some((name, row.results.get(operation)?)))?;
        let supply =
            if source.starts_with(char::is_uppercase) { Supply::Scalar } else { Supply::TypeOf };
        envs.is_subset(&self.timeline.witness(name).0).then(|| supply(source.as_str().into()))
    }
}
