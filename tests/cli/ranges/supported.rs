//! The `supported` setting.

use super::{KERNEL, environments};
use crate::support::{check, project, run};

const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.3,<=4.7.0\n");

fn setting(value: &str) -> String {
    format!("[tool.dslcheck]\nsupported = {value}\n")
}

#[test]
fn only_environments_that_fit_an_alternative_are_checked() {
    let with_quack = "nvidia-cutlass-dsl>=4.6.2,<=4.7.0\nquack-kernels>=0.6\n";
    for (range, value, expected) in [
        (
            RANGE.1,
            "[['<4.6'], ['nvidia-cutlass-dsl[cu13]>=4.7']]",
            "4.5.3/cu12 4.5.3/cu13 4.7.0/cu13",
        ),
        (RANGE.1, "[['4.6.1', 'quack-kernels>=0.6']]", "4.6.1/cu12 4.6.1/cu13"),
        (
            with_quack,
            "[['<4.7', 'quack-kernels==0.6.4'], ['quack_kernels>=0.6.5']]",
            "4.6.2/cu12/0.6.4 4.6.2/cu13/0.6.4 4.7.0/cu12/0.6.5 4.7.0/cu13/0.6.5",
        ),
        ("nvidia-cutlass-dsl @ file:///dsl", "[['<4.6']]", "4.5.3/cu12 4.5.3/cu13"),
    ] {
        let files = [("requirements.txt", range), ("pyproject.toml", &setting(value))];
        assert_eq!(environments(&files, &[]), expected, "{value}");
    }
}

#[test]
fn it_holds_for_every_command_and_the_report_says_so() {
    let settings = setting("[['==4.5.3']]");
    let code = "from cutlass import cute\ncute.core.ThrMma\n";
    let folder = project(&[RANGE, ("pyproject.toml", &settings), ("kernel.py", code)]);
    let output = |arguments: &[&str]| run(folder.path(), arguments).stdout;
    for format in ["full", "markdown"] {
        let line = "narrowed by `supported` (pyproject.toml:2), which leaves out 10 environments";
        assert!(output(&["--format", format]).contains(line));
    }
    assert!(output(&["--format", "json"]).contains("\"unsupported\":10"));
    assert_eq!(output(&["matrix", "--all", "--format", "concise"]), "4.5.3/cu12\n4.5.3/cu13\n");
    assert_eq!(run(folder.path(), &["compat", "--check"]).status, 0);
    assert_eq!(check(folder.path(), &["--range", ">=4.5"]).environments.len(), 2);
    // A comparison of two releases is about those two.
    assert!(output(&["diff", "dsl", "4.5.3", "4.6.0", "--used-by", "."]).contains("kernel.py"));
}

#[test]
fn a_folder_with_its_own_settings_has_its_own() {
    let settings = setting("[['>=4.7']]");
    let code = "from cutlass import cute\ncute.core.ThrMma\n";
    let inner = setting("[['<4.6']]");
    let files = [
        RANGE,
        KERNEL,
        ("pyproject.toml", &settings),
        ("old/pyproject.toml", &inner),
        ("old/a.py", code),
    ];
    let report = check(project(&files).path(), &[]);
    assert_eq!((report.environments.len(), report.errors().count()), (4, 0));
}

#[test]
fn a_bad_value_is_an_error_that_names_it() {
    for (value, words) in [
        ("[]", "an empty list would leave nothing to check"),
        ("[[]]", "an alternative of `supported` needs a requirement"),
        ("['>=4.6', 'quack-kernels>=0.6']", "`supported` takes a list of requirements for each"),
        ("'>=4.6'", "`supported` takes a list of requirements for each"),
        ("[[4.6]]", "expected a string"),
        ("[['torch>=2']]", "`torch>=2` in `supported` is not a requirement on"),
        ("[['>=four']]", "in `supported`, cannot read the requirement"),
        (
            "[['quack-kernels @ file:///quack']]",
            "`quack-kernels @ file:///quack` in `supported` must name",
        ),
        (
            "[['>=4.6; os_name == \"nt\"']]",
            "`>=4.6; os_name == \"nt\"` in `supported` cannot have a marker",
        ),
        ("[['<4.5'], ['>=4.8']]", "no alternative of `supported` fits an environment of the range"),
    ] {
        let folder = project(&[RANGE, KERNEL, ("pyproject.toml", &setting(value))]);
        run(folder.path(), &[]).assert_refused(&format!("pyproject.toml:2: {words}"));
    }
}
