//! `# dslcheck: ignore`, and the baseline.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{check, project, run};

const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5,<=4.6.0\n");
const HEAD: &str = "from cutlass import cute\n";
const BASELINE: &str = "dslcheck-baseline.json";

/// Each finding as `line rule`. The code starts on line 2.
fn left(code: &str) -> String {
    let folder = project(&[RANGE, ("a.py", &format!("{HEAD}{code}\n"))]);
    let report = check(folder.path(), &[]);
    report.findings.iter().map(|one| format!("{} {}", one.line, one.rule)).join(", ")
}

#[test]
fn a_comment_hides_as_little_as_it_can_mean() {
    for (code, expected) in [
        ("cute.gone  # IGNORE it is patched\ncute.gone", "3 missing-name"),
        ("cute.gone  # noqa # dslcheck: ignore", ""),
        ("# IGNORE\n# why\ncute.gone\ncute.gone", "5 missing-name"),
        ("cute.gone(\n    1,\n)  # IGNORE", ""),
        ("print(  # IGNORE\n    cute.gone,\n)", ""),
        ("print(\n    cute.gone,  # IGNORE\n    cute.lost,\n)", "4 missing-name"),
        ("print(\n    # IGNORE\n    cute.gone,\n    cute.lost,\n)", "5 missing-name"),
        ("def f(a=cute.gone):  # IGNORE\n    cute.lost", "3 missing-name"),
        ("# IGNORE\n@cute.jit\ndef f():\n    cute.gone\ncute.lost", "6 missing-name"),
        ("def f():\n    # IGNORE\n    cute.gone\n    cute.lost", "5 missing-name"),
        ("def f():\n    # IGNORE\n\n    cute.gone\n    cute.lost\ncute.gone", "7 missing-name"),
        ("# IGNORE\n\ncute.gone\ndef f():\n    cute.lost", ""),
        ("cute.gone, '# IGNORE'", "2 missing-name"),
    ] {
        let code = code.replace("IGNORE", "dslcheck: ignore[missing-name]");
        assert_eq!(left(&code), expected, "{code}");
        assert_eq!(left(&code.replace('\n', "\r\n")), expected, "{code}");
    }
}

#[test]
fn a_comment_that_hides_nothing_is_reported() {
    for (code, expected) in [
        ("cute.jit  # dslcheck: ignore", "2 unused-ignore"),
        ("cute.gone  # dslcheck: ignore[bad-call]", "2 missing-name, 2 unused-ignore"),
        ("cute.gone  # dslcheck: ignore[missing-name, bad-call]", "2 unused-ignore"),
        ("cute.jit  # dslcheck: ignore[missing-name, unused-ignore]", ""),
        ("cute.gone\n# dslcheck: ignore[bad-call]", "2 missing-name, 3 unused-ignore"),
    ] {
        assert_eq!(left(code), expected, "{code}");
    }
    let folder = project(&[RANGE, ("a.py", "import cutlass  # dslcheck: ignore[mising-name]")]);
    assert!(
        check(folder.path(), &[]).findings[0].message.ends_with("did you mean `missing-name`?")
    );
}

#[test]
fn what_is_ignored_is_counted_and_left_unrepaired() {
    let code = format!("{HEAD}cute.core.ThrMma  # dslcheck: ignore[missing-name]\n");
    let folder = project(&[RANGE, ("a.py", &code)]);
    let checked = run(folder.path(), &[]);
    assert_eq!(checked.status, 0);
    assert!(
        checked.stdout.ends_with("no errors.\nHidden: 1 finding by comments.\n"),
        "{}",
        checked.stdout
    );
    let repaired = run(folder.path(), &["compat"]);
    assert_eq!((repaired.status, &*repaired.stdout), (0, ""));
    assert!(repaired.stderr.contains("Hidden: 1 finding"));
}

fn baselined(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = project(files);
    assert_eq!(run(folder.path(), &["--write-baseline"]).status, 0);
    folder
}

fn old_repository() -> tempfile::TempDir {
    baselined(&[RANGE, ("lib/a.py", &format!("{HEAD}cute.core.ThrMma\n"))])
}

fn errors(folder: &Path, arguments: &[&str]) -> String {
    check(folder, arguments).errors().map(|one| format!("{} {}", one.path, one.symbol)).join(", ")
}

fn stored(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join(BASELINE)).unwrap()).unwrap()
}

