//! Kernels that a release or a change made worse, as far as their cubins show.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::record::{Kernel, Record, Run, Trial};

/// Every release moves the number of instructions a little, so only this many percent are told.
const NOTABLE_GROWTH: u64 = 5;

pub(crate) struct Drift<'a> {
    pub(crate) test: Option<&'a str>,
    pub(crate) old: &'a Kernel,
    pub(crate) new: &'a Kernel,
    /// The older environment that `old` is from. With none, it is from the old code in this one.
    pub(crate) reference: Option<&'a Record>,
}

impl Drift<'_> {
    /// A larger stack frame usually holds registers that no longer fit.
    pub(crate) fn is_spill(&self) -> bool {
        self.new.stack_bytes > self.old.stack_bytes
    }

    fn is_worse(&self) -> bool {
        let [old, new] = [self.old, self.new].map(|kernel| u64::from(kernel.instructions));
        self.is_spill()
            || self.new.registers > self.old.registers
            || new * 100 > old * (100 + NOTABLE_GROWTH)
    }
}

/// A trial's kernels, each beside its older self. Stack frames are held to every older environment,
/// and the other figures only to the one before, so that each step is told once.
pub(super) fn compared<'a>(
    records: &'a [Record],
    record: &Record,
    trial: &'a Trial,
) -> Vec<Drift<'a>> {
    let releases = |one: &Record| {
        (
            one.environment.dsl.clone(),
            one.environment.quack.clone(),
            one.environment.releases.clone(),
        )
    };
    let older = records.iter().filter(|other| releases(other) < releases(record));
    let is_same_flavor = |other: &Record| other.environment.flavor == record.environment.flavor;
    let older = older.sorted_by_key(|other| is_same_flavor(other)).rev();
    let older = older.filter_map(|other| Some((other, &other.trial_like(trial)?.runs[0])));

    let own = &trial.runs[0];
    let mut drifts =
        trial.before.iter().take(1).flat_map(|old| pairs(old, own, None)).collect_vec();
    for (distance, (other, old)) in older.enumerate() {
        let pairs = pairs(old, own, Some(other));
        drifts.extend(pairs.into_iter().filter(|drift| distance == 0 || drift.is_spill()));
    }
    drifts
}

/// Those that became worse, the worst first.
pub(super) fn worse(mut drifts: Vec<Drift>) -> Vec<Drift> {
    drifts.retain(Drift::is_worse);
    drifts.sort_by_key(|drift| {
        let growth = |of: fn(&Kernel) -> u32| i64::from(of(drift.old)) - i64::from(of(drift.new));
        (growth(|it| it.stack_bytes).min(0), growth(|it| it.registers))
    });
    drifts.into_iter().unique_by(|drift| (&drift.new.code, &drift.new.name)).collect()
}

/// A kernel is the same in two runs if the same test used it under the same name, in the same
/// turn. Where one run has more of that name, those with the largest frames stand for all.
fn pairs<'a>(old: &'a Run, new: &'a Run, reference: Option<&'a Record>) -> Vec<Drift<'a>> {
    let grouped = |run: &'a Run| {
        let mut groups: BTreeMap<_, Vec<&Kernel>> = BTreeMap::new();
        for (test, kernel) in run.all_kernels() {
            groups.entry((test, &kernel.name, &kernel.arch)).or_default().push(kernel);
        }
        groups
    };
    let mut earlier = grouped(old);
    let mut drifts = Vec::new();
    for (key, mut news) in grouped(new) {
        let Some(mut olds) = earlier.remove(&key) else { continue };
        if olds.len() != news.len() {
            for group in [&mut olds, &mut news] {
                *group =
                    group.iter().copied().max_by_key(|it| it.stack_bytes).into_iter().collect();
            }
        }
        let paired = olds.into_iter().zip(news);
        drifts.extend(paired.map(|(old, new)| Drift { test: key.0, old, new, reference }));
    }
    drifts
}
