//! What `dslcheck verify` does without Python: its arguments, and saved records.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::support::{Run, project, repository, run};

/// A copy of the records that format 1 stored: `case.py` on three releases.
fn stored() -> TempDir {
    copy_of("records-1")
}

fn copy_of(name: &str) -> TempDir {
    let source = repository().join("tests/stored").join(name);
    let files = WalkDir::new(&source).into_iter().flatten().filter(|one| one.path().is_file());
    let files: Vec<_> = files.map(walkdir::DirEntry::into_path).collect();
    let named = files.iter().map(|path| {
        (path.strip_prefix(&source).unwrap().to_str().unwrap(), fs::read(path).unwrap())
    });
    project(&named.collect::<Vec<_>>())
}

fn edit(folder: &Path, pointer: &str, value: Value) {
    let path = folder.join("4.8.1-cu12/record.json");
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    *record.pointer_mut(pointer).unwrap() = value;
    fs::write(path, record.to_string()).unwrap();
}

fn compare(folder: &Path, arguments: &[&str]) -> Run {
    run(folder, &[&["verify", "--compare"], arguments].concat())
}

#[track_caller]
fn assert_refused(done: &Run, words: &str) {
    assert_eq!((done.status, &*done.stdout), (2, ""));
    assert!(done.stderr.contains(words), "{}", done.stderr);
}

#[test]
fn stored_records_still_open() {
    let done = compare(stored().path(), &["."]);
    let expected = "\
`case.py:case`, run with no GPU

4.5.2/cu12  ok       the baseline: 2 outputs, the same in two runs
4.8.1/cu12  ok       bit-identical to 4.5.2/cu12
4.9.0/cu12  differs  1 output changed from 4.5.2/cu12

differs on 4.9.0/cu12:
  `output['values']`: 1 of 6 float16 elements differs, first at [1, 0]: 3.0 (0x4200) became
    3.0019531 (0x4201); at most 1.953e-3 and 1 ULP apart

2 ok, 1 differs.
The case compiled nothing, so no kernel had a part in these outputs.
";
    assert_eq!((done.status, &*done.stdout), (1, expected));
}

#[test]
fn the_baseline_can_be_chosen() {
    let done = compare(stored().path(), &[".", "--baseline", "4.9.0", "--format", "json"]);
    let report: Value = serde_json::from_str(&done.stdout).unwrap();
    let statuses = [0, 1, 2].map(|at| report["results"][at]["status"].as_str().unwrap());
    assert_eq!((statuses, &report["baseline"]), (["differs", "differs", "ok"], &json!(2)));
}

#[test]
fn one_record_is_no_comparison() {
    let folder = stored();
    assert_eq!(compare(folder.path(), &["4.5.2-cu12", "4.8.1-cu12"]).status, 0);
    let done = compare(folder.path(), &["4.5.2-cu12", "./4.5.2-cu12"]);
    assert!(done.status == 2 && done.stdout.contains("unavailable"), "{}", done.stdout);
    assert_refused(&compare(folder.path(), &[".", ".git"]), ".git holds no record");
    assert_refused(&compare(folder.path(), &["absent"]), "cannot read absent");
}

#[test]
fn unlike_records_are_compared_only_by_force() {
    for (pointer, words) in [
        ("/trials/0/runs/0/gpu", "different GPUs: none in 4.5.2/cu12, other in 4.8.1/cu12"),
        ("/case_sha256", "different case sources"),
        ("/trials/0/runs/0/sources/case.py", "different texts of case.py"),
    ] {
        let folder = stored();
        edit(folder.path(), pointer, json!("other"));
        assert_refused(&compare(folder.path(), &["."]), words);
        assert!(compare(folder.path(), &[".", "--force"]).stdout.contains(words));
    }
}

