//! Finds what a call is refused for: the operation, its arguments, its assembly, or what quack does.

use itertools::Itertools;

use super::{Fault, Judge, results};
use crate::analysis::{Argument, Call, Targeting, Use, UseKind};
use crate::api::{Link, Object, SymbolId};
use crate::arch::{admitting, names};
use crate::packages::{EnvSet, Package, PerEnv, covered};
use crate::snapshots::{
    Admission, CallShape, Exception,
    instructions::{TABLE, mnemonics},
};

/// The modules of the classes whose lists of architectures the project reads or replaces.
pub(super) fn altered(targeting: &Targeting) -> Vec<String> {
    let timeline = &targeting.timeline;
    let touched = targeting.record.uses.iter().filter(|at| {
        let name = timeline[at.symbol].name();
        match at.kind {
            UseKind::Patch => names::holds_architecture(name) || name.starts_with("__"),
            UseKind::Read => name.ends_with("archs"),
            _ => false,
        }
    });
    let owners = touched.filter_map(|at| timeline[at.symbol].parent.as_ref());
    owners
        .flat_map(|(owner, _)| homes(&timeline[*owner].objects))
        .unique()
        .map(String::from)
        .collect()
}

fn homes(objects: &PerEnv<Object>) -> impl Iterator<Item = &str> {
    objects.iter().filter_map(|(_, object)| Some(object.key()?.split_once(':')?.0))
}

impl<'a> Judge<'a> {
    pub(in crate::rules) fn faults(&self, at: &'a Use) -> Vec<Fault<'a>> {
        let Some(call) = at.call() else { return Vec::new() };
        let timeline = &self.targeting.timeline;
        let symbol = &timeline[at.symbol];
        let mut faults = self.operation(at, at.symbol, &call.shape, &call.arguments, &EnvSet::ALL);
        if TABLE.assemblers.iter().any(|name| name == symbol.name()) {
            faults.extend(self.assembly(at, call));
        }
        if timeline.entry(at.symbol) != Package::DSL {
            // One cause is enough for each architecture.
            let mut explained = EnvSet::union_of(faults.iter().map(|fault| &fault.envs));
            let calls = timeline.inner_calls(at.symbol).into_iter();
            for inner in calls.sorted_by_key(|inner| &timeline[inner.symbol].path) {
                for mut fault in self.operation(at, inner.symbol, &inner.shape, &[], &inner.envs) {
                    fault.through = Some(timeline[inner.symbol].short_path().into());
                    fault.envs -= &explained;
                    explained |= &fault.envs;
                    faults.push(fault);
                }
            }
        }
        faults
    }

    /// `callee` is what `at` calls, or something that this calls in turn.
    fn operation(
        &self,
        at: &'a Use,
        callee: SymbolId,
        shape: &CallShape,
        arguments: &[(usize, EnvSet, Argument)],
        within: &EnvSet,
    ) -> Vec<Fault<'a>> {
        let timeline = &self.targeting.timeline;
        let limits = timeline.admissions(callee);
        if limits.is_empty() || self.replaced.contains(timeline[callee].name()) {
            return Vec::new();
        }
        let mut groups: Vec<(Option<String>, PerEnv<Admission>)> = vec![(None, Vec::new())];
        for (envs, limit) in limits {
            let (mut envs, mut with) = (envs & within, None);
            if let Some((parameter, value)) = &limit.when {
                let (given, is_default) = self.passing(callee, shape, arguments, parameter, value);
                envs &= &given;
                with = (!is_default).then(|| format!("{parameter}={value}"));
            }
            match groups.iter_mut().find(|(known, _)| *known == with) {
                Some((_, alike)) => alike.push((envs, limit)),
                None => groups.push((with, vec![(envs, limit)])),
            }
        }

        let offered = &timeline[callee].present & within;
        let (symbol, mut explained) = (&timeline[at.symbol], EnvSet::EMPTY);
        let fault = |(with, limits): (Option<String>, PerEnv<Admission>)| {
            let is_traced = limits.iter().any(|(_, limit)| !limit.is_backend);
            let mut fault = self.refusal(at, &symbol.path, limits, &offered);
            (fault.name, fault.with) = (symbol.short_path().into(), with);
            fault.envs -= &explained;
            explained |= &fault.envs;
            let is_subclass = matches!(timeline[callee].parent, Some((_, Link::Subclass)));
            let is_altered = homes(&timeline[callee].objects)
                .any(|home| self.altered.iter().any(|one| one == home));
            if is_traced && (is_subclass || is_altered) {
                fault.unsure = Some("the project may have changed what it admits".into());
            }
            if callee == at.symbol && !fault.envs.is_empty() {
                results::weigh(self, at, &mut fault);
            }
            fault
        };
        groups.into_iter().map(fault).collect()
    }

