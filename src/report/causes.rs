//! Gathers findings by their cause.

use std::hash::Hash;

use itertools::Itertools;

use crate::finding::Finding;
use crate::packages::EnvSet;

/// The findings of one cause, or of one family of causes, in the order of the source.
pub(super) struct Cause<'a> {
    pub(super) findings: Vec<&'a Finding>,
}

impl<'a> Cause<'a> {
    /// Errors come first, and each level is in the order of its first sites.
    pub(super) fn gather(findings: &'a [Finding]) -> Vec<Self> {
        let mut causes = Self::by(findings, |finding| {
            (finding.level, finding.rule, &finding.symbol, finding.title())
        });
        causes.sort_by_key(|cause| cause.first().level);
        causes
    }

    /// The single causes of a family.
    pub(super) fn members(&self) -> Vec<Self> {
        Self::by(self.findings.iter().copied(), |finding| &finding.message)
    }

    fn by<K: Eq + Hash>(
        findings: impl IntoIterator<Item = &'a Finding>,
        key: impl Fn(&'a Finding) -> K,
    ) -> Vec<Self> {
        gathered(findings, key).into_iter().map(|findings| Self { findings }).collect()
    }

    pub(super) fn first(&self) -> &'a Finding {
        self.findings[0]
    }

    pub(super) fn environments(&self) -> EnvSet {
        EnvSet::union_of(self.findings.iter().map(|finding| &finding.environments))
    }

    /// Such as `a/b.py:3,9 c.py:4 and 7 more`. A folder is named only where it changes.
    pub(super) fn sites(&self, skip: usize, width: usize) -> Option<String> {
        let places = self
            .findings
            .iter()
            .map(|finding| (finding.location.source.path.as_str(), finding.location.line()));
        let places = places.dedup().collect_vec();
        let (mut text, mut previous) = (String::new(), skip.checked_sub(1).map(|at| places[at].0));
        for (at, (path, line)) in places.iter().enumerate().skip(skip) {
            let folder = |path: &'a str| path.rsplit_once('/').map(|(folder, _)| folder);
            let word = match previous {
                Some(previous) if previous == *path && !text.is_empty() => format!(",{line}"),
                Some(previous) if folder(previous) == folder(path) => {
                    format!(" {}:{line}", path.rsplit('/').next().unwrap_or(path))
                }
                _ => format!(" {path}:{line}"),
            };
            if !text.is_empty() && text.len() + word.len() > width {
                return Some(format!("{} and {} more", text.trim_start(), places.len() - at));
            }
            text.push_str(&word);
            previous = Some(path);
        }
        (!text.is_empty()).then(|| text.trim_start().into())
    }
}

/// Equal items together, in the order in which each kind first appears.
pub(super) fn gathered<'a, T, K: Eq + Hash>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let groups = items.into_iter().enumerate().into_group_map_by(|(_, item)| key(item));
    let groups = groups.into_values().sorted_by_key(|group| group[0].0);
    groups.map(|group| group.into_iter().map(|(_, item)| item).collect()).collect()
}
