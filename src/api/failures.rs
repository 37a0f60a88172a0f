//! Judges a package's stored uses of the others: where one of its modules or functions fails, and
//! why. A failure of flash-attn-4 may lie in the quack that it calls, and that one in the DSL.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Link, Object, SymbolId, Timeline};
use crate::packages::{EnvSet, Package};
use crate::snapshots::{
    Action, CallShape, Catches, Condition, Exception, Fact, Key, Step, body_key,
};

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) envs: EnvSet,
    pub(crate) exception: Exception,
    /// The name that is missing, or that refuses the call.
    pub(crate) symbol: SymbolId,
    pub(crate) call: Option<CallShape>,
    /// From the module or function that was asked about to the one that fails.
    pub(crate) chain: Vec<Key>,
    /// It depends on arguments or state that the analysis cannot see.
    pub(crate) maybe: bool,
}

/// A module or function of a package: its own failures, and the others that it runs.
#[derive(Default)]
pub(super) struct Body {
    failures: Vec<Failure>,
    runs: Vec<(Key, Path)>,
}

/// How a body is reached.
#[derive(Clone)]
struct Path {
    envs: EnvSet,
    caught: Catches,
    maybe: bool,
}

impl Timeline {
    /// Every way in which running a module or function of a package fails, the nearest first.
    pub(crate) fn failures(&self, start: &Key) -> Arc<Vec<Failure>> {
        self.failures.get(start, || start.clone(), || Arc::new(self.search(start)))
    }

    pub(crate) fn import_failures(&self, module: SymbolId) -> Vec<Failure> {
        self.failures_within(self.module_bodies(module))
    }

    pub(crate) fn call_failures(&self, function: SymbolId) -> Vec<Failure> {
        self.failures_within(self.function_bodies(function))
    }

    /// The keys of the steps that importing the symbol takes, in each environment.
    fn module_bodies(&self, module: SymbolId) -> impl Iterator<Item = (&EnvSet, &Key)> {
        self[module].objects.iter().filter_map(|(envs, object)| match object {
            Object::Module { key, .. } if has_steps(key) => Some((envs, key)),
            _ => None,
        })
    }

    /// The same for calling it.
    fn function_bodies(&self, function: SymbolId) -> impl Iterator<Item = (&EnvSet, &Key)> {
        self.callables(function).iter().filter_map(|(envs, callable)| {
            Some((envs, callable.key.as_ref().filter(|key| has_steps(key))?))
        })
    }

    /// What keeps a use of a symbol from working in some of `envs`: itself, or names that its
    /// package needs.
    pub(crate) fn breaking_symbols(
        &self,
        id: SymbolId,
        call: Option<&CallShape>,
        envs: &EnvSet,
    ) -> Vec<SymbolId> {
        let is_broken = self[id].absent.intersects(envs)
            || call.is_some_and(|shape| self.rejecting(id, shape).intersects(envs));
        let within = if call.is_some() { self.call_failures(id) } else { self.import_failures(id) };
        let within = within.iter().filter(|failure| failure.envs.intersects(envs));
        within.map(|failure| failure.symbol).chain(is_broken.then_some(id)).collect()
    }