#[test]
fn another_numpy_is_told_and_no_release_is_blamed_for_it() {
    let folder = stored();
    edit(folder.path(), "/trials/0/runs/0/loaded/numpy", json!("1.0"));
    assert_refused(&compare(folder.path(), &["."]), "different releases of numpy");
    let agreeing = compare(folder.path(), &["4.5.2-cu12", "4.8.1-cu12"]);
    assert!(agreeing.status == 0 && agreeing.stdout.contains("different releases of numpy"));
}

#[test]
fn a_suite_is_a_table_with_each_cause_once() {
    let done = compare(copy_of("records-1-suite").path(), &["."]);
    let expected = "\
`pytest`, compiled for sm_90a

4.5.2/cu12  ok     5 tests: 4 ok, 1 fails everywhere; 4 kernels
4.9.0/cu12  error  5 tests: 1 ok, 1 fails everywhere, 3 error; 1 kernel

Kernel   Variants  Registers  Stack bytes  Instructions  Environments
_pick    1         24         176          40            4.5.2/cu12
_pick    1         24         1072         96            4.9.0/cu12
_steady  3         24         8            32            4.5.2/cu12

On 4.9.0/cu12, `_pick` in `tests/test_ops.py::test_pick` is worse than on 4.5.2/cu12: stack frame
  176 -> 1072 bytes, instructions 40 -> 96.

4.5.2/cu12            4.9.0/cu12            Tests
ok                    ok                    `tests/test_ops.py::test_pick`
fails everywhere [2]  fails everywhere [2]  `tests/test_ops.py::test_wrong`
ok                    error [1]             3 tests: `tests/test_ops.py::test_checked`

[1] error
  kern/ops.py:30: AssertionError: this release is not supported
  In 3 tests: `tests/test_ops.py::test_checked`, on 4.9.0/cu12.
  | Traceback (most recent call last):
  |   File \"tests/test_ops.py\", line 30, in test_checked
  |     ops.checked()
  |   File \"kern/ops.py\", line 30, in checked
  |     assert hasattr(cute, \"make_fragment\"), \"this release is not supported\"
  | AssertionError: this release is not supported

[2] fails everywhere
  it fails in every environment: tests/test_ops.py:34: AssertionError: assert 1 == 2
  In `tests/test_ops.py::test_wrong`, on 4.5.2/cu12, 4.9.0/cu12.

1 ok, 1 error.
Nothing was launched, so no test's check of values was counted.
This is a sample of 5 of the 8 tests, which has each value of each parameter; `--all-tests` runs the
rest.
No test compiled 2 of the project's kernels: `_fragile` (kern/ops.py:12), `_forgotten`
(kern/ops.py:21).
";
    assert_eq!((done.status, &*done.stdout), (1, expected));
}

#[test]
fn denying_spills_needs_something_to_compare() {
    let folder = copy_of("records-1-suite");
    let alone = |options: &[&str]| {
        let record = folder.path().join("4.5.2-cu12-sm_90a/record.json");
        let text = fs::read_to_string(&record).unwrap();
        // With no second environment, a test that fails would be an error.
        fs::write(record, text.replace("\"failed\"", "\"skipped\"")).unwrap();
        compare(folder.path(), &[&["4.5.2-cu12-sm_90a"], options].concat())
    };
    assert_eq!(alone(&[]).status, 0);
    let done = alone(&["--deny-spills"]);
    assert!(done.status == 2 && done.stdout.contains("compared nothing"), "{}", done.stdout);
}

#[test]
fn a_tests_id_and_message_stay_text() {
    let folder = copy_of("records-1-suite");
    let path = folder.path().join("4.9.0-cu12-sm_90a/record.json");
    let hostile = r"<b>|`\u001b[2J";
    let text =
        fs::read_to_string(&path).unwrap().replace("test_wrong", &format!("test_wrong{hostile}"));
    fs::write(
        path,
        text.replace("not supported", hostile).replace("\"_pick\"", &format!("\"{hostile}\"")),
    )
    .unwrap();
    for format in ["full", "markdown", "json"] {
        let done = compare(folder.path(), &[".", "--format", format]);
        assert!(done.status == 1 && !done.stdout.contains('\u{1b}'), "{}", done.stdout);
        assert!(format != "markdown" || !done.stdout.contains("<b>|"), "{}", done.stdout);
    }
}

#[test]
fn a_damaged_or_newer_record_is_named() {
    for (pointer, value, words) in [
        ("/dslcheck-record", json!(2), "upgrade dslcheck"),
        ("/trials/0/runs", json!([]), "holds no run"),
        ("/environment/flavor", json!("cu11"), "damaged"),
        ("/trials/0/runs/0/outputs/0/sha256", json!("../case.py"), "no digest"),
        ("/trials/0/runs/0/outputs/0/sha256", json!("0".repeat(64)), "cannot read its output"),
    ] {
        let folder = stored();
        edit(folder.path(), pointer, value);
        let done = compare(folder.path(), &["."]);
        assert_refused(&done, words);
        assert_refused(&done, "4.8.1-cu12/record.json");
    }
    let folder = stored();
    for file in fs::read_dir(folder.path().join("4.9.0-cu12")).unwrap().flatten() {
        if file.file_name() != "record.json" {
            fs::write(file.path(), "x").unwrap();
        }
    }
    assert_refused(&compare(folder.path(), &["."]), "is damaged");
}

#[test]
fn a_mistake_is_found_before_anything_is_installed() {
    let folder = project(&[
        ("case.py", "import cutlass\ndef attention(): pass"),
        ("broken.py", "def f(:"),
        ("requirements.txt", "nvidia-cutlass-dsl>=4.5"),
    ]);
    for (arguments, words) in [
        ("case.py", "expected FILE:FUNCTION"),
        ("absent.py:f", "cannot read absent.py"),
        ("broken.py:f", "broken.py:1"),
        ("case.py:atention", "has no function `atention`; it has `attention`"),
        ("case.py:attention --env new", "`new` is not a version"),
        ("case.py:attention --env 4.3.5/cu13", "has no cu13 flavor"),
        ("case.py:attention --env 4.5.2/0.6.5", "quack-kernels 0.6.5 requires"),
        ("case.py:attention --arch sm_90a", "--compile-only"),
        ("case.py:attention --timeout 0", "above 0"),
        ("case.py:attention --with nvidia_cutlass_dsl", "--env or --range"),
        ("case.py:attention --with=--pre", "neither a requirement nor a wheel"),
        ("case.py:attention --wheels absent", "not a folder"),
        ("case.py:attention --against HEAD", "repository"),
        ("case.py:attention --pytest", "cannot be used with"),
        ("case.py:attention -- -k fast", "one case at a time"),
        ("case.py:attention --all-tests", "cannot be used with"),
        ("--pytest --memory none", "a number of GiB"),
        ("--pytest --against HEAD", "repository"),
    ] {
        let arguments: Vec<_> = ["verify"].into_iter().chain(arguments.split(' ')).collect();
        assert_refused(&run(folder.path(), &arguments), words);
    }
    assert!(run(folder.path(), &["cache"]).stdout.starts_with("0 installs"));
}

#[test]
fn cleaning_the_cache_keeps_recorded_snapshots_and_waits_for_no_one() {
    let folder = project(&[(".cache/installs/dsl-4.5.2/a.py", "x"), (".cache/signatures/a", "x")]);
    let cache = folder.path().join(".cache");
    let other_run = fs::File::create(cache.join("installs.lock")).unwrap();
    other_run.lock_shared().unwrap();
    assert_refused(&run(folder.path(), &["cache", "clean"]), "another dslcheck is using");
    other_run.unlock().unwrap();
    assert_eq!(run(folder.path(), &["cache", "clean"]).status, 0);
    assert!(!cache.join("installs").exists() && cache.join("signatures/a").exists());
}
