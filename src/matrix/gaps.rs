//! Leaves no large part of the range without a pick.
//!
//! A fault that no signature shows usually holds for a **block**: a run of DSL releases, with a run
//! of quack's, in one flavor or both. Picks that follow the newest quack can miss such a block
//! however large it is, since importing quack changes the DSL's front end.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct};

use crate::env_set::EnvSet;
use crate::signatures::{Flavor, Package, Universe};

/// Every block that holds one in this many of the environments gets a pick.
const SHARE: usize = 3;
/// In a tiny range, each environment would be such a block.
const SMALLEST_BLOCK: usize = 2;

/// An environment, with the rank of each release. Having no quack ranks below every release of it.
#[derive(Clone, Copy)]
struct Point {
    index: usize,
    dsl: usize,
    quack: usize,
    flavor: Flavor,
}

/// An environment near the middle of the largest block with no pick, if that is too large.
pub(super) fn filler(universe: &Universe, envs: &EnvSet, chosen: &[usize]) -> Option<usize> {
    let [dsls, quacks] = [Package::Dsl, Package::Quack].map(|it| universe.releases_in(it, envs));
    let points = universe.indexes(envs).map(|index| {
        let one = universe.environment(index);
        let dsl = dsls.partition_point(|other| *other < one.dsl);
        let quack = quacks.partition_point(|other| Some(*other) <= one.quack);
        Point { index, dsl, quack, flavor: one.flavor }
    });
    let points = points.collect_vec();

    let flavors = Flavor::ALL.map(Some).into_iter().chain([None]);
    let spans = (0..dsls.len()).flat_map(|first| (first..dsls.len()).map(move |last| first..=last));
    let blocks = iproduct!(flavors, spans).flat_map(|(flavor, span)| {
        let is_inside =
            |one: &&Point| span.contains(&one.dsl) && flavor.is_none_or(|it| it == one.flavor);
        let strip = points.iter().filter(is_inside).copied().collect_vec();
        // The quack releases that have a pick cut the strip into blocks with none.
        let picked = strip.iter().filter(|one| chosen.contains(&one.index)).map(|one| one.quack);
        let cuts = picked.sorted().collect_vec();
        let free = strip.into_iter().filter(|one| !cuts.contains(&one.quack));
        free.into_group_map_by(|one| cuts.partition_point(|cut| *cut < one.quack)).into_values()
    });
    let block = blocks.max_by_key(|block| (block.len(), Reverse(block[0].index)))?;
    let is_large = block.len() >= SMALLEST_BLOCK && block.len() * SHARE >= points.len();
    is_large.then(|| middle(&block))?
}

fn middle(block: &[Point]) -> Option<usize> {
    let distance = |from: &Point| -> usize {
        block.iter().map(|to| from.dsl.abs_diff(to.dsl) + from.quack.abs_diff(to.quack)).sum()
    };
    block.iter().min_by_key(|one| distance(one)).map(|one| one.index)
}
