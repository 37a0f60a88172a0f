//! `--verbose`: what each test of the packages gave.

use itertools::Itertools;

use crate::check::Checked;
use crate::packages::{EnvSet, Package};
use crate::source::Location;

/// One line for each test in the files that were asked about, in the order of the source.
pub(crate) fn explain(checked: &Checked) -> Vec<String> {
    let tests = checked
        .analysis
        .record
        .tests
        .iter()
        .filter(|test| checked.project.file(test.module).is_reported);
    let tests = tests.sorted_by_key(|test| (test.module, test.range.start(), test.range.end()));
    let lines = tests.map(|test| {
        let place = Location::new(&checked.project.file(test.module).source, test.range);
        let range = &checked.scopes.at(&place).envs;
        let parts = [
            (&test.yes - &test.no, "is true"),
            (&test.no - &test.yes, "is false"),
            (
                test.unevaluated.clone(),
                "is not evaluated, since the packages decide it in a way that no snapshot records,",
            ),
            (
                &test.yes & &test.no & &!&test.unevaluated,
                "is decided at run time, so both branches are checked,",
            ),
            (!&(&test.yes | &test.no), "fails"),
        ];
        let describe = |(envs, verdict): (EnvSet, &str)| {
            let envs = (envs & range).non_empty()?;
            let place = if envs == *range {
                "the whole range".into()
            } else {
                checked.describe(&envs, Package::DSL)
            };
            Some(format!("{verdict} on {place}"))
        };
        let text = place.text().split_whitespace().join(" ");
        format!("{place}: `{text}` {}", parts.into_iter().filter_map(describe).join("; "))
    });
    lines.dedup().collect()
}
