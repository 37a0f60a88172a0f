//! What the findings mean for the range as a whole.

mod advice;
mod grid;

pub(crate) use advice::Advice;
pub(crate) use grid::{Cell, Grid};

use crate::env_set::EnvSet;
use crate::finding::Finding;
use crate::range::{Policy, Range};
use crate::signatures::{Flavor, Package, Timeline};

pub(crate) struct Verdict {
    /// Where there is an error that other releases would avoid.
    pub(crate) broken: EnvSet,
    /// The part of that in which quack cannot be imported.
    pub(crate) unimportable: EnvSet,
    /// The environment that an installer would choose today.
    pub(crate) fresh: Option<usize>,
    pub(crate) advice: Option<Advice>,
}

impl Verdict {
    pub(crate) fn new(
        timeline: &Timeline,
        range: &Range,
        policy: &Policy,
        envs: &EnvSet,
        findings: &[Finding],
    ) -> Self {
        let errors = findings.iter().filter(|finding| finding.is_error() && finding.curable);
        let broken = EnvSet::union_of(errors.clone().map(|finding| &finding.environments));
        let imports = errors.filter(|finding| finding.symbol == Package::Quack.module());
        let unimportable = EnvSet::union_of(imports.map(|finding| &finding.environments));

        // quack's own requirement limits the DSL, so an installer settles quack first.
        let universe = timeline.universe();
        let asked = if range.wants_cu13() { Flavor::Cu13 } else { Flavor::Cu12 };
        let fresh = universe.indexes(envs).max_by_key(|index| {
            let environment = universe.environment(*index);
            (environment.quack, environment.dsl, environment.flavor == asked)
        });
        Self {
            advice: Advice::find(timeline, range, policy, envs, &broken),
            broken,
            unimportable,
            fresh,
        }
    }
}
