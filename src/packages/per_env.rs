//! Things that differ between environments.

use super::EnvSet;

/// Things that hold in some environments each.
pub(crate) type PerEnv<T> = Vec<(EnvSet, T)>;

/// Adds `item` in `envs`, merging it with an equal one.
pub(crate) fn add_to<T: PartialEq>(items: &mut PerEnv<T>, envs: EnvSet, item: T) {
    if envs.is_empty() {
        return;
    }
    match items.iter_mut().find(|(_, known)| *known == item) {
        Some((known, _)) => *known |= &envs,
        None => items.push((envs, item)),
    }
}

/// The environments in which some item holds.
pub(crate) fn covered<T>(items: &[(EnvSet, T)]) -> EnvSet {
    EnvSet::union_of(items.iter().map(|(envs, _)| envs))
}

/// The items that hold somewhere in `within`, each with its part of it.
pub(crate) fn restricted<'a, T>(
    items: &'a [(EnvSet, T)],
    within: &EnvSet,
) -> impl Iterator<Item = (EnvSet, &'a T)> + use<'a, T> {
    let within = within.clone();
    items.iter().filter_map(move |(envs, item)| Some(((envs & &within).non_empty()?, item)))
}
