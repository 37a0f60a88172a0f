//! A call omits an argument whose default changes its value within the range.

use itertools::Itertools;

use super::Context;
use super::context::Break;
use crate::analysis::Call;
use crate::finding::{Finding, Rule};
use crate::packages::{PerEnv, add_to};
use crate::snapshots::defaults::{changed, differ, shown};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    let omits_changed_default = |id, call: &Call| {
        let signatures = context.callables(id).filter_map(|(_, one)| one.signature.as_ref());
        signatures.collect_vec().into_iter().array_combinations().any(|[a, b]| {
            let is_omitted =
                |name: &str| a.parameter(name).is_some_and(|one| a.omits(&call.shape, one));
            changed(a, b, is_omitted).is_some()
        })
    };
    for (at, call) in context.calls(omits_changed_default) {
        let bindings = context.bindings(at, call, |callable| callable.overloads.is_empty());
        if bindings.len() < 2 {
            continue;
        }
        let names = bindings
            .iter()
            .flat_map(|bound| &bound.signature.parameters)
            .map(|parameter| &parameter.name);
        let symbol = &context.timeline[at.symbol];
        for name in names.unique() {
            let mut defaults: PerEnv<&str> = Vec::new();
            for bound in &bindings {
                let omitted = bound
                    .signature
                    .parameter(name)
                    .filter(|one| bound.signature.omits(&call.shape, one));
                if let Some(default) = omitted.and_then(|one| one.default.as_deref()) {
                    add_to(&mut defaults, bound.envs.clone(), default);
                }
            }
            if defaults.len() < 2 {
                continue;
            }
            let (judged, universe) = (context.judged(at), context.timeline.universe());
            let newest = defaults
                .iter()
                .filter_map(|(envs, default)| {
                    Some((universe.indexes(&(envs & &judged)).next_back()?, *default))
                })
                .max();
            let Some((_, newest)) = newest else { continue };
            for (envs, older) in defaults.iter().filter(|(_, default)| differ(default, newest)) {
                findings.extend(context.report(
                    &Break::new(Rule::ChangedDefault, at, envs.clone()),
                    |finding| {
                        let (older, newest) = (shown(older), shown(newest));
                        finding.message = format!(
                            "`{name}` of `{}` defaults to {older}, but later to {newest}",
                            symbol.short_path()
                        );
                        finding.help =
                            Some(format!("pass `{name}`, so that every release does the same"));
                    },
                ));
            }
        }
    }
    findings
}
