//! Leaves no large part of the range without a pick.
//!
//! A fault that no signature shows usually holds for a **block**: a run of DSL releases, with a run
//! of quack's, in one flavor or both. Picks that follow the newest quack can miss such a block
//! however large it is, since importing quack changes the DSL's front end.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct};

use super::Need;
use crate::check::Checked;
use crate::packages::{EnvSet, Flavor, Package};

/// Every block that holds this many percent of the environments gets a pick.
const LARGE: usize = 40;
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

/// Moves picks into the largest blocks where their needs allow, and otherwise adds picks.
pub(super) fn close(checked: &Checked, envs: &EnvSet, needs: &[Need], chosen: &mut Vec<usize>) {
    let universe = checked.timeline.universe();
    let (points, movable) = (points(checked, envs), chosen.len());
    let is_sound = |index| {
        !checked.verdict.broken.contains(index) && !universe.environment(index).dsl.any_prerelease()
    };
    loop {
        let block = largest_block(&points, chosen);
        if block.len() < SMALLEST_BLOCK || block.len() * 100 < points.len() * LARGE {
            return;
        }
        let central =
            from_the_middle(&block).sorted_by_key(|index| !is_sound(*index)).collect_vec();
        let moves = (0..movable).filter_map(|place| {
            let is_met_elsewhere = |envs: &EnvSet| {
                chosen.iter().enumerate().any(|(at, index)| at != place && envs.contains(*index))
            };
            let own = needs.iter().filter(|(envs, _)| !is_met_elsewhere(envs)).collect_vec();
            let fits = |index: &&usize| own.iter().all(|(envs, _)| envs.contains(**index));
            let mut moved = chosen.clone();
            moved[place] = *central.iter().find(fits).filter(|index| is_sound(**index))?;
            Some((largest_block(&points, &moved).len(), moved))
        });
        match moves.min().filter(|(left, _)| *left < block.len()) {
            Some((_, better)) => *chosen = better,
            None => chosen.push(central[0]),
        }
    }
}

fn points(checked: &Checked, envs: &EnvSet) -> Vec<Point> {
    let universe = checked.timeline.universe();
    let [dsls, quacks] = [Package::DSL, Package::QUACK].map(|it| universe.releases_in(it, envs));
    let points = universe.indexes(envs).map(|index| {
        let one = universe.environment(index);
        let dsl = dsls.partition_point(|other| *other < one.dsl);
        let quack = quacks.partition_point(|other| Some(*other) <= one.quack);
        Point { index, dsl, quack, flavor: one.flavor }
    });
    points.collect()
}

/// The largest that has no pick.
fn largest_block(points: &[Point], chosen: &[usize]) -> Vec<Point> {
    let releases = points.iter().map(|one| one.dsl + 1).max().unwrap_or(0);
    let flavors = Flavor::ALL.map(Some).into_iter().chain([None]);
    let spans = (0..releases).flat_map(|first| (first..releases).map(move |last| first..=last));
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
    blocks.max_by_key(|block| (block.len(), Reverse(block[0].index))).unwrap_or_default()
}

fn from_the_middle(block: &[Point]) -> impl Iterator<Item = usize> {
    let distance = |from: &&Point| -> usize {
        block.iter().map(|to| from.dsl.abs_diff(to.dsl) + from.quack.abs_diff(to.quack)).sum()
    };
    block.iter().sorted_by_cached_key(distance).map(|one| one.index)
}
