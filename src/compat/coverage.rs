//! The releases that a repair must keep working, which can be more than those that were checked.
//!
//! `--range` and `--flavor` narrow a run, not the project. And where the project names no releases,
//! the check guesses the newest, but the code may be in use on any.

use std::sync::OnceLock;

use crate::api::SymbolId;
use crate::check::{Checked, Request, Scope, check};
use crate::packages::{EnvSet, Package, Universe};

#[derive(Default)]
pub(super) struct Coverage {
    /// What the project's own files allow, if the command line changed that.
    declared: EnvSet,
    /// The universe of that set, and the set in the universe of the repair. An override or a lock
    /// may add pairs of releases to one and not to the other.
    universe: Option<Universe>,
    adopted: OnceLock<EnvSet>,
    /// Only `--range` gave a range, so nothing tells what an earlier run's adapters were for.
    is_open_ended: bool,
}

impl Coverage {
    pub(super) fn of(request: &Request) -> Self {
        let is_narrowed = request.installed.is_some()
            || !(request.ranges.is_empty()
                && request.flavors.is_empty()
                && request.extras.is_empty()
                && request.groups.is_empty());
        if !is_narrowed {
            return Self::default();
        }
        let plain = check(&Request {
            paths: request.paths.clone(),
            prereleases: request.prereleases,
            overlay: request.overlay.clone(),
            ..Request::default()
        });
        let has_range = !request.ranges.is_empty();
        // A project whose own files cannot be checked declares nothing that could be kept to.
        let Ok(plain) = plain else {
            let declared = if has_range { EnvSet::EMPTY } else { EnvSet::ALL };
            return Self { declared, is_open_ended: true, ..Self::default() };
        };
        let scopes =
            plain.scopes.iter().filter(|scope| !has_range || !is_unknown(scope, Package::DSL));
        let declared = scopes.fold(EnvSet::EMPTY, |all, scope| all | &in_use(&plain, scope));
        Self {
            declared: declared - &plain.verdict.unimportable,
            is_open_ended: plain.scopes.iter().any(|scope| is_unknown(scope, Package::DSL)),
            universe: Some(plain.timeline.universe().clone()),
            adopted: OnceLock::new(),
        }
    }

    /// Where code of this scope that works now must still work after an edit.
    pub(super) fn kept(&self, checked: &Checked, scope: &Scope) -> EnvSet {
        let declared = self.universe.as_ref().map_or(&self.declared, |universe| {
            self.adopted.get_or_init(|| checked.timeline.universe().adopt(&self.declared, universe))
        });
        (in_use(checked, scope) - &checked.verdict.unimportable) | declared
    }

    /// Where an adapter for this symbol must work. Failing at import would break every file that
    /// uses its module, so that is the whole of every range.
    pub(super) fn required(&self, checked: &Checked, symbol: SymbolId) -> EnvSet {
        let scopes = checked.scopes.iter();
        let kept = scopes.fold(EnvSet::EMPTY, |all, scope| all | &self.kept(checked, scope));
        let (timeline, symbol) = (&checked.timeline, &checked.timeline[symbol]);
        match symbol.package() {
            Package::DSL => kept,
            other => {
                let installed = timeline.universe().with_package(other);
                (checked.repairable() & &installed) | &(kept & &symbol.present)
            }
        }
    }

    /// Where an adapter should work too, if it can.
    pub(super) fn desired(&self, checked: &Checked, symbol: SymbolId) -> EnvSet {
        match checked.timeline[symbol].package() {
            _ if self.is_open_ended => EnvSet::ALL,
            // A file that does not import quack still runs where quack is broken.
            Package::DSL => checked.envs.clone(),
            _ => EnvSet::EMPTY,
        }
    }
}

fn is_unknown(scope: &Scope, package: Package) -> bool {
    let is_imported = package == Package::DSL || scope.policy.uses(package);
    // A lock says what is installed here, and nothing of where else the code runs.
    let is_declared = scope.range.declares(package) && !scope.range.is_locked();
    is_imported && !is_declared || scope.guessed().contains(&package)
}

/// The environments in which a scope's code may be in use.
fn in_use(checked: &Checked, scope: &Scope) -> EnvSet {
    if is_unknown(scope, Package::DSL) {
        EnvSet::ALL
    } else {
        let unknown = Universe::packages_of(&scope.envs).filter(|it| is_unknown(scope, *it));
        unknown.fold(scope.envs.clone(), |envs, it| checked.timeline.universe().whatever(it, &envs))
    }
}
