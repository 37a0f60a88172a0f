//! The requirement that would cure an error which no edit repairs.

use itertools::Itertools;

use super::causes::Cause;
use crate::check::{Checked, Scope};
use crate::packages::{EnvSet, Package, Universe};
use crate::range::{Bounds, Requirement};
use crate::verdict::CureSearch;

/// Such as "require `quack-kernels>=0.5.1`". `None` if no part of the range avoids the error.
pub(super) fn cure(checked: &Checked, cause: &Cause) -> Option<String> {
    if !cause.first().curable {
        return None;
    }
    let (universe, scope) =
        (checked.timeline.universe(), checked.scopes.at(&cause.first().location));
    let lines_within = |envs: &EnvSet| {
        let unimportable = &checked.verdict.unimportable;
        let search = CureSearch::new(universe, &scope.range, envs, &cause.findings, unimportable);
        let cure = search.cures().into_iter().next()?;
        let lines = cure.bounds().map(|(package, bounds)| line(universe, scope, package, bounds));
        Some(lines.map(|line| format!("`{line}`")).join(" and "))
    };
    if let Some(lines) = lines_within(&scope.envs) {
        return Some(format!("require {lines}"));
    }
    scope.policy.flavors.iter().rev().find_map(|flavor| {
        let lines = lines_within(&(universe.with_flavor(*flavor) & &scope.envs))?;
        let setting = format!("check {flavor} only, with the setting `flavors = [\"{flavor}\"]`");
        Some(if lines.is_empty() { setting } else { format!("require {lines}, and {setting}") })
    })
}

/// The project's requirement on a package with the new bounds, or else those bounds alone.
fn line(universe: &Universe, scope: &Scope, package: Package, bounds: &Bounds) -> String {
    let narrowed = |line: &Requirement| {
        let missing = bounds.missing_from(&line.specifiers, universe, package)?;
        let text = line.to_string();
        let (name, versions) =
            text.split_at(text.find(['<', '>', '=', '!', '~']).unwrap_or(text.len()));
        (!missing.is_empty()).then(|| format!("{name}{}", missing.write_into(versions)))
    };
    let narrowed = scope.range.on(package).find_map(narrowed);
    narrowed.unwrap_or_else(|| format!("{package}{}", bounds.write_into("")))
}
