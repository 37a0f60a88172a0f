//! Lock files. Their own tools wrote the samples, which keep one address for each package.

use itertools::Itertools;

use super::files::{BOTH, releases, spelled};
use super::{KERNEL, environments};
use crate::support::{check, project, run};

const UV: (&str, &str) = ("uv.lock", include_str!("samples/uv.lock"));
const OLD: (&str, &str) = ("old.py", "from cutlass.cute.core import ThrMma\n");

/// The shortest lock that holds these releases, each as `NAME VERSION`.
fn lock(releases: &[&str]) -> String {
    let entries = releases.iter().filter_map(|release| release.split_once(' '));
    let entries =
        entries.map(|(name, it)| format!("[[package]]\nname = '{name}'\nversion = '{it}'\n"));
    spelled(&format!("version = 1\n{}", entries.collect::<String>()))
}

fn rules(files: &[(&str, &str)]) -> Vec<String> {
    let texts = files.iter().chain([&KERNEL]).map(|(name, text)| (*name, spelled(text)));
    let findings = check(project(&texts.collect_vec()).path(), &[]).findings.into_iter();
    findings.map(|one| format!("{} {}:{}", one.rule, one.path, one.line)).collect()
}

#[test]
fn each_kind_governs_where_nothing_else_names_the_packages() {
    let conda = "version: 1\npackage:\n\
        - {name: nvidia-cutlass-dsl, version: 4.5.2, manager: pip, platform: linux-64}\n\
        - {name: nvidia-cutlass-dsl, version: 4.9.0, manager: pip, platform: win-64}\n";
    for (name, text, expected) in [
        (UV.0, UV.1, "4.5.2/cu12/0.5.0 4.9.0/cu12/0.6.5 4.9.0/cu13/0.6.5"),
        ("pylock.toml", include_str!("samples/pylock.toml"), "4.9.0/cu12/0.6.5 4.9.0/cu13/0.6.5"),
        (
            "poetry.lock",
            include_str!("samples/poetry.lock"),
            "4.5.2/cu12 4.5.2/cu13 4.6.2/cu12 4.6.2/cu13",
        ),
        ("pixi.lock", include_str!("samples/pixi.lock"), "4.5.2/cu12 4.6.3/cu12 4.6.3/cu13"),
        ("Pipfile.lock", include_str!("samples/Pipfile.lock"), "4.5.3/cu13"),
        ("pdm.lock", &lock(&["DSL 4.6.0.dev0"]), "4.6.0.dev0/cu12"),
        ("conda-lock.yml", conda, "4.5.2/cu12"),
    ] {
        let saved = format!("\u{feff}{text}").replace('\n', "\r\n");
        assert_eq!(environments(&[(name, text)], &[]), expected, "{name}");
        assert_eq!(environments(&[(name, &saved)], &[]), expected, "{name}");
        let declared = ("requirements.txt", "nvidia-cutlass-dsl==4.2.0");
        assert_eq!(environments(&[(name, text), declared], &["--range", name]), expected);
    }
}

#[test]
fn an_extra_or_a_flavor_chooses_within_a_lock() {
    assert_eq!(environments(&[UV], &["--extra", "old"]), "4.5.2/cu12/0.5.0");
    assert_eq!(environments(&[UV], &["--extra", "old", "--flavor", "cu13"]), "4.5.2/cu13/0.5.0");
}

#[test]
fn what_is_locked_for_another_system_does_not_count() {
    let text = "lock-version = '1.0'\n\
        [[packages]]\nname = 'DSL'\nversion = '4.5.2'\nmarker = \"'gpu' in extras\"\n\
        [[packages]]\nname = 'DSL'\nversion = '4.9.0'\nmarker = \"sys_platform == 'win32'\"\n";
    let other = "[[packages]]\nname = 'DSL'\nversion = '4.5.3'\n";
    assert_eq!(releases(&[("pylock.a.toml", text), ("pylock.b.toml", other)], &[]), BOTH);
}

#[test]
fn a_conda_package_is_known_by_its_file() {
    let text =
        "version: 6\npackages:\n- conda: https://example.org/noarch/DSL-4.5.2-pyh0_0.conda\n";
    assert_eq!(releases(&[("pixi.lock", text)], &[]), "4.5.2");
}

