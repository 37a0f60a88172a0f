//! What calling a symbol means: a function, a partial, a constructor or a callable object.

use super::resolve::Via;
use super::{Object, Symbol, SymbolId, Timeline};
use crate::packages::{EnvSet, PerEnv, add_to, covered, restricted};
use crate::snapshots::{CallShape, Choices, Fact, Key, Mismatch, Refusal, Signature};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Callable {
    /// The function whose body runs.
    pub(crate) key: Option<Key>,
    /// As the caller sees it. `None` is unknown, and accepts every call.
    pub(crate) signature: Option<Signature>,
    /// Where there are any, a call must fit one of them.
    pub(crate) overloads: Vec<Signature>,
    /// Under `cute.jit` or `cute.kernel`, which take options of their own.
    traced: bool,
    /// The parameters that are bound already, such as `self`.
    taken: Vec<Box<str>>,
    pub(crate) deprecated_parameters: Vec<Box<str>>,
    pub(crate) choices: Vec<Choices>,
    pub(crate) refusals: Vec<Refusal>,
    /// The parameters that must be sequences.
    pub(crate) sequences: Vec<Box<str>>,
    pub(super) returns: Option<Object>,
}

/// Keywords that the wrapper of a traced function takes for itself, in one release or another.
const TRACING_OPTIONS: [&str; 9] = [
    "_name_prefix",
    "compile_only",
    "compile_to_precompiled_mlir",
    "export_name",
    "extra_link_libs",
    "gpu_module_attrs",
    "no_cache",
    "no_jit_engine",
    "pipeline",
];

