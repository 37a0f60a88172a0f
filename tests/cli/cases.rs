//! The programs in `corpus/`, against what happened when they ran on real releases.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::Deserialize;

use crate::support::{Finding, Report, check, project, repository};

#[derive(Deserialize)]
struct Expected {
    needs: String,
    at: Option<String>,
    broken: BTreeSet<String>,
    works: BTreeSet<String>,
    warns: Option<BTreeSet<String>>,
    level: Option<String>,
}

fn assert_advice_avoids(folder: &Path, report: &Report, broken: &BTreeSet<String>) {
    let advised = report.advice.as_ref().expect("part of the range works").follow(folder).names();
    assert!(!advised.is_empty() && advised.is_disjoint(broken), "{advised:?}");
}

fn judge(folder: &Path) {
    let name = folder.display();
    let mut expected: Expected =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let report = check(folder, &[".", "--range", "requirements.txt"]);
    let judged = &expected.broken | &expected.works;
    match expected.needs.as_str() {
        "pins" => {
            return assert!(
                report.errors().map(|error| &error.rule).eq(["unsatisfiable-range"]),
                "{name}"
            );
        }
        // Only a run shows these, so the check must stay silent.
        "execution" => expected.broken.clear(),
        _ => assert_eq!(report.names(), judged, "{name}"),
    }

    let is_here = |finding: &&Finding| match &expected.at {
        Some(at) => *at == format!("{}:{}", finding.path, finding.line),
        None => finding.rule != "deprecated",
    };
    let here = || report.findings.iter().filter(is_here);
    if let Some(warns) = &expected.warns {
        assert_eq!(
            report.covered(here().filter(|finding| finding.rule == "deprecated")),
            *warns,
            "{name}"
        );
    }
    let faults: Vec<_> =
        report.errors().chain(here().filter(|_| expected.level.is_some())).collect();
    assert_eq!(&report.covered(faults.iter().copied()) & &judged, expected.broken, "{name}");
    assert!(expected.broken.is_empty() || faults.iter().any(is_here), "{name}");
    if !expected.broken.is_empty() && !expected.works.is_empty() && expected.level.is_none() {
        assert_advice_avoids(folder, &report, &expected.broken);
    }
}

#[test]
fn every_case_agrees_with_its_runs() {
    let entries = fs::read_dir(repository().join("corpus/cases")).unwrap();
    let folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() >= 63);
    folders.par_iter().for_each(|folder| judge(folder));
}

#[test]
fn importing_quack_fails_exactly_where_it_was_seen_to() {
    let text = fs::read(repository().join("corpus/quack-imports.json")).unwrap();
    let seen: BTreeMap<String, Option<String>> = serde_json::from_slice(&text).unwrap();
    let range = "nvidia-cutlass-dsl>=4.4.1,<=4.9.0\nquack-kernels>=0.2.10,<=0.6.5\n";
    let folder = project(&[("kernel.py", "import quack\n"), ("requirements.txt", range)]);
    let report = check(folder.path(), &[]);

    assert!(report.names().iter().eq(seen.keys()));
    let broken = seen
        .into_iter()
        .filter(|(_, error)| error.as_ref().is_some_and(|text| !text.is_empty()))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(report.covered(report.errors()), broken);
    assert_advice_avoids(folder.path(), &report, &broken);
}
