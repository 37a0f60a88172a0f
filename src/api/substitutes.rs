//! Decides whether another name may stand for one that is missing or deprecated.
//!
//! [`super::replacement`] finds the candidates. The check's `help` and `compat` both take their
//! verdict from here, so the one never recommends what the other refuses.

use itertools::Itertools;

use super::replacement::{Evidence, Replacement};
use super::{Object, SymbolId, Timeline};
use crate::packages::{EnvSet, covered, restricted};
use crate::snapshots::{Signature, defaults};

impl Timeline {
    /// Where a name is deprecated.
    pub(crate) fn deprecated_in(&self, id: SymbolId) -> EnvSet {
        covered(&self[id].deprecations)
    }

    /// Each name that could take the place of `old` somewhere in `envs`, the best first: either as
    /// a symbol that may, or as the reason why it may not.
    pub(crate) fn candidates(
        &self,
        old: SymbolId,
        envs: &EnvSet,
    ) -> impl Iterator<Item = Result<SymbolId, String>> {
        let missing = envs - &self[old].present;
        let wanted = (self.deprecated_in(old) & envs) | &missing;
        // A deprecated spelling is a last resort, for releases that lack its successor.
        let is_missing = !missing.is_empty();
        let earlier = std::iter::once_with(move || is_missing.then(|| self.predecessors(old)));
        let found = self.replacements(old).chain(earlier.flatten().flatten());
        found
            .filter(move |other| {
                let is_named = other.evidence == Evidence::Notice;
                other.path != self[old].path
                    && other.available.intersects(if is_named { &wanted } else { &missing })
            })
            .unique_by(|other| other.path.clone())
            .map(move |other| {
                self.objection(old, &other, envs).map_or(Ok(self.dotted(&other.path)), Err)
            })
    }

    /// The names that may stand for `old`, the best first. If there is none, it says why not.
    pub(crate) fn substitutes(
        &self,
        old: SymbolId,
        envs: &EnvSet,
    ) -> Result<Vec<SymbolId>, String> {
        if self[old].present.is_empty() {
            return Err("no release has it, and a similar name would be a guess".into());
        }
        let (allowed, objections): (Vec<_>, Vec<_>) = self.candidates(old, envs).partition_result();
        if !allowed.is_empty() {
            return Ok(allowed);
        }
        let successor =
            self[old].deprecations.iter().find_map(|(_, notice)| notice.replacement.as_ref());
        Err(objections.into_iter().next().unwrap_or_else(|| match successor {
            _ if !envs.is_subset(&self[old].present) => {
                "nothing there is known to take its place".into()
            }
            Some(path) => format!("its successor `{path}` is not in these releases"),
            None => "its notice names no single successor in the package".into(),
        }))
    }

    /// The environments in which both names exist and are different classes.
    pub(crate) fn distinct_classes(&self, old: SymbolId, new: SymbolId) -> EnvSet {
        let pairs = self[old].objects.iter().cartesian_product(&self[new].objects);
        let distinct = pairs.filter(|((_, a), (_, b))| matches!(a, Object::Class(_)) && a != b);
        distinct.fold(EnvSet::EMPTY, |all, ((a, _), (b, _))| all | &(a & b))
    }

    fn objection(&self, old: SymbolId, other: &Replacement, envs: &EnvSet) -> Option<String> {
        let (new, path) = (self.dotted(&other.path), &other.path);
        if other.partly {
            return Some(format!("`{path}` succeeds it, but more than the name must change"));
        } else if !(&self[new].present & envs).is_subset(&other.available) {
            return Some(format!("`{path}` is not known to do the same in every release"));
        } else if other.evidence == Evidence::Notice && !self.is_same_kind(old, new) {
            return Some(format!("a notice leads to `{path}`, but that is another kind of thing"));
        }
        let pairs = self.signature_pairs(old, new, envs);
        let changed =
            pairs.iter().find_map(|(before, after)| defaults::changed(before, after, |_| true));
        if let Some(name) = changed {
            return Some(format!("`{path}` has another default for `{name}`"));
        }
        // A notice tells where to look. It does not promise that the two are called alike.
        if other.evidence == Evidence::Notice && self[old].name() != self[new].name() {
            let pairs = self.signature_pairs(old, new, &EnvSet::ALL);
            if !pairs.is_empty() && !pairs.iter().any(|(a, b)| has_same_parameters(a, b)) {
                return Some(format!(
                    "a notice leads to `{path}`, but that takes other parameters"
                ));
            }
        }
        None
    }

    fn is_same_kind(&self, old: SymbolId, new: SymbolId) -> bool {
        let kind = |id: SymbolId| {
            self[id].objects.last().map(|(_, object)| std::mem::discriminant(object))
        };
        kind(old) == kind(new)
    }

    /// Each signature of `new` in `envs`, with the signatures of `old` that it would stand for: the
    /// one in the same release, or else the newest.
    fn signature_pairs(
        &self,
        old: SymbolId,
        new: SymbolId,
        envs: &EnvSet,
    ) -> Vec<(&Signature, &Signature)> {
        // Where quack cannot be imported, its functions never meant anything.
        let failures = self.ancestry(old).flat_map(|module| self.import_failures(module));
        let working = failures
            .filter(|failure| !failure.maybe)
            .fold(EnvSet::ALL, |envs, failure| envs - &failure.envs);
        let originals = restricted(self.callables(old), &working).collect_vec();
        let newest =
            originals.iter().max_by_key(|(envs, _)| self.universe().indexes(envs).next_back());
        let mut pairs = Vec::new();
        for (envs, callable) in restricted(self.callables(new), envs) {
            let beside = restricted(&originals, &envs).map(|(_, original)| *original);
            let latest =
                newest.filter(|_| !envs.is_subset(&self[old].present)).map(|found| found.1);
            pairs.extend(beside.chain(latest).filter_map(|original| {
                original.signature.as_ref().zip(callable.signature.as_ref())
            }));
        }
        pairs
    }
}

/// `loc` and `ip` are left aside, since releases add them to functions as a matter of course.
fn has_same_parameters(before: &Signature, after: &Signature) -> bool {
    fn names(signature: &Signature) -> impl Iterator<Item = &str> {
        let all = signature.parameters.iter().map(|parameter| &*parameter.name);
        all.filter(|name| !["loc", "ip"].contains(name))
    }
    names(before).eq(names(after))
}