#[test]
fn the_baseline_has_this_format() {
    let entry = json!({
        "path": "lib/a.py", "rule": "missing-name", "symbol": "cutlass.cute.core.ThrMma",
        "level": "error", "uses": 1, "releases": [{"nvidia-cutlass-dsl": "4.6.0"}],
    });
    let file = stored(old_repository().path());
    assert_eq!((&file["version"], &file["findings"][0]), (&json!(2), &entry));
}

#[test]
fn the_baseline_hides_old_breaks_wherever_they_move_in_their_file() {
    let folder = old_repository();
    let write =
        |name, code: &str| fs::write(folder.path().join(name), format!("{HEAD}{code}")).unwrap();
    write("lib/a.py", "\n\ndef f():\n    return cute.core.ThrMma\n");
    let passed = run(folder.path(), &[]);
    assert_eq!(passed.status, 0);
    assert!(
        passed.stdout.contains("no errors; 2 environments break.\nHidden: "),
        "{}",
        passed.stdout
    );
    assert_eq!(errors(&folder.path().join("lib"), &["a.py"]), "");
    assert_eq!(errors(folder.path(), &["--no-baseline"]), "lib/a.py cutlass.cute.core.ThrMma");

    write("lib/a.py", "cute.core.ThrMma, cute.gone");
    write("lib/b.py", "cute.core.ThrMma");
    assert_eq!(
        errors(folder.path(), &[]),
        "lib/a.py cutlass.cute.gone, lib/b.py cutlass.cute.core.ThrMma"
    );
}

#[test]
fn a_break_that_spreads_or_hardens_is_new() {
    let folder = old_repository();
    let wider = check(folder.path(), &["--range", ">=4.5,<=4.6.1"]);
    let note = "the baseline has this, but not on nvidia-cutlass-dsl 4.6.1";
    assert_eq!(wider.errors().exactly_one().ok().unwrap().notes.last().unwrap(), note);
    assert_eq!(errors(folder.path(), &["--range", "==4.6.0", "--flavor", "cu13"]), "");
    assert_eq!(errors(folder.path(), &["--range", "==4.6.0", "--range", "quack-kernels"]), "");

    let doubted = "import cutlass\nif len(dir(cutlass)) > 9:\n    import cutlass.memory\n";
    let folder = baselined(&[RANGE, ("a.py", doubted)]);
    fs::write(folder.path().join("a.py"), "import cutlass.memory").unwrap();
    assert_eq!(errors(folder.path(), &[]), "a.py cutlass.memory");
}

#[test]
fn a_broken_dependency_is_new_on_another_release_of_either_package() {
    let range = ("requirements.txt", "nvidia-cutlass-dsl==4.6.0\nquack-kernels==0.4.0");
    let folder = baselined(&[range, ("a.py", "import quack")]);
    assert_eq!(errors(folder.path(), &[]), "");
    for (dsl, quack) in [("==4.6.1", "quack-kernels==0.4.0"), ("==4.6.0", "quack-kernels==0.4.1")] {
        assert_eq!(errors(folder.path(), &["--range", dsl, "--range", quack]), "a.py quack");
    }
}

#[test]
fn a_break_on_another_architecture_is_new() {
    let code = format!("{HEAD}@cute.jit\ndef f():\n    cute.nvgpu.warpgroup.fence()\n");
    let folder = project(&[RANGE, ("a.py", &code)]);
    run(folder.path(), &["--arch", "sm_100a", "--write-baseline"]);
    assert_eq!(errors(folder.path(), &["--arch", "sm_90a,sm_100a"]), "");
    let wider = check(folder.path(), &["--arch", "sm_100a,sm_120a"]);
    let note = "the baseline has this, but not for sm_120a";
    assert_eq!(wider.errors().next().unwrap().notes.last().unwrap(), note);
}

#[test]
fn rewriting_keeps_the_files_that_were_not_checked() {
    let files = ["a.py", "b.py", "c.py"].map(|name| (name, "import cutlass.memory"));
    let folder = baselined(&[&files[..], &[RANGE]].concat());
    fs::write(folder.path().join("a.py"), "import cutlass").unwrap();
    fs::remove_file(folder.path().join("c.py")).unwrap();
    assert!(run(folder.path(), &[]).stdout.contains("Fixed: 2 findings in dslcheck-baseline.json"));
    run(folder.path(), &["a.py", "--write-baseline"]);
    let file = stored(folder.path());
    assert!(file["findings"].as_array().unwrap().iter().map(|entry| &entry["path"]).eq(["b.py"]));
}

