//! The formats for CI, and that no format lets a file's name or text act as anything but text.
//! `tests/real/test_ci.py` gives them to a schema validator and a Markdown renderer.

use serde_json::{Value, json};

use crate::support::{command, project, repository, run};

const BROKEN: &str = "import cutlass.cute as cute\né = cute.core.ThrMma\n";
const PIN: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.5.2,<=4.6.0");

#[test]
fn github_gets_an_annotation_for_each_finding_and_first_one_for_each_cause() {
    let files = [("src/a.py", BROKEN), ("src/b.py", BROKEN), ("z.py", "import quack"), PIN];
    let done = run(project(&files).path(), &["--format", "github"]);
    let lines: Vec<_> = done.stdout.lines().collect();
    assert_eq!((done.status, lines.len()), (1, 4), "{lines:?}");
    assert!(lines[0].starts_with(
        "::error title=dslcheck (missing-name),file=src/a.py,line=2,col=5,endColumn=21::\
         src/a.py:2:5: `cutlass.cute.core.ThrMma` does not exist [nvidia-cutlass-dsl 4.6.0]%0A"
    ));
    assert!(lines[0].contains("%0Ahelp: use `cutlass.cute.ThrMma`"));
    assert!(lines[1].starts_with("::warning title=dslcheck (undeclared-dependency),file=z.py,"));
    assert!(lines[2].contains(",file=src/b.py,"));
}

#[test]
fn a_code_host_gets_paths_from_the_top_of_its_checkout() {
    let folder = project(&[("src/a.py", BROKEN), PIN]);
    for (format, expected) in [("github", "file=src/a.py,"), ("sarif", "\"uri\":\"src/a.py\"")] {
        let mut inside = command(&folder.path().join("src"));
        inside.args(["--format", format]).env("GITHUB_WORKSPACE", folder.path());
        assert!(String::from_utf8(inside.output().unwrap().stdout).unwrap().contains(expected));
    }
}

#[test]
fn a_requirement_from_the_command_line_is_in_no_file() {
    let folder = project(&[("a.py", BROKEN)]);
    let conflict = |format| {
        run(folder.path(), &["--range", ">4.6", "--range", "<4.5", "--format", format]).stdout
    };
    assert!(conflict("github").starts_with("::error title=dslcheck (unsatisfiable-range)::"));
    let log: Value = serde_json::from_str(&conflict("sarif")).unwrap();
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a.py");
}

#[test]
fn sarif_has_the_finding_and_its_rule() {
    let folder = project(&[("my src/é#1.py", BROKEN), PIN]);
    let done = run(folder.path(), &["--format", "sarif"]);
    let log: Value = serde_json::from_str(&done.stdout).unwrap();
    let (tool, result) = (&log["runs"][0]["tool"], &log["runs"][0]["results"][0]);
    assert_eq!(
        (done.status, &log["version"], &result["level"]),
        (1, &json!("2.1.0"), &json!("error"))
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "my%20src/%C3%A9%231.py"},
            "region": {"startLine": 2, "startColumn": 5, "endColumn": 21},
        })
    );
    let index = usize::try_from(result["ruleIndex"].as_u64().unwrap()).unwrap();
    let rule = &tool["driver"]["rules"][index];
    assert_eq!((&rule["id"], &result["ruleId"]), (&json!("missing-name"), &json!("missing-name")));
    assert_eq!(rule["shortDescription"]["text"], "A name in a module or class is absent.");
}

#[test]
fn markdown_has_a_row_for_each_cause_and_the_advice() {
    let folder = project(&[("a.py", BROKEN), ("b.py", BROKEN), PIN]);
    let text = run(folder.path(), &["--format", "markdown"]).stdout;
    let rows: Vec<_> = text.lines().filter(|line| line.starts_with("| `")).collect();
    assert_eq!(rows.len(), 1, "{text}");
    assert!(rows[0].starts_with("| `missing-name` | `cutlass.cute.core.ThrMma` does not exist"));
    assert!(rows[0].ends_with("| nvidia-cutlass-dsl 4.6.0 | `a.py:2 b.py:2` |"));
    assert!(text.contains("\n    nvidia-cutlass-dsl>=4.5.2,<4.6\n") && text.ends_with("\n```\n"));

    let clean = run(folder.path(), &["--format", "markdown", "--range", "==4.5.2"]);
    assert!(clean.status == 0 && clean.stdout.contains("no errors") && !clean.stdout.contains('|'));
}