#[test]
fn a_library_keeps_its_range_and_hears_how_its_lock_fares() {
    let declared = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.3,<=4.6.0");
    let folder = project(&[declared, OLD, ("uv.lock", &lock(&["DSL 4.5.3", "QUACK 0.5.0"]))]);
    let report = run(folder.path(), &[]);
    assert_eq!(report.status, 1);
    let line = "An install from uv.lock works: it gets nvidia-cutlass-dsl 4.5.3.";
    assert!(report.stdout.contains(line), "{}", report.stdout);
}

#[test]
fn a_lock_outside_the_range_is_reported() {
    let (stale, declared) = (lock(&["DSL 4.5.2"]), ("requirements.txt", "DSL>=4.6"));
    assert_eq!(rules(&[declared, ("uv.lock", &stale)]), ["lock-outside-range uv.lock:3"]);
    assert_eq!(rules(&[declared, UV]), ["lock-outside-range uv.lock:61"]);
    assert!(rules(&[declared, ("uv.lock", &lock(&["DSL 4.6.0"]))]).is_empty());

    let extras = "[project.optional-dependencies]\nold = ['DSL==4.5.2']\nnew = ['QUACK==0.6.5']";
    let exported = ("pylock.toml", include_str!("samples/pylock.toml"));
    assert!(rules(&[("pyproject.toml", extras), UV, exported]).is_empty());
    let other = ("poetry.lock", &*lock(&["DSL 4.4.2"]));
    assert_eq!(rules(&[("pyproject.toml", extras), other]), ["lock-outside-range poetry.lock:3"]);
}

#[test]
fn a_member_of_a_workspace_has_the_lock_of_its_root() {
    let files = |members| {
        [
            ("pyproject.toml", members),
            ("uv.lock", "[[package]]\nname = 'DSL'\nversion = '4.5.2'"),
            ("libs/a/pyproject.toml", "[project]\ndependencies = ['DSL>=4.6']"),
            ("libs/a/k.py", "import cutlass"),
        ]
    };
    let found = rules(&files("[tool.uv.workspace]\nmembers = ['./libs/*']"));
    assert_eq!(found, ["lock-outside-range uv.lock:2"]);
    assert!(rules(&files("[tool.uv.workspace]\nmembers = ['apps/*']")).is_empty());
}

#[test]
fn it_gives_the_quack_that_is_imported_but_not_required() {
    let files = [
        ("requirements.txt", "DSL>=4.6.1,<=4.6.2"),
        ("uv.lock", &lock(&["DSL 4.6.2", "QUACK 0.6.4"])),
        ("fast.py", "import quack"),
    ];
    assert_eq!(releases(&files, &[]), "4.6.1 4.6.2/0.6.4");
    assert!(rules(&files).is_empty());
}

#[test]
fn a_locked_checkout_is_a_guess() {
    let text = lock(&["DSL 4.6.2", "QUACK 0.6.1"]) + "source = { git = 'https://example.org/q' }";
    assert_eq!(rules(&[("uv.lock", &text)]), ["unknown-release uv.lock:6"]);
}

#[test]
fn a_lock_that_cannot_be_read_is_never_passed_over() {
    for (text, cause) in [
        (format!("<<<<<<< HEAD\n{}", lock(&["DSL 4.5.2"])), "uv.lock:1: "),
        (lock(&["DSL four"]), "uv.lock:3: `four` is not a version"),
        (lock(&["DSL 4.5.2"]).replace("= 1", "= 2"), "upgrade dslcheck"),
    ] {
        run(project(&[KERNEL, ("uv.lock", &text)]).path(), &[]).assert_refused(cause);
        let beside = [("requirements.txt", "DSL==4.5.2"), ("uv.lock", &text)];
        assert_eq!(rules(&beside), ["lock-outside-range uv.lock:1"]);
    }
    assert_eq!(rules(&[("uv.lock", "<<<")]), ["undeclared-dependency kernel.py:1"]);
}

#[test]
fn a_lock_alone_is_nothing_to_check() {
    run(project(&[UV, ("app.py", "import json")]).path(), &[]).assert_refused("nothing to check");
}

#[test]
fn a_lock_is_never_pinned() {
    let folder = project(&[UV, ("new.py", "import cutlass.memory")]);
    let report = run(folder.path(), &["compat", "--write", "--pin"]);
    assert!(report.stdout.contains("only uv.lock names the releases"), "{}", report.stdout);
    assert_eq!(std::fs::read_to_string(folder.path().join(UV.0)).unwrap(), UV.1);
}
