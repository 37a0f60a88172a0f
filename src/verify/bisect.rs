//! Finds the first bad release, by running the environments between two that disagree.
//!
//! Only environments of one flavor are neighbours. A fault of one flavor would otherwise make
//! every pair of them disagree.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Judgement, Record, Status, TestStatus, Verification};
use crate::matrix::Environment;

/// Results that alternate could otherwise draw in the whole range.
pub(super) const MOST_ADDED: usize = 16;

/// The environments to run next, each with the tests that are in dispute if those are known.
pub(super) fn probes<'a>(
    verification: &Verification,
    candidates: &'a [Environment],
) -> Vec<(&'a Environment, Option<Vec<String>>)> {
    let probes = disputes(verification).into_iter().filter_map(|dispute| {
        let between = dispute.between(verification, candidates);
        let is_whole = dispute.about.iter().any(|id| !id.contains("::"));
        let tests = (!is_whole).then(|| dispute.about.iter().map(ToString::to_string).collect());
        Some((*between.get(between.len() / 2)?, tests))
    });
    probes.collect()
}

/// A sentence on each pair of neighbours that disagree, and have nothing left between them.
pub(super) fn boundaries(verification: &Verification, candidates: &[Environment]) -> Vec<String> {
    let mut sentences = Vec::new();
    for dispute in disputes(verification).iter().filter(|_| !candidates.is_empty()) {
        let (older, newer) = (&dispute.older.environment, &dispute.newer.environment);
        if !dispute.between(verification, candidates).is_empty() {
            sentences.push(format!("The results change somewhere from {older} to {newer}."));
            continue;
        }
        if dispute.has_break {
            sentences.push(format!("The first bad release is {newer}, after {older}."));
        }
        if dispute.has_cure {
            sentences.push(format!("What fails on {older} works from {newer}."));
        }
    }
    sentences
}

struct Dispute<'a> {
    older: &'a Record,
    newer: &'a Record,
    /// The ids of the tests. An empty one stands for the whole run.
    about: BTreeSet<&'a str>,
    /// Something works on the older, and not on the newer; and the reverse.
    has_break: bool,
    has_cure: bool,
}

impl Dispute<'_> {
    fn between<'c>(
        &self,
        all: &Verification,
        candidates: &'c [Environment],
    ) -> Vec<&'c Environment> {
        let (older, newer) = (&self.older.environment, &self.newer.environment);
        let quacks = (&older.quack).min(&newer.quack)..=(&older.quack).max(&newer.quack);
        let is_between = |one: &&Environment| {
            let is_new = all.records.iter().all(|record| record.environment != **one);
            one.flavor == older.flavor && older < *one && *one < newer && is_new
        };
        let between = candidates.iter().filter(is_between);
        between.filter(|one| quacks.contains(&&one.quack)).collect()
    }
}

fn disputes<'a>(verification: &'a Verification) -> Vec<Dispute<'a>> {
    let by_record = verification.judgements.chunk_by(|a, b| std::ptr::eq(a.record, b.record));
    let is_telling = |row: &Judgement| {
        row.status != Status::Unavailable
            || row.tests.iter().any(|one| one.status == TestStatus::Ok && one.test.used_dsl())
    };
    let judged = by_record.filter(|rows| rows.iter().all(is_telling));
    let neighbours = judged.sorted_by_key(|rows| rows[0].record.environment.flavor).tuple_windows();
    let disputes = neighbours.filter_map(|(older, newer): (&[Judgement], &[Judgement])| {
        let rows = older.iter().zip(newer);
        let broken = rows.clone().flat_map(|(old, new)| bad_only_in(new, old)).collect_vec();
        let cured = rows.flat_map(|(old, new)| bad_only_in(old, new)).collect_vec();
        let dispute = Dispute {
            older: older[0].record,
            newer: newer[0].record,
            has_break: !broken.is_empty(),
            has_cure: !cured.is_empty(),
            about: broken.into_iter().chain(cured).collect(),
        };
        let is_one_flavor = dispute.older.environment.flavor == dispute.newer.environment.flavor;
        (is_one_flavor && !dispute.about.is_empty()).then_some(dispute)
    });
    disputes.collect()
}

/// What is bad in one row, and was seen to be fine in the other.
fn bad_only_in<'a>(bad: &'a Judgement, good: &Judgement) -> Vec<&'a str> {
    let faults = |row: &'a Judgement| {
        let tests = row.tests.iter().filter(|one| one.status.is_fault()).map(|one| &*one.test.id);
        let spills = row.denied_spills().map(|drift| drift.test.unwrap_or_default());
        tests.chain(spills).collect_vec()
    };
    let mut found = faults(bad);
    if found.is_empty() && bad.status > Status::Nondeterministic && good.status == Status::Ok {
        return vec![""];
    }
    found.retain(|id| good.is_fine(id));
    found
}
