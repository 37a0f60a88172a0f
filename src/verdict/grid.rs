//! DSL releases across, quack releases down, with equal neighbours merged.

use itertools::Itertools;
use pep440_rs::Version;

use super::slices;
use crate::packages::{EnvSet, Flavor, Package, Universe};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cell {
    NotInstallable,
    Works,
    WorksOnly(Flavor),
    Fails,
}

/// The first and the last release of a run.
pub(crate) type Run<'a> = (&'a Version, &'a Version);

pub(crate) struct Grid<'a> {
    pub(crate) columns: Vec<Run<'a>>,
    /// A row has no releases where quack plays no part.
    pub(crate) rows: Vec<(Option<Run<'a>>, Vec<Cell>)>,
}

impl<'a> Grid<'a> {
    pub(crate) fn new(
        universe: &'a Universe,
        envs: &EnvSet,
        broken: &EnvSet,
        with_quack: bool,
    ) -> Self {
        let slices = |package| slices(universe, package, envs);
        let quack = slices(Package::Quack).into_iter().map(|(version, envs)| (Some(version), envs));
        let alone = (envs - &universe.with_package(Package::Quack)).non_empty();
        let rows = alone.map(|envs| (None, envs)).into_iter().chain(quack);
        let rows = if with_quack { rows.collect() } else { vec![(None, EnvSet::ALL)] };
        let flavors = Flavor::ALL.map(|flavor| (flavor, universe.with_flavor(flavor)));
        let cell = |envs: EnvSet| {
            let working = &envs - broken;
            match flavors.iter().find(|(_, builds)| working.is_subset(builds)) {
                _ if envs.is_empty() => Cell::NotInstallable,
                _ if working == envs => Cell::Works,
                Some((flavor, _)) if !working.is_empty() => Cell::WorksOnly(*flavor),
                _ => Cell::Fails,
            }
        };

        let column = |(version, envs): (_, EnvSet)| {
            (version, rows.iter().map(|(_, row)| cell(row & &envs)).collect_vec())
        };
        let columns = merged(slices(Package::Dsl).into_iter().map(column).collect());
        let row = |(at, (version, _)): (usize, &(Option<&'a Version>, _))| {
            (*version, columns.iter().map(|(_, cells)| cells[at]).collect())
        };
        let rows = merged(rows.iter().enumerate().map(row).collect());
        Self {
            columns: columns.into_iter().map(|(run, _)| run).collect(),
            rows: rows.into_iter().map(|((first, last), cells)| (first.zip(last), cells)).collect(),
        }
    }
}

fn merged<T: Copy>(lines: Vec<(T, Vec<Cell>)>) -> Vec<((T, T), Vec<Cell>)> {
    let runs = lines.into_iter().map(|(label, cells)| ((label, label), cells));
    runs.coalesce(|a, b| if a.1 == b.1 { Ok(((a.0.0, b.0.1), a.1)) } else { Err((a, b)) }).collect()
}