impl Callable {
    /// The signature that takes the call, if one is known; or the nearest one, and why not.
    pub(crate) fn bind(
        &self,
        call: &CallShape,
    ) -> Result<Option<&Signature>, (&Signature, Mismatch)> {
        let candidates =
            if self.overloads.is_empty() { self.signature.as_slice() } else { &self.overloads };
        if let Some(signature) = &self.signature
            && let Some(name) = self.taken.iter().find(|name| call.keywords.contains(name))
        {
            return Err((signature, Mismatch::GivenTwice(name.clone())));
        }
        let mut refusal = None;
        for signature in candidates {
            let outcome = if self.traced {
                let mut call = call.clone();
                call.keywords.retain(|name| {
                    signature.parameter(name).is_some() || !TRACING_OPTIONS.contains(&&**name)
                });
                signature.bind(&call)
            } else {
                signature.bind(call)
            };
            match outcome {
                Ok(()) => return Ok(Some(signature)),
                Err(mismatch) if refusal.is_none() || !signature.deprecated => {
                    refusal = Some((signature, mismatch));
                }
                Err(_) => {}
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    fn map_signatures(mut self, change: impl Fn(&Signature) -> Signature) -> Self {
        self.signature = self.signature.as_ref().map(&change);
        self.overloads = self.overloads.iter().map(change).collect();
        // A call that fits both a current and a deprecated overload is not deprecated.
        self.overloads.sort_by_key(|overload| overload.deprecated);
        self
    }
}

impl Timeline {
    pub(crate) fn callables(&self, id: SymbolId) -> &PerEnv<Callable> {
        let symbol = &self[id];
        symbol.callables.get_or_init(|| {
            let mut found = Vec::new();
            for (envs, object) in &symbol.objects {
                for (envs, callable) in self.callable(object, envs) {
                    add_to(&mut found, envs, callable);
                }
            }
            found
        })
    }

    /// Where a call of this shape certainly raises `TypeError`.
    pub(crate) fn rejecting(&self, id: SymbolId, call: &CallShape) -> EnvSet {
        let refusing = |id| {
            let refusals =
                self.callables(id).iter().filter(|(_, callable)| callable.bind(call).is_err());
            EnvSet::union_of(refusals.map(|(envs, _)| envs))
        };
        let symbol = &self[id];
        let mut rejected = refusing(id);
        if rejected.is_empty() {
            return rejected;
        }
        if symbol.parent.as_ref().is_some_and(|(owner, _)| self.is_declared(*owner)) {
            // A call that never fitted the declared class is meant for another.
            if symbol.present.is_subset(&rejected) {
                return EnvSet::EMPTY;
            }
            for other in self.overrides(id) {
                rejected -= &(&self[other].present - &refusing(other));
            }
        }
        rejected - &self.patched(if symbol.is_member { symbol.name() } else { &symbol.path })
    }

    fn callable(&self, object: &Object, envs: &EnvSet) -> PerEnv<Callable> {
        match object {
            Object::Function { key, bound } => self.function(key, *bound, envs, true),
            Object::Class(class) => self.constructor(class, envs),
            Object::Instance { class, exact: true } => self.special_method(class, "__call__", envs),
            Object::Other(Some(key)) => {
                vec![(envs.clone(), Callable { key: Some(key.clone()), ..Callable::default() })]
            }
            _ => Vec::new(),
        }
    }

    fn function(
        &self,
        key: &Key,
        bound: usize,
        envs: &EnvSet,
        follow_partial: bool,
    ) -> PerEnv<Callable> {
        let facts = self.facts(key);
        let mut found = Vec::new();
        for (envs, fact) in restricted(&facts, envs) {
            match fact {
                Fact::Function { traced, signature, .. } => {
                    let returns =
                        signature.as_ref().and_then(|signature| signature.returns.clone());
                    let callable = Callable {
                        key: Some(key.clone()),
                        signature: signature.clone(),
                        traced: *traced,
                        returns: returns.map(|class| Object::Instance { class, exact: false }),
                        ..Callable::default()
                    };
                    found.push((envs, callable));
                }
                Fact::Partial { target, positional, keywords } if follow_partial => {
                    for (envs, callable) in self.function(target, *positional, &envs, false) {
                        found.push((
                            envs,
                            callable.map_signatures(|s| s.clone().with_defaults(keywords)),
                        ));
                    }
                }
                _ => {}
            }
        }
        for (holds, fact) in facts.iter() {
            refine(&mut found, holds, fact);
        }
        let unbind = |(envs, mut callable): (EnvSet, Callable)| {
            callable.taken.extend(callable.signature.iter().flat_map(|s| s.taken_by(bound)));
            (envs, callable.map_signatures(|s| s.after(bound)))
        };
        found.into_iter().map(unbind).collect()
    }

    /// A method that Python looks up on the class and calls with one leading argument.
    fn special_method(&self, class: &Key, name: &str, envs: &EnvSet) -> PerEnv<Callable> {
        let mut method = Symbol::default();
        for (envs, lineage) in restricted(&self.lineage(class), envs) {
            self.inherited(&mut method, lineage, name, &envs, Via::Class);
        }
        let functions = method.objects.iter().flat_map(|(envs, object)| match object {
            Object::Function { key, .. } => self.function(key, 1, envs, true),
            _ => vec![(envs.clone(), Callable::default())],
        });
        functions.collect()
    }

    fn constructor(&self, class: &Key, envs: &EnvSet) -> PerEnv<Callable> {
        let mut found = Vec::new();
        for (mut envs, lineage) in restricted(&self.lineage(class), envs) {
            let instance = |exact| Some(Object::Instance { class: class.clone(), exact });
            // A metaclass with its own `__call__` decides what happens, as for `Enum`.
            for (custom, call) in lineage
                .metaclass
                .iter()
                .flat_map(|meta| self.special_method(meta, "__call__", &envs))
                .collect::<Vec<_>>()
            {
                if call.key.as_deref() != Some("<hidden>:builtins/type.__call__") {
                    envs -= &custom;
                }
            }
            // `__new__` may return an object of any class, and `__init__` then does not run.
            let mut allocated = EnvSet::EMPTY;
            for (part, new) in self.special_method(class, "__new__", &envs) {
                allocated |= &part;
                if new.signature.as_ref().is_some_and(|signature| !signature.takes_anything()) {
                    envs -= &part;
                    found.push((part, Callable { returns: instance(false), ..new }));
                }
            }
            let initializers = self.special_method(class, "__init__", &envs);
            let bare = &envs - &covered(&initializers) - &allocated;
            for (part, init) in initializers {
                found.push((
                    &part & &allocated,
                    Callable { returns: instance(false), ..init.clone() },
                ));
                found.push((part - &allocated, Callable { returns: instance(true), ..init }));
            }
            if !lineage.incomplete {
                let signature = Some(Signature::default());
                found.push((
                    bare,
                    Callable { signature, returns: instance(true), ..Callable::default() },
                ));
            }
        }
        found
    }
}

/// Adds a detail to the callables, splitting those for which it holds only in part.
fn refine(callables: &mut PerEnv<Callable>, holds: &EnvSet, fact: &Fact) {
    if !matches!(
        fact,
        Fact::Overload(_)
            | Fact::DeprecatedParameter(_)
            | Fact::Choices(_)
            | Fact::Refuses(_)
            | Fact::Sequences(_)
    ) {
        return;
    }
    for (envs, callable) in std::mem::take(callables) {
        let mut refined = callable.clone();
        match fact {
            Fact::Overload(signature) => refined.overloads.push(signature.clone()),
            Fact::DeprecatedParameter(name) => refined.deprecated_parameters.push(name.clone()),
            Fact::Choices(choices) => refined.choices.push(choices.clone()),
            Fact::Refuses(refusal) => refined.refusals.push(refusal.clone()),
            Fact::Sequences(parameters) => refined.sequences.clone_from(parameters),
            _ => {}
        }
        add_to(callables, &envs - holds, callable);
        add_to(callables, envs & holds, refined);
    }
}
