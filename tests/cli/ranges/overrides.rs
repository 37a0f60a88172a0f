//! uv's overrides and constraints.

use super::environments::pinned;
use super::files::{BOTH, releases, spelled};
use crate::support::{check, project, run};

fn manifest(dependencies: &str, uv: &str) -> String {
    format!("[project]\nname = 'app'\ndependencies = [{dependencies}]\n[tool.uv]\n{uv}\n")
}

fn installed(dependencies: &str, uv: &str) -> String {
    releases(&[("pyproject.toml", &manifest(dependencies, uv))], &[])
}

#[test]
fn an_application_gets_what_uv_installs() {
    for (dependencies, uv, expected) in [
        ("'DSL==4.2.0'", "override-dependencies = ['torch', 'DSL~=4.5.2']", BOTH),
        ("'DSL>=4.5.2'", "constraint-dependencies = ['DSL<4.6', 'QUACK<0.3']", BOTH),
        ("'vllm'", "override-dependencies = ['DSL==4.5.2']", "4.5.2"),
        ("'DSL~=4.5.2'", "override-dependencies = [\"DSL; sys_platform == 'never'\"]", BOTH),
        ("'DSL>=4.5.3,<=4.6.0'", "prerelease = 'allow'", "4.5.3 4.6.0.dev0 4.6.0"),
        ("'QUACK==0.6.4'", "override-dependencies = ['DSL==4.7.0']", "4.7.0/0.6.4"),
        (
            "'QUACK==0.6.4'",
            "override-dependencies = [{ package.name = 'QUACK', dependencies = ['DSL==4.7.0'] }]",
            "4.7.0/0.6.4",
        ),
        (
            "'DSL==4.6.2', 'QUACK'",
            "sources.QUACK = { git = 'https://example.org/q' }",
            "4.6.2/0.6.4",
        ),
    ] {
        assert_eq!(installed(dependencies, uv), expected, "{uv}");
    }
}

#[test]
fn a_library_keeps_the_range_that_its_users_get() {
    let built = "\n[build-system]\nrequires = []";
    let constraint = "constraint-dependencies = ['DSL<4.5.3']";
    assert_eq!(installed("'DSL~=4.5.2'", &format!("{constraint}{built}")), BOTH);
    assert_eq!(
        installed("'DSL~=4.5.2'", &format!("{constraint}\npackage = false{built}")),
        "4.5.2"
    );
    let replaced = format!("override-dependencies = ['DSL==4.5.3']{built}");
    assert_eq!(installed("'DSL==4.5.2'", &replaced), BOTH);
}

#[test]
fn the_root_of_a_workspace_speaks_for_its_members() {
    let root =
        manifest("", "workspace.members = ['libs/*']\noverride-dependencies = ['DSL==4.5.3']");
    let member = manifest("'DSL==4.2.0'", "override-dependencies = ['DSL==4.4.0']");
    let files = [
        ("pyproject.toml", &*root),
        ("libs/a/pyproject.toml", &member),
        ("libs/a/k.py", "import cutlass"),
    ];
    assert_eq!(releases(&files, &["libs/a"]), "4.5.3");
}

#[test]
fn uv_toml_holds_for_a_list_of_requirements() {
    let files =
        [("requirements.txt", "DSL>=4.5.2"), ("uv.toml", "constraint-dependencies = ['DSL<4.6']")];
    assert_eq!(releases(&files, &[]), BOTH);
}

#[test]
fn a_forced_pair_is_judged_but_stays_in_its_own_folder() {
    let forced = spelled(&manifest("'QUACK==0.4.1'", "override-dependencies = ['DSL==4.6.2']"));
    let lock = spelled(
        "[[package]]\nname = 'DSL'\nversion = '4.5.2'\n[[package]]\nname = 'QUACK'\nversion = '0.6.5'",
    );
    let folder = project(&[
        ("a/pyproject.toml", &*forced),
        ("a/k.py", "import quack"),
        ("b/poetry.lock", &lock),
        ("b/k.py", "import quack"),
        ("c/requirements.txt", "quack-kernels==0.6.5\nnvidia-cutlass-dsl<=4.7.0"),
        ("c/k.py", "import quack"),
    ]);
    let report = check(folder.path(), &["--flavor", "cu12"]);
    assert!(report.names().iter().eq(["4.5.2/cu12/0.6.5", "4.6.2/cu12/0.4.1", "4.7.0/cu12/0.6.5"]));
    let errors = report.errors().map(|one| (&*one.rule, &*one.path));
    assert!(errors.eq([("broken-dependency", "a/k.py"), ("broken-dependency", "b/k.py")]));
}

#[test]
fn a_repair_under_another_range_keeps_the_forced_pair_working() {
    let forced = spelled(&manifest("'QUACK==0.6.4'", "override-dependencies = ['DSL==4.7.0']"));
    let code = "import cutlass.cute as cute\ncute.core.ThrMma\n";
    let folder = project(&[("pyproject.toml", &*forced), ("k.py", code)]);
    assert_eq!(run(folder.path(), &["compat", "--write", "--range", "4.9.0"]).status, 0);
    assert_eq!(check(folder.path(), &[]).errors().count(), 0);
}

#[test]
fn a_pin_edits_the_override() {
    let text = manifest("'QUACK==0.6.4'", "override-dependencies = ['DSL>=4.7']");
    let expected = text.replace("4.7", "4.8.0").replace("QUACK", "quack-kernels");
    assert_eq!(pinned("pyproject.toml", &text), expected);
}
