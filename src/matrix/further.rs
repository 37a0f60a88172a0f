//! Gives each pick its releases of the further packages.
//!
//! The picks are combinations of the base packages. Each need takes the first pick that it still
//! fits, and narrows that one's further releases. Only a need that fits none adds a pick.

use super::Need;
use crate::check::Checked;
use crate::packages::EnvSet;

/// A combination of the base packages, and that with one release of each further package.
pub(super) type Pick = (usize, EnvSet);

pub(super) fn assign(
    checked: &Checked,
    testable: &EnvSet,
    needs: &[Need],
    chosen: &[usize],
) -> Vec<Pick> {
    let universe = checked.timeline.universe();
    let open = |index: usize| {
        let base = universe.only(&[index]);
        (index, (&base & testable).non_empty().unwrap_or_else(|| base & &checked.envs))
    };
    let mut picks: Vec<Pick> = chosen.iter().copied().map(open).collect();
    for (envs, _) in needs {
        match picks.iter_mut().find(|(_, pick)| pick.intersects(envs)) {
            Some((_, pick)) => *pick &= envs,
            None => picks.extend(
                universe
                    .indexes(envs)
                    .next_back()
                    .map(|index| (index, universe.only(&[index]) & envs)),
            ),
        }
    }
    picks.into_iter().map(|(index, envs)| newest(checked, index, &envs)).collect()
}

/// What no need has decided is the newest, as an installer would have it.
pub(super) fn newest(checked: &Checked, index: usize, envs: &EnvSet) -> Pick {
    let universe = checked.timeline.universe();
    (index, universe.with_newest_of(envs.further(), &(universe.only(&[index]) & envs)))
}
