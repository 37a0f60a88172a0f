//! Both sides of every change to a symbol that the project uses.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Need, Reason};
use crate::api::{Object, SymbolId, Timeline};
use crate::check::Checked;
use crate::packages::{EnvSet, Flavor, Package, PerEnv, Universe, add_to};
use crate::snapshots::{Parameter, defaults::differ};

/// What callers can tell about a symbol. Annotations and the place of its definition are not that.
#[derive(Default, PartialEq)]
struct Form<'a> {
    is_absent: bool,
    literal: Option<&'a str>,
    signatures: Vec<Parameters<'a>>,
    choices: Vec<&'a [Box<str>]>,
}

struct Parameters<'a>(&'a [Parameter]);

impl PartialEq for Parameters<'_> {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Parameter, &Parameter)| {
            let has_same_default = match (&a.default, &b.default) {
                (Some(a), Some(b)) => !differ(a, b),
                (a, b) => a == b,
            };
            a.name == b.name && a.kind == b.kind && has_same_default
        };
        self.0.len() == other.0.len() && self.0.iter().zip(other.0).all(is_same)
    }
}

pub(super) fn needs(checked: &Checked) -> Vec<Need> {
    let (timeline, universe) = (&checked.timeline, checked.timeline.universe());
    let mut is_called: FxHashMap<SymbolId, bool> = FxHashMap::default();
    for one in &checked.analysis.record.uses {
        if checked.analysis.reach.of(&one.site).possible.intersects(&checked.envs) {
            *is_called.entry(one.symbol).or_default() |= one.call().is_some();
        }
    }

    let usable = checked.repairable().non_empty().unwrap_or(checked.envs.clone());
    let mut needs = Vec::new();
    for (id, is_called) in is_called {
        let symbol = &timeline[id];
        // The others are the outcomes of witnesses, which have no name that users know.
        if Package::from_path(&symbol.path).is_none() {
            continue;
        }
        let package = timeline.entry(id);
        let known = (&symbol.present | &symbol.absent) & &usable;
        let forms = forms(timeline, id, is_called, &known);
        if forms.len() > 1 {
            needs.extend(sides(universe, package, &forms, symbol.short_path()));
        }
    }
    // A break between two packages has no symbol of the project's whose form changes.
    for finding in checked.findings.iter().filter(|it| it.is_error() && it.is_break_in_stack()) {
        let broken = (&finding.environments & &usable).non_empty();
        needs.extend(broken.map(|envs| (envs, Reason::BeforeChange(finding.symbol.clone()))));
    }
    // The order of symbols differs between runs.
    needs.sort_by_cached_key(|(envs, reason)| {
        let further = envs.further().iter().map(|it| universe.releases_in(*it, envs)).collect_vec();
        (reason.clone(), universe.indexes(envs).collect_vec(), further)
    });
    needs
}

/// Splits `envs` by the form that the symbol has.
fn forms(timeline: &Timeline, id: SymbolId, is_called: bool, envs: &EnvSet) -> Vec<EnvSet> {
    let symbol = &timeline[id];
    let callables = if is_called { &timeline.callables(id)[..] } else { &[] };
    let borders = symbol.objects.iter().map(|(envs, _)| envs);
    let mut parts = vec![envs.clone()];
    for border in borders.chain(callables.iter().map(|(envs, _)| envs)) {
        let halves = parts.iter().flat_map(|part| [part & border, part - border]);
        parts = halves.filter_map(EnvSet::non_empty).collect();
    }

    let mut forms: PerEnv<Form> = Vec::new();
    for part in parts {
        let mut form = Form { is_absent: part.intersects(&symbol.absent), ..Form::default() };
        for (_, object) in symbol.objects.iter().filter(|(envs, _)| envs.intersects(&part)) {
            // Every release changes `__version__`.
            if let (Object::Literal(text), false) = (object, symbol.name().starts_with("__")) {
                form.literal = Some(text);
            }
        }
        for (_, callable) in callables.iter().filter(|(envs, _)| envs.intersects(&part)) {
            let signatures = callable.signature.iter().chain(&callable.overloads);
            form.signatures.extend(signatures.map(|one| Parameters(&one.parameters)));
            form.choices.extend(callable.choices.iter().map(|one| &one.strings[..]));
        }
        add_to(&mut forms, part, form);
    }
    forms.into_iter().map(|(envs, _)| envs).collect()
}

/// The releases before and after each change. A change that both flavors make is tested in either.
fn sides(universe: &Universe, package: Package, forms: &[EnvSet], name: &str) -> Vec<Need> {
    let mut needs = Vec::new();
    let releases = universe.releases_in(package, &EnvSet::union_of(forms));
    let releases = releases.into_iter().map(|version| universe.with_release(package, version));
    for (older, newer) in releases.tuple_windows() {
        for [from, to] in forms.iter().array_combinations().flat_map(|[a, b]| [[a, b], [b, a]]) {
            let changing = Flavor::ALL
                .map(|flavor| universe.with_flavor(flavor))
                .into_iter()
                .filter(|flavor| {
                    let (before, after) = (&older & flavor, &newer & flavor);
                    before.intersects(from) && after.intersects(to) && !before.intersects(to)
                });
            if let Some(flavors) = changing.reduce(|all, one| all | &one) {
                needs.push((&older & from & &flavors, Reason::BeforeChange(name.into())));
                needs.push((&newer & to & &flavors, Reason::AfterChange(name.into())));
            }
        }
    }
    // A form that only a flavor has, throughout the range, borders on no change.
    let unmet = forms.iter().filter(|form| !needs.iter().any(|(envs, _)| envs.is_subset(form)));
    let own = unmet.map(|form| (form.clone(), Reason::OwnForm(name.into()))).collect_vec();
    needs.extend(own);
    needs
}
