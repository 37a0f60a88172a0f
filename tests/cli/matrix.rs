//! `dslcheck matrix`

use std::collections::BTreeSet;
use std::path::Path;

use itertools::iproduct;
use serde_json::Value;

use crate::support::{check, project, run};

fn names(folder: &Path, arguments: &[&str]) -> Vec<String> {
    let listed = run(folder, &[&["matrix", "--format", "concise"], arguments].concat());
    assert_eq!(listed.status, 0, "{}", listed.stderr);
    listed.stdout.lines().map(String::from).collect()
}

#[test]
fn it_holds_both_ends_each_flavor_and_each_minor() {
    let folder = project(&[("a.py", "import cutlass")]);
    let listed = names(folder.path(), &["--range", ">=4.4.1,<=4.9.0"]);
    let parts = |at: usize, length: usize| -> BTreeSet<&str> {
        listed.iter().map(|name| &name.split('/').nth(at).unwrap()[..length]).collect()
    };
    assert_eq!(listed.len(), 6);
    assert!(listed[0].starts_with("4.4.1/"));
    assert_eq!(listed[5], "4.9.0/cu12");
    assert_eq!(parts(0, 3), ["4.4", "4.5", "4.6", "4.7", "4.8", "4.9"].into());
    assert_eq!(parts(1, 4), ["cu12", "cu13"].into());
}

#[test]
fn it_holds_both_sides_of_a_change_in_the_flavor_that_has_it() {
    let code = "from cutlass._mlir.dialects import nvvm\ndef f(*x): nvvm.fmax(*x)";
    let folder = project(&[("a.py", code), ("requirements.txt", "nvidia-cutlass-dsl>=4.5,<4.7")]);
    let listed = names(folder.path(), &[]);
    for side in ["4.5.3/cu12", "4.6.0/cu12"] {
        assert!(listed.contains(&side.into()), "{listed:?}");
    }
    let text = run(folder.path(), &["matrix"]).stdout;
    let row = text.lines().find(|line| line.starts_with("4.6.0/cu12")).unwrap();
    assert!(row.ends_with("first after a change to `nvvm.fmax`"), "{text}");
}

#[test]
fn it_avoids_environments_where_quack_cannot_be_imported() {
    let range = "nvidia-cutlass-dsl>=4.4.1\nquack-kernels>=0.2.10";
    let folder = project(&[("a.py", "import quack"), ("requirements.txt", range)]);
    let report = check(folder.path(), &[]);
    let (listed, broken) = (names(folder.path(), &[]), report.covered(report.errors()));
    assert!(listed.len() <= 8 && !broken.is_empty());
    assert!(listed.iter().all(|name| report.names().contains(name) && !broken.contains(name)));
    assert_eq!(BTreeSet::from_iter(names(folder.path(), &["--all"])), report.names());
}

#[test]
fn a_fault_in_half_the_range_cannot_fall_between_the_picks() {
    let range = "nvidia-cutlass-dsl>=4.4.1\nquack-kernels>=0.2.10";
    let folder = project(&[("a.py", "import quack"), ("requirements.txt", range)]);
    let report = check(folder.path(), &[]);
    let (listed, broken) = (names(folder.path(), &[]), report.covered(report.errors()));
    let usable = &report.names() - &broken;
    let part = |name: &str, at: usize| -> Vec<u32> {
        name.split('/').nth(at).unwrap().split('.').flat_map(str::parse).collect()
    };
    // A fault holds on one side of some DSL release, and on one side of some quack release.
    for (corner, flavor, is_later_dsl, is_later_quack) in
        iproduct!(&usable, ["cu12", "cu13", "cu"], [false, true], [false, true])
    {
        let is_faulty = |name: &&String| {
            name.contains(flavor)
                && (part(name, 0) >= part(corner, 0)) == is_later_dsl
                && (part(name, 2) >= part(corner, 2)) == is_later_quack
        };
        let is_found = listed.iter().any(|name| is_faulty(&name));
        assert!(
            is_found || usable.iter().filter(is_faulty).count() * 5 < usable.len() * 2,
            "{corner}"
        );
    }
}

#[test]
fn programs_get_the_same_environments() {
    let folder =
        project(&[("a.py", "import cutlass"), ("requirements.txt", "nvidia-cutlass-dsl==4.5.2")]);
    let parsed = |format| -> Value {
        serde_json::from_str(&run(folder.path(), &["matrix", "--format", format]).stdout).unwrap()
    };
    let job = &parsed("github")["include"][1];
    assert_eq!([&job["env"], &job["slug"]], ["4.5.2/cu13", "4.5.2-cu13"]);
    assert_eq!(job["requirements"], "nvidia-cutlass-dsl[cu13]==4.5.2");
    let report = parsed("json");
    assert_eq!(report["environments"][1]["flavor"], "cu13");
    assert_eq!(report["matrix"][1]["reasons"][0], "flavor cu13");
}

#[test]
fn a_range_with_no_environment_is_a_failure() {
    let folder = project(&[("a.py", "import cutlass")]);
    let listed = run(folder.path(), &["matrix", "--range", ">=4.6,<4.5"]);
    assert_eq!((listed.status, &*listed.stdout), (2, ""));
}
