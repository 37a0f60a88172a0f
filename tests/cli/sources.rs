//! Which files the check reads, and what `--verbose` says of them.

use std::process::Command;

use serde_json::json;

use crate::support::{check, project, run};

const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.3,<=4.6.0\n");
const BROKEN: &str = "import cutlass.cute as cute\ncute.make_fragment\n";

#[test]
fn a_tracked_file_is_read_though_gitignore_matches_it() {
    let folder = project(&[
        RANGE,
        ("cache/tracked.py", BROKEN),
        ("cache/untracked.py", BROKEN),
        (".gitignore", "cache/\n"),
    ]);
    for arguments in [&["init", "-q"][..], &["add", "-f", "cache/tracked.py"]] {
        assert!(
            Command::new("git").args(arguments).current_dir(&folder).status().unwrap().success()
        );
    }
    assert!(check(folder.path(), &[]).errors().map(|error| &error.path).eq(["cache/tracked.py"]));
}

#[test]
fn the_code_cells_of_a_notebook_are_checked_and_never_edited() {
    let cells = json!({"cells": [
    {"cell_type": "markdown", "source": "cute.core.ThrCopy"},
    {"cell_type": "code", "source": ["%matplotlib inline\n", "import cutlass.cute as cute"]},
    {"cell_type": "code", "source": "%%bash\nls -l cute.nothing"},
    {"cell_type": "code", "source": "files = !ls\ncute.core.ThrMma"},
    ]})
    .to_string();
    let folder = project(&[RANGE, ("demo.ipynb", &cells), ("kernel.py", "import cutlass\n")]);
    let report = check(folder.path(), &[]);
    assert!(report.findings.iter().map(|one| (&*one.path, one.line)).eq([("demo.ipynb", 6)]));
    run(folder.path(), &["compat", "--write"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("demo.ipynb")).unwrap(), cells);
}

#[test]
fn verbose_says_what_each_guard_gave() {
    let code = "import cutlass.cute as cute\nif hasattr(cute, 'make_fragment'): pass\nif 'x' in cute.size.__doc__: pass\nif input(): pass\n";
    let folder = project(&[RANGE, ("kernel.py", code)]);
    let said = run(folder.path(), &["--verbose"]).stderr;
    let lines: Vec<&str> = said.lines().collect();
    assert_eq!(lines.len(), 2, "{said}");
    assert!(
        lines[0].starts_with("kernel.py:2: `hasattr(cute, 'make_fragment')` is true on")
            && lines[0].contains("; is false on"),
        "{said}"
    );
    assert!(
        lines[1].starts_with("kernel.py:3:") && lines[1].contains("is not evaluated"),
        "{said}"
    );
    assert_eq!(run(folder.path(), &[]).stderr, "");
}
