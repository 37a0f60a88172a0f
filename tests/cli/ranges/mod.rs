//! From requirements to environments.

mod environments;
mod files;
mod folders;
mod guesses;
mod locks;
mod overrides;
mod scripts;
mod supported;
mod unread;

use crate::support::{Environment, check, project, run};

const KERNEL: (&str, &str) = ("kernel.py", "import cutlass\n");

fn environments(files: &[(&str, &str)], arguments: &[&str]) -> String {
    let folder = project(&[files, &[KERNEL]].concat());
    let names = check(folder.path(), arguments)
        .environments
        .iter()
        .map(Environment::name)
        .collect::<Vec<_>>();
    names.join(" ")
}

fn allowed(requirements: &str) -> String {
    environments(&[("requirements.txt", requirements)], &[])
}

#[test]
fn both_flavors_are_in_range_where_a_release_has_both() {
    assert_eq!(allowed("nvidia-cutlass-dsl>=4.3.5,<=4.4.0"), "4.3.5/cu12 4.4.0/cu12 4.4.0/cu13");
    assert_eq!(
        environments(&[], &["--range", "nvidia-cutlass-dsl==4.4.0", "--flavor", "cu13"]),
        "4.4.0/cu13"
    );
}

#[test]
fn the_cu13_extra_rules_out_cu12_only_before_both_are_installed() {
    assert_eq!(
        allowed("nvidia-cutlass-dsl[cu13]>=4.5.3,<=4.6.0"),
        "4.5.3/cu13 4.6.0/cu12 4.6.0/cu13"
    );
    assert_eq!(allowed("nvidia-cutlass-dsl-libs-cu13==4.5.3"), "4.5.3/cu13");
}

#[test]
fn a_pre_release_must_be_named_asked_for_or_pinned_by_quack() {
    let with = |range, more: &[&str]| {
        environments(&[("requirements.txt", range)], &[&["--flavor", "cu12"], more].concat())
    };
    assert_eq!(with("nvidia-cutlass-dsl>=4.5.3,<=4.6.0", &[]), "4.5.3/cu12 4.6.0/cu12");
    assert_eq!(
        with("nvidia-cutlass-dsl>=4.5.3,<=4.6.0", &["--pre"]),
        "4.5.3/cu12 4.6.0.dev0/cu12 4.6.0/cu12"
    );
    assert_eq!(with("nvidia-cutlass-dsl>=4.6.0.dev0,<=4.6.0", &[]), "4.6.0.dev0/cu12 4.6.0/cu12");
    assert_eq!(
        with("nvidia-cutlass-dsl>=4.5.3,<=4.6.0\nquack-kernels>=0.5.0,<=0.5.1", &[]),
        "4.5.3/cu12/0.5.0 4.6.0.dev0/cu12/0.5.1 4.6.0/cu12/0.5.0"
    );
}

#[test]
fn quack_alone_declares_the_dsl() {
    let folder = project(&[KERNEL, ("requirements.txt", "quack-kernels==0.6.4")]);
    let report = check(folder.path(), &[]);
    assert!(report.findings.is_empty());
    assert!(report.names().iter().eq(["4.6.2/cu12/0.6.4", "4.6.2/cu13/0.6.4"]));
}

#[test]
fn every_spelling_gives_the_same_range() {
    for text in [
        "Nvidia_CUTLASS.DSL == 4.3.5  # pinned",
        "\u{feff}torch\r\nnvidia-cutlass-dsl~=4.3.5\r\n",
        "--extra-index-url wheels\n-e .\nnvidia-cutlass-dsl==4.3.5 \\\n    --hash=sha256:00",
        "nvidia-cutlass-dsl==4.3.*\nnvidia-cutlass-dsl>4.3.3,!=4.3.4",
        "nvidia-cutlass-dsl==4.3.5; sys_platform == 'linux'\nnvidia-cutlass-dsl==4.2.0; sys_platform == 'darwin'",
    ] {
        assert_eq!(allowed(text), "4.3.5/cu12", "{text}");
    }
}

#[test]
fn includes_and_constraints_are_followed() {
    let files = [
        ("requirements.txt", "-r deps/gpu.txt"),
        ("deps/gpu.txt", "-c limits.txt\nnvidia-cutlass-dsl>=4.3.5"),
        ("deps/limits.txt", "nvidia-cutlass-dsl<4.4\nquack-kernels<0.3"),
    ];
    assert_eq!(environments(&files, &[]), "4.3.5/cu12");
}

