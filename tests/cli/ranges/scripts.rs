//! Scripts that declare their own requirements.

use super::environments::pinned;
use super::files::{BOTH, releases, spelled};
use crate::support::{check, project, run};

const BLOCK: &str = "#!/usr/bin/env -S uv run\n# é\n# /// script\n# dependencies = [\n#   \"DSL>=4.5.2\",\n# ]\n#\n";

#[test]
fn a_block_governs_its_own_file_alone() {
    let script = format!(
        "{BLOCK}# [tool.uv]\n# constraint-dependencies = ['DSL<4.6']\n# ///\nimport cutlass\n"
    );
    for text in [script.clone(), format!("\u{feff}{script}").replace('\n', "\r\n")] {
        let files = [("requirements.txt", "DSL==4.2.0"), ("run.py", &text)];
        assert_eq!(releases(&files, &["run.py"]), BOTH);
        assert_eq!(releases(&files, &[]), "4.2.0 4.5.2 4.5.3");
        assert_eq!(releases(&files, &["--range", "4.4.2"]), "4.4.2");
        assert_eq!(releases(&files, &["--range", "run.py"]), BOTH);
    }
}

#[test]
fn a_block_that_is_not_closed_or_names_neither_package_leaves_the_projects_range() {
    for text in [BLOCK, "# /// script\n# dependencies = ['torch'\n# ///\n"] {
        let files =
            [("requirements.txt", "DSL==4.2.0"), ("run.py", &format!("{text}import cutlass"))];
        assert_eq!(releases(&files, &["run.py"]), "4.2.0");
    }
}

#[test]
fn the_lock_beside_a_script_is_its_own() {
    let files = [
        ("requirements.txt", "DSL==4.2.0"),
        ("run.py", "# /// script\n# dependencies = ['vllm']\n# ///\nimport cutlass"),
        ("run.py.lock", "version = 1\n[[package]]\nname = 'DSL'\nversion = '4.5.2'"),
    ];
    assert_eq!(releases(&files, &[]), "4.2.0 4.5.2");
}

#[test]
fn findings_and_faults_point_into_the_block() {
    let script =
        |text: &str| project(&[("run.py", spelled(&format!("{text}# ///\nimport cutlass")))]);
    let conflict = check(script(&BLOCK.replace("4.5.2", "4.6,<4.5")).path(), &[]);
    assert!(conflict.errors().map(|one| (one.line, one.column)).eq([(5, 6)]));
    run(script(&BLOCK.replace("\",", "")).path(), &[]).assert_refused("run.py:5: ");
}

#[test]
fn a_pin_and_a_repair_share_the_file() {
    let code = "# ///\nimport cutlass.memory\nimport cutlass.cute as cute\n\ncute.core.ThrMma\n";
    let text = format!("{BLOCK}{code}");
    let expected = text.replace("4.5.2", "4.8.0").replace("core.", "");
    assert_eq!(pinned("run.py", &text), expected);
}
