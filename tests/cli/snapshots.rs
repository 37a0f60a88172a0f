//! Snapshots that a user has stored. `tests/real/` covers the recording itself.

use std::fs;
use std::path::Path;

use crate::support::{check, project, run};

const FILE: &str = "nvidia-cutlass-dsl.txt";

/// Format 1, written out here so that a change which stored files would not survive is noticed.
fn store(folder: &Path, release: &str, name: &str) -> String {
    let body = format!(
        "release\t{release}\tcu12\n\n[cutlass]\n<module>\t{release}..\tmodule\n\
         {name}\t{release}..\tfunction\ta\n"
    );
    store_body(folder, &body)
}

fn store_body(folder: &Path, body: &str) -> String {
    let checksum = crc32fast::hash(body.as_bytes());
    let text = format!(
        "dslcheck-signatures\t1\npackage\tnvidia-cutlass-dsl\nchecksum\t{checksum:08x}\n{body}"
    );
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(FILE), &text).unwrap();
    text
}

#[test]
fn a_recorded_release_joins_the_built_in_ones() {
    let folder = project(&[("kernel.py", "from cutlass import novel")]);
    store(&folder.path().join(".cache/signatures"), "90.0", "novel");
    let report = check(folder.path(), &["--range", "nvidia-cutlass-dsl>=4.9.0"]);
    assert!((&report.names() - &report.covered(report.errors())).iter().eq(["90.0/cu12"]));
    assert!(report.names().contains("4.9.0/cu13"));
}

#[test]
fn the_repository_wins_over_the_cache_and_that_over_the_binary() {
    let code = "from cutlass import from_repository\nfrom cutlass import from_cache\n\
        from cutlass import Int32";
    let folder = project(&[
        ("kernel.py", code),
        ("pyproject.toml", "[tool.dslcheck]\nrange = '==4.5.0'\nsignatures = 'stored'"),
    ]);
    let missing = || check(folder.path(), &[]).errors().map(|error| error.line).collect::<Vec<_>>();
    assert_eq!(missing(), [1, 2]);
    store(&folder.path().join(".cache/signatures"), "4.5.0", "from_cache");
    assert_eq!(missing(), [1, 3]);
    store(&folder.path().join("stored"), "4.5.0", "from_repository");
    assert_eq!(missing(), [2, 3]);
}

#[test]
fn a_damaged_snapshot_is_refused_with_its_line() {
    let folder = project(&[("kernel.py", "import cutlass")]);
    let cache = folder.path().join(".cache/signatures");
    let text = store(&cache, "90.0", "novel");
    for (damaged, expected) in [
        (text.replace("function", "fnuction"), ":8: `fnuction a` is not a fact"),
        (text.replace("\ta\n", "\tb\n"), ":8: the file ends here with the wrong checksum"),
        (
            text.replace("signatures\t1", "signatures\t3"),
            ":1: format 3 is newer than this dslcheck reads; upgrade",
        ),
        (String::new(), ":1: expected"),
    ] {
        fs::write(cache.join(FILE), damaged).unwrap();
        let refused = run(folder.path(), &[]);
        assert_eq!(refused.status, 2);
        assert!(refused.stderr.contains(&format!("{FILE}{expected}")), "{}", refused.stderr);
    }
    fs::write(cache.join(FILE), text.replace('\n', "\r\n")).unwrap();
    assert_eq!(run(folder.path(), &[]).status, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn classes_that_inherit_from_each_other_stay_cheap() {
    let folder = project(&[("kernel.py", "from cutlass import A, gone\nA.x")]);
    let body = "release\t90.0\tcu12\n\n[cutlass]\n<module>\t90.0\tmodule\n\
        A\t90.0\tclass\t:A\t:B\nB\t90.0\tclass\t:B\t:A\n";
    store_body(&folder.path().join(".cache/signatures"), body);
    let report =
        crate::support::Report::of(crate::limits::capped(&folder).args(["--range", "90.0"]));
    assert!(report.errors().map(|error| &error.symbol).eq(["cutlass.gone"]));
}

#[test]
fn a_target_must_be_one_of_the_packages() {
    let folder = project::<&str>(&[]);
    for (target, expected) in [
        ("torch", "`torch` is not a tracked package"),
        ("quack-kernels==new", "`new` is not a version"),
    ] {
        let refused = run(folder.path(), &["snapshot", target]);
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
    }
}