#[test]
fn the_command_line_wins_over_the_settings_and_those_over_the_files() {
    let dependencies = "[project]\ndependencies = ['nvidia-cutlass-dsl==4.3.1']\n";
    let settings = format!("{dependencies}[tool.dslcheck]\nrange = 'ci.txt'\nflavors = ['cu13']\n");
    let files = |pyproject| {
        [
            ("pyproject.toml", pyproject),
            ("requirements.txt", "nvidia-cutlass-dsl==4.3.0"),
            ("ci.txt", "nvidia-cutlass-dsl==4.5.0"),
        ]
    };
    assert_eq!(environments(&files("[project]\nname = 'x'"), &[]), "4.3.0/cu12");
    assert_eq!(environments(&files(dependencies), &[]), "4.3.1/cu12");
    assert_eq!(environments(&files(&settings), &[]), "4.5.0/cu13");
    assert_eq!(
        environments(&files(&settings), &["--range", "==4.4.2", "--flavor", "cu12"]),
        "4.4.2/cu12"
    );
}

#[test]
fn the_only_sub_project_gives_the_range() {
    let files = [
        ("pyproject.toml", "[project]\nname = 'x'"),
        ("lib/cute/pyproject.toml", "[project]\ndependencies = ['nvidia-cutlass-dsl==4.3.1']"),
    ];
    assert_eq!(environments(&files, &[]), "4.3.1/cu12");
}

#[test]
fn one_extra_with_cu13_does_not_bind_the_others() {
    let extras = "[project.optional-dependencies]\ncu12 = ['nvidia-cutlass-dsl>=4.5']\ncu13 = ['nvidia-cutlass-dsl[cu13]>=4.6.2']";
    let folder = project(&[
        ("pyproject.toml", extras),
        ("kernel.py", "from cutlass.cute.core import ThrMma"),
    ]);
    assert_eq!(
        check(folder.path(), &[]).advice.unwrap().requirements,
        ["nvidia-cutlass-dsl>=4.5.0,<4.6"]
    );
}

#[test]
fn the_paths_setting_chooses_the_files() {
    let settings = "[tool.dslcheck]\nrange = ['nvidia-cutlass-dsl==4.5.0']\npaths = ['lib']";
    let broken = "import cutlass.memory";
    let folder =
        project(&[("pyproject.toml", settings), ("lib/a.py", broken), ("old/b.py", broken)]);
    assert!(
        check(folder.path(), &[]).findings.iter().map(|finding| &finding.path).eq(["lib/a.py"])
    );
    assert!(
        check(folder.path(), &["old"])
            .findings
            .iter()
            .map(|finding| &finding.path)
            .eq(["old/b.py"])
    );
}

#[test]
fn an_empty_range_names_the_two_requirements() {
    for (first, second) in [
        ("nvidia-cutlass-dsl>=4.7", "quack-kernels==0.6.4"),
        ("nvidia-cutlass-dsl>=4.7", "nvidia-cutlass-dsl<4.6"),
    ] {
        let folder =
            project(&[KERNEL, ("requirements.txt", &format!("{first}\neinops\n{second}"))]);
        let report = check(folder.path(), &[]);
        let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
        assert_eq!(finding.rule, "unsatisfiable-range");
        assert!(
            finding.message.contains(first) && finding.message.contains(second),
            "{}",
            finding.message
        );
        assert!(run(folder.path(), &[]).stdout.contains("conflicts with this"));
    }
}

#[test]
fn what_no_snapshot_covers_is_never_a_silent_pass() {
    let folder = project(&[KERNEL]);
    let refused = run(folder.path(), &["--range", "nvidia-cutlass-dsl==9.1"]);
    assert_eq!(refused.status, 2);
    assert!(refused.stderr.contains("dslcheck snapshot"), "{}", refused.stderr);

    let direct = check(folder.path(), &["--range", "nvidia-cutlass-dsl @ file:///wheels/dsl"]);
    assert!(direct.findings.iter().map(|finding| &finding.rule).eq(["unknown-release"]));
    let undeclared = check(folder.path(), &[]);
    assert!(undeclared.findings.iter().map(|finding| &finding.rule).eq(["undeclared-dependency"]));
    assert_eq!(undeclared.environments.len(), 2);
}
