//! `--since`: what a change made worse.

use std::fs;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;

use crate::support::{check, project, run};

const OLD: &str = "import cutlass.cute as cute\n\ndef old():\n    return cute.core.ThrMma\n";

fn git(folder: &Path, line: &str) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
    assert!(command.args(line.split(' ')).current_dir(folder).output().unwrap().status.success());
}

fn repository() -> TempDir {
    let range = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.3,<=4.6.0");
    let folder = project(&[range, ("lib/a.py", OLD), ("lib/unread.py", "import cutlass\ndef (")]);
    for command in ["init -b main", "add -A", "commit -m first"] {
        git(folder.path(), command);
    }
    folder
}

fn new(folder: &Path, paths: &[&str]) -> String {
    let report = check(folder, &[&["--since", "main"], paths].concat());
    report.findings.iter().map(|one| format!("{}:{}", one.path, one.line)).join(" ")
}

#[test]
fn only_an_added_use_is_reported_wherever_the_old_one_has_moved() {
    let folder = repository();
    let folder = folder.path();
    git(folder, "mv lib/a.py lib/b.py");
    assert_eq!(new(folder, &[]), "");
    assert!(run(folder, &["--since", "main"]).stdout.contains("2 findings by --since"));
    fs::write(folder.join("lib/b.py"), OLD.replace("\n\n", "\ncute.core.ThrMma\n")).unwrap();
    assert_eq!(new(folder, &[]), "lib/b.py:2");
    assert_eq!(new(&folder.join("lib"), &["b.py"]), "b.py:2");
}

#[test]
fn a_wider_range_makes_an_old_use_new() {
    let folder = repository();
    fs::write(folder.path().join("requirements.txt"), "nvidia-cutlass-dsl>=4.5.3").unwrap();
    assert_eq!(new(folder.path(), &[]), "lib/a.py:4");
    assert_eq!(new(folder.path(), &["--range", "requirements.txt"]), "lib/a.py:4");
}

#[test]
fn it_compares_with_the_merge_base() {
    let folder = repository();
    for line in ["branch topic", "rm lib/a.py", "commit -m second", "switch topic"] {
        git(folder.path(), line);
    }
    assert_eq!(new(folder.path(), &[]), "");
    run(folder.path(), &["--since", "nowhere"]).assert_refused("`nowhere` and HEAD");
}

#[test]
fn an_edited_file_that_cannot_be_read_is_always_new() {
    let folder = repository();
    fs::write(folder.path().join("lib/unread.py"), "import cutlass.gone\ndef (").unwrap();
    assert_eq!(new(folder.path(), &[]), "lib/unread.py:2");
}

#[test]
fn a_project_is_followed_into_its_new_folder() {
    let range = ("old/requirements.txt", "nvidia-cutlass-dsl>=4.5.3,<=4.6.0");
    let folder = project(&[range, ("old/lib/a.py", OLD)]);
    for command in ["init -b main", "add -A", "commit -m first", "mv old new"] {
        git(folder.path(), command);
    }
    assert_eq!(new(folder.path(), &["new"]), "");
    assert_eq!(new(&folder.path().join("new"), &[]), "");
}

#[test]
fn a_range_in_a_file_that_the_work_adds_is_new() {
    let folder = repository();
    fs::write(folder.path().join("next.txt"), "nvidia-cutlass-dsl==4.9.0").unwrap();
    assert_eq!(new(folder.path(), &["--range", "next.txt"]), "");
    git(folder.path(), "add next.txt");
    assert_eq!(new(folder.path(), &["--range", "next.txt"]), "lib/a.py:4");
}
