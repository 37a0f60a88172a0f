//! Sets of environments, in words.

use itertools::Itertools;

use crate::packages::{EnvSet, Package, Universe};

/// Names the part `envs` of a range: by one package where that is exact, `first` if possible.
pub(crate) fn describe(
    universe: &Universe,
    envs: &EnvSet,
    range: &EnvSet,
    first: Package,
) -> String {
    let mut further = Universe::deciding(envs, range);
    if further.is_empty() && !range.further().contains(&first) {
        return describe_base(universe, envs, range, first);
    }
    let named = |package: &Package| {
        format!("{package} {}", describe_releases(universe, *package, envs, range))
    };
    let is_exact = |package: &Package| *envs == universe.same_builds(*package, envs) & range;
    if let Some(package) = [first].iter().chain(&further).find(|it| is_exact(it)) {
        return named(package);
    } else if !first.is_base() && !further.contains(&first) {
        further.insert(0, first);
    }
    // The base releases are told as a part of those that go with the further ones.
    let held =
        further.iter().fold(range.clone(), |held, it| held & &universe.same_builds(*it, envs));
    let base = (envs.base() != held.base())
        .then(|| describe_base(universe, envs.base(), held.base(), Package::DSL));
    let parts = further.iter().map(named).chain(base).join(" with ");
    parts.replace(" with ", " and ").replacen(" and ", " with ", 1)
}

fn describe_base(universe: &Universe, envs: &EnvSet, range: &EnvSet, first: Package) -> String {
    let first = if first.is_base() { first } else { Package::DSL };
    let named =
        |package| format!("{package} {}", describe_releases(universe, package, envs, range));
    let is_exact = |package: &Package| *envs == universe.same_builds(*package, envs) & range;
    let second = if first == Package::DSL { Package::QUACK } else { Package::DSL };
    match [first, second].into_iter().find(is_exact) {
        Some(package) => named(package),
        None if envs.intersects(&universe.with_package(Package::QUACK)) => {
            format!("{} with {}", named(Package::QUACK), named(Package::DSL))
        }
        None => named(Package::DSL),
    }
}

/// Such as `4.4.1 to 4.5.3 (cu13), 4.6.0 to 4.9.0`. A run skips releases outside the range.
pub(crate) fn describe_releases(
    universe: &Universe,
    package: Package,
    envs: &EnvSet,
    range: &EnvSet,
) -> String {
    let offered = universe.holders(package).filter(|(_, holders)| holders.intersects(range));
    let offered = offered.collect_vec();
    let releases = offered.chunk_by(|(a, _), (b, _)| a.version == b.version).map(|builds| {
        let held = builds.iter().filter(|(_, holders)| holders.intersects(envs));
        let suffix = match held.map(|(build, _)| build.flavor).at_most_one() {
            Ok(None) => None,
            Ok(Some(Some(only))) if builds.len() > 1 => Some(format!(" ({only})")),
            _ => Some(String::new()),
        };
        (&builds[0].0.version, suffix)
    });
    let releases = releases.collect_vec();
    let runs = releases.chunk_by(|a, b| a.1 == b.1).filter_map(|run| {
        let ((first, suffix), (last, _)) = (&run[0], &run[run.len() - 1]);
        let span = if first == last { first.to_string() } else { format!("{first} to {last}") };
        Some(span + suffix.as_ref()?)
    });
    runs.collect_vec().join(", ")
}
