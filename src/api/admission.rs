//! Which architectures an operation can be compiled for.

use rustc_hash::FxHashMap;

use super::{Object, SymbolId, Timeline};
use crate::packages::{EnvSet, Package, PerEnv, restricted};
use crate::snapshots::{Action, Admission, CallShape, Fact, Key, instructions};

/// A call of the DSL that a function of quack always makes.
pub(crate) struct InnerCall {
    pub(crate) envs: EnvSet,
    pub(crate) symbol: SymbolId,
    pub(crate) shape: CallShape,
}

impl Timeline {
    /// What each release can target at all.
    pub(crate) fn targets(&self) -> PerEnv<Admission> {
        self.admissions_under("<release>:targets", &EnvSet::ALL)
    }

    /// The limits on calling a symbol. Where there is none, it admits every target.
    pub(crate) fn admissions(&self, id: SymbolId) -> PerEnv<Admission> {
        let mut found = Vec::new();
        for (envs, object) in &self[id].objects {
            let (Object::Class(key) | Object::Function { key, .. }) = object else { continue };
            found.extend(self.admissions_under(key, envs));
            // quack was recorded on one DSL release, so its partials are judged by their targets.
            for (envs, fact) in restricted(&self.facts(key), envs) {
                if let Fact::Partial { target, .. } = fact
                    && Package::from_path(key).is_some_and(|package| package != Package::DSL)
                {
                    let limits = self.admissions_under(target, &envs).into_iter();
                    found.extend(limits.filter(|(_, limit)| limit.when.is_none()));
                }
            }
        }
        found
    }

    /// The limits on an instruction in inline assembly.
    pub(crate) fn instruction_admissions(&self, mnemonic: &str) -> PerEnv<Admission> {
        let rows = instructions::TABLE.spelled_as(mnemonic);
        let limits = rows
            .flat_map(|name| self.admissions_under(&format!("<instruction>:{name}"), &EnvSet::ALL));
        limits.map(|(envs, limit)| (envs, Admission { is_backend: true, ..limit })).collect()
    }

    fn admissions_under(&self, key: &str, within: &EnvSet) -> PerEnv<Admission> {
        let facts = self.facts(key);
        let limits = restricted(&facts, within).filter_map(|(envs, fact)| match fact {
            Fact::Admits(limit) => Some((envs, limit.clone())),
            _ => None,
        });
        limits.collect()
    }

    /// What a call of one of quack's functions comes to, whatever its arguments.
    pub(crate) fn inner_calls(&self, id: SymbolId) -> Vec<InnerCall> {
        let callables = self.callables(id).iter();
        let mut work: PerEnv<Key> = callables
            .filter_map(|(envs, callable)| Some((envs.clone(), callable.key.clone()?)))
            .collect();
        let (mut found, mut visited) = (Vec::new(), FxHashMap::<Key, EnvSet>::default());
        while let Some((envs, key)) = work.pop() {
            let seen = visited.entry(key.clone()).or_default();
            let Some(new) = (envs - seen).non_empty() else { continue };
            *seen |= &new;
            for (envs, step) in self.steps(&key) {
                let Some(envs) = (envs & &new).non_empty() else { continue };
                match &step.action {
                    _ if step.maybe || step.caught.is_any() => {}
                    Action::Runs(target) if target.contains(':') => {
                        work.push((envs, target.clone()));
                    }
                    Action::Calls(route, shape) => {
                        found.push(InnerCall {
                            envs,
                            symbol: self.follow(route),
                            shape: shape.clone(),
                        });
                    }
                    _ => {}
                }
            }
        }
        found
    }
}
