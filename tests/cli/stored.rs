//! Settings, a baseline and reports as earlier releases had them. Later ones must honour them.

use std::fs;

use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{check, project, repository, run};

fn stored(name: &str) -> String {
    fs::read_to_string(repository().join("tests/stored/project-1").join(name)).unwrap()
}

/// What the baseline and the report were made from, with `--arch sm_80`.
fn old_project() -> TempDir {
    let code = "import quack.activation\nfrom cutlass import cute\ncute.core.ThrMma\ncute.typo\n\
        cute.arch.elect_one()\nquack.activation.sub_packed_f32x2\n";
    let range = "nvidia-cutlass-dsl>=4.5.3,<=4.7.1\nquack-kernels>=0.5.0,<=0.6.5\n";
    project(&[("old.py", code), ("requirements.txt", range)])
}

#[test]
fn every_setting_keeps_its_effect() {
    let code =
        "from cutlass import cute  # dslcheck: ignore\ncute.make_layout()\ncute.arch.elect_one()\n";
    let snapshot = "recorded/nvidia-cutlass-dsl.txt";
    let folder = project(&[
        ("pyproject.toml", &*stored("settings.toml")),
        (snapshot, &stored(snapshot)),
        ("ci/known.json", &stored("baseline.json").replace("old.py", "src/old.py")),
        ("other.py", code),
        ("src/a.py", code),
        ("src/a_generated.py", code),
        ("src/future.py", "from cutlass import novel"),
        ("src/hopper/a.py", code),
        ("src/old.py", "from cutlass import cute\ncute.typo"),
    ]);
    let report = check(folder.path(), &[]);
    assert_eq!(
        report.names().iter().join(" "),
        "4.0.99/cu12 4.5.2/cu12 4.6.0.dev0/cu12 4.6.0/cu12"
    );
    let found = report.findings.iter().map(|it| format!("{} {} {}", it.path, it.level, it.rule));
    assert_eq!(
        found.collect_vec(),
        [
            "src/a.py warning bad-call",
            "src/a.py error unsupported-arch",
            "src/hopper/a.py error bad-call"
        ]
    );
}

#[test]
fn a_baseline_hides_what_it_held_and_no_more() {
    let folder = old_project();
    let errors = |arguments: &[&str]| {
        check(folder.path(), arguments).errors().map(|error| error.line).dedup().collect_vec()
    };
    assert_eq!(errors(&["--arch", "sm_80"]), [1, 3, 4, 5, 6]);
    for name in ["baseline.json", "baseline-2.json"] {
        fs::write(folder.path().join("dslcheck-baseline.json"), stored(name)).unwrap();
        assert_eq!(errors(&["--arch", "sm_80"]), [0; 0], "{name}");
        assert_eq!(errors(&["--arch", "sm_86"]), [5], "{name}");
        assert!(errors(&["--range", "==4.8.0"]).contains(&3), "{name}");
    }
}

/// Whether `now` has every field of `then`, with the same type. Wording and counts may change.
fn has_fields(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, old)| now.get(key).is_some_and(|new| has_fields(new, old)))
        }
        (Value::Array(now), Value::Array(then)) => {
            then.iter().all(|old| now.iter().any(|new| has_fields(new, old)))
        }
        _ => then.is_null() || std::mem::discriminant(now) == std::mem::discriminant(then),
    }
}

#[test]
fn every_field_of_the_json_is_still_produced() {
    let output = run(old_project().path(), &["--arch", "sm_80", "--format", "json"]).stdout;
    let [now, then] =
        [&output, &stored("report.json")].map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert!(has_fields(&now, &then), "{output}");
    for field in ["schema", "environments", "advice"] {
        assert!(!then[field].is_null() && now[field] == then[field], "{field}");
    }
}

#[test]
fn so_is_every_field_of_the_other_commands() {
    for (folder, arguments) in [
        ("corpus/example", "diff quack 0.6.0 0.6.1"),
        ("corpus/example", "history cute.arch.fmin"),
        ("corpus/example", "matrix --range >=4.5.3,<=4.6.0"),
        ("tests/stored/records-1", "verify --compare ."),
        ("corpus/binaries", "wheel partial.so --gpu sm_86,sm_120"),
    ] {
        let arguments = arguments.split(' ').chain(["--format", "json"]).collect_vec();
        let sample = repository().join(format!("tests/stored/json-1/{}.json", arguments[0]));
        let output = run(&repository().join(folder), &arguments).stdout;
        let [now, then] = [&output, &fs::read_to_string(sample).unwrap()]
            .map(|text| serde_json::from_str::<Value>(text).unwrap());
        assert!(now["schema"] == then["schema"] && has_fields(&now, &then), "{output}");
    }
}

/// They have no version of their own, so what is new about them is a name.
#[test]
fn settings_and_comments_from_a_later_release_ask_for_an_upgrade() {
    for (settings, comment) in [
        ("telemetry = false", ""),
        ("rules = { quantum-drift = 'off' }", ""),
        ("", "# dslcheck: teleport"),
    ] {
        let settings = format!("[tool.dslcheck]\n{settings}");
        let folder =
            project(&[("pyproject.toml", settings), ("a.py", format!("import cutlass {comment}"))]);
        run(folder.path(), &[]).assert_refused("upgrade dslcheck");
    }
}
