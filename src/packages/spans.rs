//! Sets of builds as text: `4.0.0..4.3.5 4.4.0..4.5.3/cu12 4.7.0..`

use itertools::Itertools;
use pep440_rs::Version;

use super::{Build, Flavor};

/// The builds in which something holds. A span that reaches the newest release has no end, so
/// that recording another release leaves it unchanged.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spans(Vec<Span>);

#[derive(Clone, Debug, PartialEq)]
struct Span {
    first: Version,
    last: Option<Version>,
    flavor: Option<Flavor>,
}

impl Spans {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let version = |part: &str| {
            part.parse::<Version>().map_err(|_| format!("`{text}` is not a list of release spans"))
        };
        let span = |word: &str| {
            let (range, flavor) = match word.split_once('/') {
                Some((range, flavor)) => (range, Some(flavor.parse()?)),
                None => (word, None),
            };
            let (first, last) = range.split_once("..").unwrap_or((range, range));
            let last = (!last.is_empty()).then(|| version(last)).transpose()?;
            Ok::<_, String>(Span { first: version(first)?, last, flavor })
        };
        text.split(' ').map(span).try_collect().map(Self)
    }

    pub(crate) fn contains(&self, build: &Build) -> bool {
        self.0.iter().any(|span| {
            span.first <= build.version
                && span.last.as_ref().is_none_or(|last| build.version <= *last)
                && span.flavor.is_none_or(|flavor| Some(flavor) == build.flavor)
        })
    }

    /// The text for those of the sorted `builds` that are marked in `holds`.
    pub(crate) fn describe(builds: &[Build], holds: &[bool]) -> String {
        Self::describe_with(builds, holds, builds.last().map(|build| &build.version))
    }

    /// The same, but every span has an end, so that it never takes in a later release.
    pub(crate) fn describe_closed(builds: &[Build], holds: &[bool]) -> String {
        Self::describe_with(builds, holds, None)
    }

    fn describe_with(builds: &[Build], holds: &[bool], open_end: Option<&Version>) -> String {
        let releases = builds.iter().zip(holds).chunk_by(|(build, _)| &build.version);
        let releases: Vec<(&Version, Vec<_>)> =
            releases.into_iter().map(|(version, builds)| (version, builds.collect())).collect();
        let mut spans = Vec::new();
        for flavor in [None, Some(Flavor::Cu12), Some(Flavor::Cu13)] {
            let belongs = |builds: &[(&Build, &bool)]| {
                let whole = builds.iter().all(|(_, holds)| **holds);
                let part = builds.iter().any(|(build, holds)| **holds && build.flavor == flavor);
                if flavor.is_none() { whole } else { part && !whole }
            };
            for run in releases.chunk_by(|a, b| belongs(&a.1) == belongs(&b.1)) {
                let (first, last) = (run[0].0, run[run.len() - 1].0);
                if !belongs(&run[0].1) {
                    continue;
                }
                let end = match open_end {
                    Some(newest) if newest == last => "..".to_string(),
                    _ if first == last => String::new(),
                    _ => format!("..{last}"),
                };
                let suffix = flavor.map(|flavor| format!("/{flavor}")).unwrap_or_default();
                spans.push((first, format!("{first}{end}{suffix}")));
            }
        }
        spans.into_iter().sorted().map(|(_, text)| text).join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builds() -> Vec<Build> {
        let releases = [("4.3.5", 1), ("4.4.0.dev1", 2), ("4.4.0", 2), ("4.5.0", 2), ("4.6.0", 2)];
        let builds = releases.into_iter().flat_map(|(version, flavors)| {
            Flavor::ALL.into_iter().take(flavors).map(move |flavor| Build {
                version: version.parse().unwrap(),
                flavor: Some(flavor),
            })
        });
        builds.collect()
    }

    #[test]
    fn every_set_survives_a_round_trip() {
        let builds = builds();
        for bits in 1..1u32 << builds.len() {
            let holds: Vec<bool> = (0..builds.len()).map(|i| bits >> i & 1 == 1).collect();
            let spans = Spans::parse(&Spans::describe(&builds, &holds)).unwrap();
            assert_eq!(builds.iter().map(|b| spans.contains(b)).collect_vec(), holds);
        }
    }

    #[test]
    fn the_last_span_is_open() {
        let holds = [true, true, false, true, false, false, false, true, true];
        assert_eq!(Spans::describe(&builds(), &holds), "4.3.5 4.4.0.dev1..4.4.0/cu12 4.6.0..");
    }
}
