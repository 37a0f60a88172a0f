//! One package's releases across and another's down, with equal neighbours merged.

use itertools::Itertools;
use pep440_rs::Version;

use super::{Verdict, slices};
use crate::packages::{EnvSet, Flavor, Package, Universe};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cell {
    NotInstallable,
    Works,
    /// It has no error, but every environment of it has a warning that a further package may break.
    MayFail,
    WorksOnly(Flavor),
    /// It depends on a package that the grid does not show.
    Partly,
    Fails,
}

/// The first and the last release of a run.
pub(crate) type Run<'a> = (&'a Version, &'a Version);

pub(crate) struct Grid<'a> {
    pub(crate) across: Package,
    pub(crate) down: Option<Package>,
    pub(crate) columns: Vec<Run<'a>>,
    /// A row has no releases where its package is not installed, or if there is no such package.
    pub(crate) rows: Vec<(Option<Run<'a>>, Vec<Cell>)>,
}

impl<'a> Grid<'a> {
    /// Of the two packages that matter most: those that leave the fewest cells to a third.
    pub(crate) fn new(
        universe: &'a Universe,
        envs: &EnvSet,
        verdict: &Verdict,
        with_quack: bool,
    ) -> Self {
        let quack = with_quack.then_some(Package::QUACK);
        let further = Universe::deciding(&verdict.broken, envs);
        let packages = [Package::DSL].into_iter().chain(quack).chain(further).collect_vec();
        let pairs = packages.into_iter().tuple_combinations();
        let grids =
            pairs.map(|(across, down)| Self::of(universe, envs, verdict, across, Some(down)));
        let best = grids.min_by_key(|grid| {
            let cells = grid.rows.iter().flat_map(|(_, cells)| cells);
            let counts = cells
                .filter(|cell| **cell != Cell::NotInstallable)
                .counts_by(|it| *it == Cell::Partly);
            1000 * counts.get(&true).unwrap_or(&0) / counts.values().sum::<usize>().max(1)
        });
        best.unwrap_or_else(|| Self::of(universe, envs, verdict, Package::DSL, None))
    }

    fn of(
        universe: &'a Universe,
        envs: &EnvSet,
        verdict: &Verdict,
        across: Package,
        down: Option<Package>,
    ) -> Self {
        let Verdict { broken, risky, .. } = verdict;
        let slices = |package| slices(universe, package, envs);
        let rows = down.map_or(vec![(None, EnvSet::ALL)], |package| {
            let alone = (envs - &universe.with_package(package)).non_empty();
            let releases = slices(package).into_iter().map(|(version, envs)| (Some(version), envs));
            alone.map(|envs| (None, envs)).into_iter().chain(releases).collect()
        });
        let has_third = !Universe::deciding(broken, envs).is_empty();
        let flavors = Flavor::ALL.map(|flavor| (flavor, universe.with_flavor(flavor)));
        let cell = |envs: EnvSet| {
            let working = &envs - broken;
            match flavors.iter().find(|(_, builds)| working.is_subset(builds)) {
                _ if envs.is_empty() => Cell::NotInstallable,
                _ if working == envs && envs.is_subset(risky) => Cell::MayFail,
                _ if working == envs => Cell::Works,
                Some((flavor, _)) if !working.is_empty() => Cell::WorksOnly(*flavor),
                _ if has_third && !working.is_empty() => Cell::Partly,
                _ => Cell::Fails,
            }
        };

        let column = |(version, envs): (_, EnvSet)| {
            (version, rows.iter().map(|(_, row)| cell(row & &envs)).collect_vec())
        };
        let columns = merged(slices(across).into_iter().map(column).collect());
        let row = |(at, (version, _)): (usize, &(Option<&'a Version>, _))| {
            (*version, columns.iter().map(|(_, cells)| cells[at]).collect())
        };
        let rows = merged(rows.iter().enumerate().map(row).collect());
        Self {
            across,
            down,
            columns: columns.into_iter().map(|(run, _)| run).collect(),
            rows: rows.into_iter().map(|((first, last), cells)| (first.zip(last), cells)).collect(),
        }
    }
}

fn merged<T: Copy>(lines: Vec<(T, Vec<Cell>)>) -> Vec<((T, T), Vec<Cell>)> {
    let runs = lines.into_iter().map(|(label, cells)| ((label, label), cells));
    runs.coalesce(|a, b| if a.1 == b.1 { Ok(((a.0.0, b.0.1), a.1)) } else { Err((a, b)) }).collect()
}
