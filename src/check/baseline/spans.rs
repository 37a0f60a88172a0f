//! Lists of releases as the file has them (`4.6.0..4.9.0`), and as single names in memory.
//!
//! A span always has an end, since a release that comes later was never accepted. It leaves out
//! pre-releases, which stand by name.

use itertools::Itertools;

use crate::packages::{Build, Spans};

/// A word that names a release which is not among `builds` is kept as well, for the machine that
/// knows that release.
pub(super) fn unfolded(list: &str, builds: &[Build]) -> String {
    let names = list.split_whitespace().flat_map(|word| {
        let spans = Spans::parse(word).ok();
        let is_within = |build: &&Build| {
            spans.as_ref().is_some_and(|spans| spans.contains(build))
                && !(word.contains("..") && build.version.any_prerelease())
        };
        let names = builds.iter().filter(is_within).map(Build::to_string).collect_vec();
        let mut ends = word.split('/').take(1).flat_map(|range| range.split(".."));
        let is_known = ends.all(|end| builds.iter().any(|build| build.version.to_string() == end));
        let kept = (names.is_empty() || !is_known).then(|| word.to_string());
        names.into_iter().chain(kept)
    });
    names.unique().join(" ")
}

pub(super) fn folded(list: &str, builds: &[Build]) -> String {
    let finals = builds.iter().filter(|build| !build.version.any_prerelease());
    let finals = finals.cloned().collect_vec();
    let final_names = finals.iter().map(Build::to_string).collect_vec();
    let names = list.split_whitespace().collect_vec();
    let holds = final_names.iter().map(|name| names.contains(&name.as_str())).collect_vec();
    let spans = Spans::describe_closed(&finals, &holds);
    let others = names.into_iter().filter(|name| !final_names.iter().any(|known| known == name));
    spans.split_whitespace().chain(others).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builds() -> Vec<Build> {
        let build = |version: &str| Build { version: version.parse().unwrap(), flavor: None };
        ["1.0", "1.1rc1", "1.1", "1.2", "1.3"].map(build).into()
    }

    #[test]
    fn every_list_survives_a_round_trip() {
        let names = builds().iter().map(Build::to_string).chain(["2.0".into()]).collect_vec();
        for list in names.iter().powerset() {
            let again = unfolded(&folded(&list.iter().join(" "), &builds()), &builds());
            itertools::assert_equal(again.split_whitespace().sorted(), list.into_iter().sorted());
        }
    }

    #[test]
    fn a_span_ends_at_the_newest_release_that_was_checked() {
        assert_eq!(folded("1.0 1.1 1.2 1.3", &builds()), "1.0..1.3");
    }

    #[test]
    fn a_span_that_reaches_an_unknown_release_is_kept() {
        assert_eq!(unfolded("1.2..2.1", &builds()), "1.2 1.3 1.2..2.1");
    }
}