    fn refusal(
        &self,
        at: &'a Use,
        symbol: &str,
        limits: PerEnv<Admission>,
        offered: &EnvSet,
    ) -> Fault<'a> {
        let (mut refused, mut failing) = (EnvSet::EMPTY, EnvSet::EMPTY);
        for limit in &limits {
            let lacking = &limit.0 - &admitting(self.universe(), std::slice::from_ref(limit));
            if limit.1.is_backend {
                failing |= &(&lacking & self.universe().emitted());
            } else if !at.site.caught.contains(Exception::Other) {
                failing |= &lacking;
            }
            refused |= &lacking;
        }
        let accepted = (offered - &refused) & &self.targetable;
        Fault::new(&at.site, symbol, failing & &self.targetable, limits, accepted)
    }

    /// Where a parameter has a value, and whether that is because the call leaves it out.
    fn passing(
        &self,
        callee: SymbolId,
        shape: &CallShape,
        arguments: &[(usize, EnvSet, Argument)],
        parameter: &str,
        value: &str,
    ) -> (EnvSet, bool) {
        let timeline = &self.targeting.timeline;
        let is_value = |argument: &Argument| match argument {
            Argument::Text(text) => text == value,
            Argument::Symbol(id) => {
                let is_spelled = |object: &Object| matches!(object, Object::EnumMember { string, .. } if string.as_deref() == Some(value));
                timeline[*id].name() == value
                    || timeline[*id].objects.iter().any(|(_, object)| is_spelled(object))
            }
        };
        let (mut passing, mut is_default) = (EnvSet::EMPTY, true);
        for (envs, callable) in timeline.callables(callee) {
            let Ok(Some(signature)) = callable.bind(shape) else { continue };
            if let Some(index) = signature.argument(shape, parameter) {
                let given =
                    arguments.iter().filter(|(at, _, argument)| *at == index && is_value(argument));
                passing |= &(EnvSet::union_of(given.map(|(_, envs, _)| envs)) & envs);
                is_default = false;
            } else if !shape.star && !shape.double_star {
                let default = signature.parameter(parameter).and_then(|one| one.default.as_deref());
                if default.is_some_and(|text| {
                    text.trim_matches('\'').rsplit(['.', ':']).next() == Some(value)
                }) {
                    passing |= envs;
                }
            }
        }
        (passing, is_default)
    }

    /// The first instruction of inline assembly that each architecture lacks.
    fn assembly(&self, at: &'a Use, call: &Call) -> Vec<Fault<'a>> {
        let known = call.arguments.iter().filter_map(|(_, envs, argument)| match argument {
            Argument::Text(text) => Some((envs.clone(), text.to_string())),
            Argument::Symbol(_) => None,
        });
        let written =
            results::literals(self.context.project.file(at.site.node.module), at.site.range);
        let (mut faults, mut explained) = (Vec::new(), EnvSet::EMPTY);
        for (envs, text) in known.chain([(EnvSet::ALL, written)]) {
            for mnemonic in mnemonics(&text).unique() {
                let limits = self.targeting.timeline.instruction_admissions(mnemonic);
                let offered = covered(&limits);
                let mut fault = self.refusal(at, mnemonic, limits, &offered);
                fault.envs = (&fault.envs & &envs) - &explained;
                explained |= &fault.envs;
                faults.push(fault);
            }
        }
        faults
    }
}
