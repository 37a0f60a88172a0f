//! A requirement asks for something that no snapshot covers.

use super::Context;
use crate::finding::{Finding, Rule};
use crate::range::{Conflict, Requirement, describe_releases};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let (universe, range) = (context.timeline.universe(), context.range);
    let lines = match context.conflict {
        None => &range.requirements[..],
        Some(Conflict::Unrecorded(line)) => std::slice::from_ref(line),
        Some(Conflict::Between { .. }) => &[],
    };
    let finding = |line: &Requirement, message| {
        let mut finding = Finding::new(Rule::UnknownRelease, line.location.clone(), message);
        (finding.symbol, finding.package) = (line.package.name().into(), line.package);
        finding
    };

    let direct =
        lines.iter().filter(|line| line.is_direct && !context.envs.is_empty()).map(|line| {
            let releases = describe_releases(universe, line.package, context.envs, context.envs);
            let instead = if releases.is_empty() { "none".into() } else { releases };
            let message = format!(
                "a URL or a path has no version of {}, so {instead} was checked instead",
                line.package
            );
            let help = format!(
                "name the releases that it stands for with --range '{}==...'",
                line.package
            );
            let named = line.pinned().map(|pin| format!("the wheel's file name says {pin}"));
            let guess = "that is a guess, so a break that depends on it is only a warning";
            let notes = named.or_else(|| range.guesses(line.package).then(|| guess.into()));
            Finding { help: Some(help), notes: Vec::from_iter(notes), ..finding(line, message) }
        });

    let is_unknown = |line: &&Requirement| {
        context.conflict.is_some()
            || !universe.releases(line.package).any(|known| line.admits(known))
    };
    let unknown = lines.iter().filter(is_unknown).chain(&range.unrecorded).map(|line| {
        let what =
            line.pinned().map_or(format!("`{line}`"), |pin| format!("{} {pin}", line.package));
        let message = format!("no snapshot covers {what}, so it was not checked");
        let help = format!("run `dslcheck snapshot {}`", line.to_record());
        Finding { help: Some(help), ..finding(line, message) }
    });
    direct.chain(unknown).collect()
}
