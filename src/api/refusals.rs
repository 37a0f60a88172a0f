//! The members of enums for which a function raises.

use itertools::Itertools;

use super::{Object, SymbolId, Timeline};
use crate::packages::{EnvSet, restricted};
use crate::snapshots::{CallShape, Refusal};

/// A symbol that a call passes.
#[derive(Clone)]
pub(crate) struct Passed<'c> {
    /// That of the argument, counting the positional ones and then the keywords.
    pub(crate) index: usize,
    /// Its position, if the argument is a tuple.
    pub(crate) item: Option<usize>,
    pub(crate) envs: &'c EnvSet,
    pub(crate) symbol: SymbolId,
}

pub(crate) struct RefusedMember<'t> {
    pub(crate) envs: EnvSet,
    pub(crate) member: SymbolId,
    pub(crate) refusal: &'t Refusal,
}

impl Timeline {
    /// Where a call raises because of a member that it passes.
    pub(crate) fn refused_members<'c>(
        &self,
        callee: SymbolId,
        shape: &CallShape,
        passed: &(impl Iterator<Item = Passed<'c>> + Clone),
    ) -> Vec<RefusedMember<'_>> {
        let mut found = Vec::new();
        let callables = self.callables(callee).iter();
        for (envs, callable) in callables.filter(|(_, callable)| !callable.refusals.is_empty()) {
            let Ok(Some(signature)) = callable.bind(shape) else { continue };
            for (refusal, given) in callable.refusals.iter().cartesian_product(passed.clone()) {
                let member = &self[given.symbol];
                if signature.argument(shape, &refusal.parameter) != Some(given.index)
                    || refusal.item != given.item
                    || !refusal.members.iter().any(|name| **name == *member.name())
                {
                    continue;
                }
                for (envs, object) in restricted(&member.objects, &(envs & given.envs)) {
                    if matches!(object, Object::EnumMember { class, .. } if *class == refusal.class)
                    {
                        found.push(RefusedMember { envs, member: given.symbol, refusal });
                    }
                }
            }
        }
        found
    }
}