#[cfg(unix)]
#[test]
fn a_name_cannot_end_or_start_an_annotation() {
    let folder = project(&[("a,line=9::%0A\n::error::b.py", BROKEN), PIN]);
    let text = run(folder.path(), &["--format", "github"]).stdout;
    assert_eq!(text.lines().count(), 2, "{text}");
    assert!(text.contains(",file=a%2Cline=9%3A%3A%250A\u{fffd}%3A%3Aerror%3A%3Ab.py,line=2,"));
}

#[cfg(unix)]
#[test]
fn nothing_from_a_file_drives_the_terminal() {
    const ACTIVE: &str =
        "\u{1b}\u{7}\u{8}\u{7f}\u{85}\u{9b}\u{61c}\u{200e}\u{200f}\u{2028}\u{202e}\u{2066}";
    let code = format!(
        "import cutlass.cute as cute\ncute.core.ThrMma  # {ACTIVE}\ncute.arch.fence_proxy('{ACTIVE}')\n"
    );
    let (name, torn) = (format!("a{ACTIVE}.py"), format!("b{ACTIVE}.py"));
    let folder = project(&[(&*name, &*code), (&torn, &format!("import cutlass\n{ACTIVE}")), PIN]);
    let missing = format!("missing{ACTIVE}");
    for arguments in [
        &["--format", "full"][..],
        &["--format", "concise"],
        &["--format", "github"],
        &["--format", "markdown"],
        &["--format", "sarif"],
        &["--format", "json"],
        &["diff", "dsl", "4.5.2", "4.6.0", "--used-by", ".", "--format", "json"],
        &["diff", "dsl", "4.5.2", "4.6.0", "--used-by", "."],
        &[&missing],
    ] {
        // With colour off, escape sequences would be stripped whatever their source.
        let mut coloured = command(folder.path());
        let output = coloured
            .args(arguments)
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = regex_lite::Regex::new("\u{1b}\\[[0-9;]*m").unwrap().replace_all(&text, "");
        let stand_ins = ["\u{fffd}", "\\u202e", "%E2%80%AE"];
        assert!(stand_ins.iter().any(|shown| text.contains(shown)), "{arguments:?}: {text}");
        assert_eq!(text.chars().find(|letter| ACTIVE.contains(*letter)), None, "{arguments:?}");
    }
}

#[test]
fn colour_is_for_terminals_and_never_in_a_document() {
    let is_coloured = |format, variables: &[&str]| {
        let mut command = command(&repository());
        command.args(["corpus/example", "--format", format]);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
            .envs(variables.iter().map(|name| (name, "1")))
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(is_coloured("full", &["CLICOLOR_FORCE"]));
    assert!(!is_coloured("full", &[]) && !is_coloured("full", &["CLICOLOR_FORCE", "NO_COLOR"]));
    for format in ["json", "sarif", "markdown"] {
        assert!(!is_coloured(format, &["CLICOLOR_FORCE"]), "{format}");
    }
}

#[test]
fn markdown_counts_the_hidden_findings_in_its_opening() {
    let folder = project(&[
        ("requirements.txt", "nvidia-cutlass-dsl==4.9.0\n"),
        ("k.py", "import cutlass\ncutlass.nothing  # dslcheck: ignore[missing-name]\n"),
    ]);
    let text = run(folder.path(), &["--format", "markdown"]).stdout;
    assert!(text.contains("no errors. Hidden: 1 finding by comments.\n"), "{text}");
}