#[test]
fn rewriting_keeps_the_releases_and_architectures_that_were_not_checked() {
    let code = format!(
        "{HEAD}import quack.activation\ncute.core.ThrMma\nquack.activation.sub_packed_f32x2\n\
         cute.arch.elect_one()\nif hasattr(cute.core, 'ThrMma'): cute.typo\n"
    );
    let range = "nvidia-cutlass-dsl>=4.5.3,<=4.7.1\nquack-kernels>=0.5.0,<=0.6.5\n";
    let folder = project(&[("requirements.txt", range), ("a.py", &code)]);
    let (folder, whole) = (folder.path(), ["--arch", "sm_80,sm_86"]);
    let write = |arguments: &[&str]| {
        assert_eq!(run(folder, &[arguments, &["--write-baseline"]].concat()).status, 0);
        stored(folder)
    };
    let before = write(&whole);
    for narrower in [
        &["--range", "==4.6.0", "--range", "quack-kernels==0.5.0"][..],
        &["--range", "==4.7.0", "--range", "quack-kernels==0.6.5"],
        &["--flavor", "cu13"],
        &["--arch", "sm_86"],
        &[],
    ] {
        assert!(!run(folder, narrower).stdout.contains("Fixed"), "{narrower:?}");
        assert_eq!(write(narrower), before, "{narrower:?}");
    }

    fs::write(folder.join("a.py"), HEAD).unwrap();
    write(&["--range", "==4.6.0", "--range", "quack-kernels"]);
    fs::write(folder.join("a.py"), format!("{HEAD}cute.core.ThrMma")).unwrap();
    let back = check(folder, &[]);
    assert!(
        back.errors()
            .exactly_one()
            .ok()
            .unwrap()
            .notes
            .last()
            .unwrap()
            .ends_with("not on nvidia-cutlass-dsl 4.6.0")
    );
    fs::write(folder.join("a.py"), HEAD).unwrap();
    assert_eq!(write(&whole)["findings"], json!([]));
}

#[test]
fn compat_repairs_what_the_baseline_hides() {
    let folder = old_repository();
    assert_eq!(run(folder.path(), &["compat", "--write"]).status, 0);
    assert_eq!(errors(folder.path(), &["--no-baseline"]), "");
}

#[test]
fn a_file_that_is_no_baseline_of_this_release_is_neither_used_nor_replaced() {
    for (text, expected) in [
        (r#"{"version": 3, "findings": {}}"#, "upgrade dslcheck"),
        (r#"{"version": 1, "findings": [{}]}"#, "is not a baseline"),
        ("<<<<<<< HEAD", "is not a baseline"),
    ] {
        let folder = project(&[RANGE, ("a.py", HEAD), ("known.json", text)]);
        for more in [&[][..], &["--write-baseline"]] {
            let refused = run(folder.path(), &[&["--baseline", "known.json"], more].concat());
            assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
        }
        assert_eq!(fs::read_to_string(folder.path().join("known.json")).unwrap(), text);
    }
}

#[test]
fn a_range_that_cannot_be_installed_is_not_recorded() {
    let folder = project(&[("requirements.txt", "nvidia-cutlass-dsl>4.6,<4.5"), ("a.py", HEAD)]);
    assert_eq!(run(folder.path(), &["--write-baseline"]).status, 1);
    assert!(!folder.path().join(BASELINE).exists());
}

#[test]
fn an_accepted_use_does_not_hide_the_next() {
    let folder = old_repository();
    fs::write(folder.path().join("lib/a.py"), format!("{HEAD}cute.core.ThrMma, cute.core.ThrMma"))
        .unwrap();
    let report = check(folder.path(), &[]);
    let note = "the baseline has this, but for 1 of the file's 2 uses".to_string();
    assert_eq!(report.errors().filter(|one| one.notes.contains(&note)).count(), 2);
}

#[test]
fn a_file_that_cannot_be_read_is_never_accepted() {
    let folder =
        baselined(&[RANGE, ("a.py", "import cutlass\ndef ("), ("b.py", "import cutlass.gone")]);
    assert!(check(folder.path(), &[]).errors().map(|one| &one.rule).eq(["syntax-error"]));
}
