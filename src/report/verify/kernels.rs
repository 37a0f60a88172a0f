//! What the cubins say of the kernels, and which kernels no test compiled.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, MinMaxResult};

use super::words::Words;
use crate::report::counted;
use crate::verify::{Drift, Judgement, Kernel, Status};

/// JSON has all of each.
const MOST_ROWS: usize = 60;
const MOST_DRIFTS: usize = 10;
const MOST_UNCOMPILED: usize = 12;

/// A kernel's figures, and the environments that give them.
type Shared = ([String; 4], Vec<String>);

pub(super) const HEADINGS: [&str; 6] =
    ["Kernel", "Variants", "Registers", "Stack bytes", "Instructions", "Environments"];

/// A row for each kernel and each set of environments that give it the same figures. Where tests
/// compile it in several variants, each figure is a range. With `is_numbered`, the environments go
/// by their numbers.
pub(super) fn figures(words: &Words, is_numbered: bool) -> Vec<[String; 6]> {
    let mut by_name: BTreeMap<&str, Vec<Shared>> = BTreeMap::new();
    for (row, number) in words.rows().iter().zip(1..) {
        let environment = if is_numbered { format!("#{number}") } else { words.name(row) };
        let kernels = row.trial.runs[0].distinct_kernels().map(|(_, kernel)| kernel);
        for (name, variants) in kernels.into_group_map_by(|kernel| &*kernel.name) {
            let range = |of: fn(&Kernel) -> u32| match variants.iter().map(|it| of(it)).minmax() {
                MinMaxResult::MinMax(low, high) if low < high => format!("{low}-{high}"),
                _ => of(variants[0]).to_string(),
            };
            let figures = [
                variants.len().to_string(),
                range(|kernel| kernel.registers),
                range(|kernel| kernel.stack_bytes),
                range(|kernel| kernel.instructions),
            ];
            let rows = by_name.entry(name).or_default();
            match rows.iter_mut().find(|(known, _)| *known == figures) {
                Some((_, environments)) => environments.push(environment.clone()),
                None => rows.push((figures, vec![environment.clone()])),
            }
        }
    }
    let rows =
        by_name.into_iter().flat_map(|(name, rows)| rows.into_iter().map(move |it| (name, it)));
    let rows = rows.map(|(name, ([variants, registers, stack, instructions], environments))| {
        let is_all = environments.len() > 1 && environments.len() == words.rows().len();
        let environments = if is_all { "all".into() } else { environments.join(", ") };
        [name.into(), variants, registers, stack, instructions, environments]
    });
    shortened(rows.collect(), MOST_ROWS, |rest| {
        let mut row = <[String; 6]>::default();
        row[0] = format!("and {rest} more rows, in JSON");
        row
    })
}

/// A sentence on each kernel that became worse, larger stack frames first.
pub(super) fn drifts(words: &Words) -> Vec<String> {
    let all = words.rows().iter().flat_map(|row| row.drifts.iter().map(move |drift| (row, drift)));
    let sorted = all.sorted_by_key(|(_, drift)| !drift.is_spill());
    let groups = sorted.into_group_map_by(|(row, drift)| (words.name(row), &drift.new.name));
    let ordered =
        groups.into_iter().sorted_by_key(|(key, group)| (!group[0].1.is_spill(), key.clone()));
    let sentences = ordered.map(|((name, _), group)| {
        let others = match group.len() - 1 {
            0 => String::new(),
            count => format!(", and {} worse too", counted(count, "other variant")),
        };
        format!("On {name}, {}{others}.", drift(group[0].1))
    });
    shortened(sentences.collect(), MOST_DRIFTS, |rest| format!("JSON has {rest} more."))
}

pub(super) fn drift(drift: &Drift) -> String {
    let Drift { old, new, .. } = drift;
    let changes = [
        ("stack frame", old.stack_bytes, new.stack_bytes, " bytes"),
        ("registers", old.registers, new.registers, ""),
        ("instructions", old.instructions, new.instructions, ""),
    ];
    let worse = changes.iter().filter(|(_, old, new, _)| new > old);
    let worse = worse.map(|(what, old, new, unit)| format!("{what} {old} -> {new}{unit}"));
    let than = drift.reference.map_or("before".into(), |other| format!("on {}", other.environment));
    let test = drift.test.map(|test| format!(" in `{test}`")).unwrap_or_default();
    format!("`{}`{test} is worse than {than}: {}", new.name, worse.format(", "))
}

/// The project's kernels that no environment compiled, unless nothing at all could be run.
pub(super) fn uncompiled(words: &Words) -> Option<String> {
    let names = words.uncompiled().map(|one| format!("`{}` ({}:{})", one.name, one.path, one.line));
    let names = names.collect_vec();
    let has_run = words.rows().iter().any(|row| row.status != Status::Unavailable);
    (has_run && !names.is_empty()).then(|| {
        let count = names.len();
        let names = shortened(names, MOST_UNCOMPILED, |rest| format!("and {rest} more, in JSON"));
        format!("No test compiled {count} of the project's kernels: {}.", names.join(", "))
    })
}

/// The kernels that an environment with no error lacks, though another compiled them. A project may
/// do without them on purpose.
pub(super) fn uneven(words: &Words) -> Vec<String> {
    fn names<'a>(row: &Judgement<'a>) -> BTreeSet<&'a str> {
        row.trial.runs[0].all_kernels().map(|(_, kernel)| &*kernel.name).collect()
    }
    let is_whole = |row: &&Judgement| row.status == Status::Ok && !row.trial.runs[0].is_partial();
    let notes = words.rows().iter().filter(is_whole).filter_map(|row| {
        let own = names(row);
        let peers = words.rows().iter().filter(|other| other.trial.arch == row.trial.arch);
        let extras = peers.map(|other| (other, &names(other) - &own));
        let (other, extra) = extras.max_by_key(|(_, extra)| extra.len())?;
        let listed = extra.iter().map(|name| format!("`{name}`")).collect();
        let listed = shortened(listed, MOST_UNCOMPILED, |rest| format!("and {rest} more"));
        (!extra.is_empty()).then(|| {
            format!(
                "{} compiled on {} and not on {}: {}.",
                counted(extra.len(), "kernel"),
                words.name(other),
                words.name(row),
                listed.join(", ")
            )
        })
    });
    notes.collect()
}

/// The kernels for which the code named a target other than that of `--arch`.
pub(super) fn for_other_targets(words: &Words) -> Option<String> {
    let rows = words.rows().iter().filter(|row| row.status != Status::Unavailable);
    let others = rows.flat_map(|row| {
        let kernels = row.trial.runs[0].all_kernels().map(|(_, kernel)| kernel);
        kernels.filter(|kernel| row.trial.arch.as_ref().is_some_and(|arch| !kernel.is_for(arch)))
    });
    let named = others.map(|kernel| format!("`{}` ({})", kernel.name, kernel.arch));
    let named = named.sorted().dedup().collect_vec();
    (!named.is_empty()).then(|| {
        let named = shortened(named, MOST_UNCOMPILED, |rest| format!("and {rest} more, in JSON"));
        format!("The code chose another target than `--arch` for {}.", named.join(", "))
    })
}

fn shortened<T>(mut items: Vec<T>, most: usize, rest: impl FnOnce(usize) -> T) -> Vec<T> {
    if items.len() > most {
        let count = items.drain(most - 1..).count();
        items.push(rest(count));
    }
    items
}