    fn failures_within<'k>(
        &self,
        bodies: impl Iterator<Item = (&'k EnvSet, &'k Key)>,
    ) -> Vec<Failure> {
        let mut found = Vec::new();
        for (envs, key) in bodies {
            let failures = self.failures(key);
            let here = failures.iter().filter(|failure| failure.envs.intersects(envs));
            found.extend(
                here.map(|failure| Failure { envs: &failure.envs & envs, ..failure.clone() }),
            );
        }
        found
    }

    fn search(&self, start: &Key) -> Vec<Failure> {
        let mut found = Vec::new();
        let mut visited: FxHashMap<(Key, Catches, bool), EnvSet> = FxHashMap::default();
        let everywhere = Path { envs: EnvSet::ALL, caught: Catches::NOTHING, maybe: false };
        let mut queue = VecDeque::from([(vec![start.clone()], everywhere)]);
        while let Some((chain, path)) = queue.pop_front() {
            let key = &chain[chain.len() - 1];
            let seen = visited.entry((key.clone(), path.caught, path.maybe)).or_default();
            let Some(envs) = (&path.envs - seen).non_empty() else { continue };
            *seen |= &envs;

            let body = self.bodies.get(key, || key.clone(), || Arc::new(self.read_body(key)));
            for failure in &body.failures {
                if failure.envs.intersects(&envs) && !path.caught.contains(failure.exception) {
                    let (envs, maybe) = (&failure.envs & &envs, failure.maybe || path.maybe);
                    found.push(Failure { envs, maybe, chain: chain.clone(), ..failure.clone() });
                }
            }
            for (target, step) in body.runs.iter().filter(|(_, step)| step.envs.intersects(&envs)) {
                let (caught, maybe) = (path.caught | step.caught, path.maybe || step.maybe);
                let longer = chain.iter().chain([target]).cloned().collect();
                queue.push_back((longer, Path { envs: &step.envs & &envs, caught, maybe }));
            }
        }
        found
    }

    fn read_body(&self, key: &Key) -> Body {
        let mut body = Body::default();
        for (envs, step) in self.steps(key) {
            let path = Path { envs, caught: step.caught, maybe: step.maybe };
            match &step.action {
                Action::Runs(target) => body.runs.push((target.clone(), path)),
                Action::Imports(route) | Action::Reads(route) | Action::Calls(route, _) => {
                    let id = self.follow(route);
                    body.failures.extend(self.judge(&step, id, &path));
                    body.runs.extend(self.entered(&step.action, id).map(|(envs, key)| {
                        (key.clone(), Path { envs: envs & &path.envs, ..path.clone() })
                    }));
                }
            }
        }
        body
    }

    /// The bodies of another package that a step runs.
    fn entered(&self, action: &Action, id: SymbolId) -> impl Iterator<Item = (&EnvSet, &Key)> {
        let imported = self.ancestry(id).filter(|_| matches!(action, Action::Imports(_)));
        let called = matches!(action, Action::Calls(..)).then(|| self.function_bodies(id));
        imported.flat_map(|module| self.module_bodies(module)).chain(called.into_iter().flatten())
    }

    /// What a module or function of a package does, each with the environments in which it gets there.
    pub(super) fn steps(&self, key: &str) -> impl Iterator<Item = (EnvSet, Step)> {
        let package = Package::from_path(key).unwrap_or(Package::DSL);
        self.facts_of(package, &body_key(key)).into_iter().filter_map(|(envs, fact)| {
            let Fact::Step(step) = fact else { return None };
            let holding = step.conditions.iter().map(|condition| self.holds(condition));
            Some((holding.fold(envs, |envs, holds| envs & &holds), step))
        })
    }

    pub(crate) fn holds(&self, condition: &Condition) -> EnvSet {
        match condition {
            Condition::Has(route) => !&self.lacking(self.follow(route)),
            Condition::Lacks(route) => self.lacking(self.follow(route)),
            Condition::On(spans) => self.universe().in_dsl_spans(spans),
        }
    }

    /// Where the symbol, or something on the way to it, is missing.
    pub(crate) fn lacking(&self, id: SymbolId) -> EnvSet {
        EnvSet::union_of(self.ancestry(id).map(|id| &self[id].absent))
    }

    fn judge(&self, step: &Step, id: SymbolId, path: &Path) -> Vec<Failure> {
        let mut causes = Vec::new();
        for link in self.ancestry(id) {
            let symbol = &self[link];
            let is_imported = matches!(step.action, Action::Imports(_))
                || matches!(symbol.parent, Some((_, Link::Submodule(_))));
            let failures = if is_imported {
                symbol.import_failures()
            } else {
                vec![(symbol.absent.clone(), Exception::Attribute)]
            };
            causes.extend(
                failures.into_iter().map(|(envs, exception)| (envs, exception, link, None)),
            );
        }
        if let Action::Calls(_, shape) = &step.action {
            causes.push((self.rejecting(id, shape), Exception::Type, id, Some(shape)));
        }
        let uncaught =
            causes.into_iter().filter(|(_, exception, ..)| !path.caught.contains(*exception));
        let failure = |(envs, exception, symbol, call): (EnvSet, _, _, Option<&CallShape>)| {
            let (envs, call) = ((envs & &path.envs).non_empty()?, call.cloned());
            Some(Failure { envs, exception, symbol, call, chain: Vec::new(), maybe: path.maybe })
        };
        uncaught.filter_map(failure).collect()
    }
}

/// The DSL's own code is stored only for its options, which have no dotted name.
fn has_steps(key: &str) -> bool {
    Package::from_path(key).is_some_and(|package| package != Package::DSL)
}
