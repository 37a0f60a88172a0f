//! The files of conda, pixi and pipenv.

use super::KERNEL;
use super::files::{BOTH, assert_all, releases, spelled};
use crate::support::{check, project, run};

/// The file after `compat --pin` has raised the floor to 4.8.
pub(super) fn pinned(name: &str, text: &str) -> String {
    let code = ("new.py", "import cutlass.memory\n".to_string());
    let folder = project(&[code, (name, spelled(text))]);
    run(folder.path(), &["compat", "--write", "--pin"]);
    let edited = std::fs::read_to_string(folder.path().join(name)).unwrap();
    edited.replace("nvidia-cutlass-dsl", "DSL")
}

#[test]
fn environment_yml() {
    assert_all(
        "environment.yml",
        BOTH,
        &[
            "name: café\ndependencies:\n  - python=3.12\n  - pip\n  - pip:\n    - torch\n    - DSL~=4.5.2  # why\n",
            "dependencies:\n- pip:\n  - --index-url https://example.org\n  - \"DSL>=4.5.2,<4.6\"\n  - # gone\n",
            "dependencies: [pip, {pip: ['DSL~=4.5.2']}]",
            "dependencies:\n- pip:\n  - -r deps/gpu.txt\n",
            "dependencies:\n- conda-forge::DSL >= 4.5.2, < 4.6\n",
            "dependencies:\n- DSL=4.5\n- DSL>4.5.1\n",
            "dependencies:\n- DSL 4.5.2|4.5.3 py312_0\n",
            "dependencies:\n- DSL[version='>=4.5.2,<4.6']\n",
        ],
    );
    let exported = "dependencies:\n- DSL=4.5.2=py312_0\nprefix: /opt/env";
    assert_eq!(releases(&[("environment.yaml", exported)], &[]), "4.5.2");
}

#[test]
fn further_environment_files_are_like_extras() {
    let files = [
        ("environment-old.yml", "dependencies:\n- pip:\n  - DSL==4.5.2"),
        ("env_new.yaml", "dependencies:\n- pip:\n  - DSL==4.5.3"),
        ("env.yml", "{% for other in tools %}"),
    ];
    assert_eq!(releases(&files, &[]), BOTH);
    assert_eq!(releases(&files, &["--extra", "old"]), "4.5.2");
    assert_eq!(releases(&files, &["--range", "env_new.yaml"]), "4.5.3");
}

#[test]
fn pixi_toml() {
    let texts = [
        "[pypi-dependencies]\ntorch = '*'\napp = { path = '.', editable = true }\nDSL = '~=4.5.2'",
        "[pypi-dependencies.DSL]\nversion = '>=4.5.2, <4.6'",
        "[dependencies]\npython = '3.12.*'\nDSL = { version = '4.5.2|4.5.3', channel = 'c' }",
        "[pypi-dependencies]\nDSL = '==4.2.0'\n[target.linux-64.pypi-dependencies]\nDSL = '~=4.5.2'\n[target.win-64.pypi-dependencies]\nDSL = '*'",
        "[workspace]\nplatforms = ['linux-64', 'linux-aarch64']\n[pypi-dependencies]\nDSL = '==4.5.2'\n[target.linux-aarch64.pypi-dependencies]\nDSL = '==4.5.3'",
        "[feature.a.pypi-dependencies]\nDSL = '>=4.5.2'\n[feature.b.pypi-dependencies]\nDSL = '<4.6'\n[environments]\ngpu = ['a', 'b']",
        "[pypi-dependencies]\nDSL = '==4.5.2'\n[feature.a.pypi-dependencies]\nDSL = '==4.5.3'\n[environments]\nnew = { features = ['a'], no-default-feature = true }",
        "[feature.unused.pypi-dependencies]\nDSL = '~=4.5.2'",
        "[pypi-dependencies]\nDSL = '==4.2.0'\n[pypi-options.dependency-overrides]\nDSL = '~=4.5.2'",
    ];
    assert_all("pixi.toml", BOTH, &texts);
    assert_all("pyproject.toml", BOTH, &["[tool.pixi.pypi-dependencies]\nDSL = '~=4.5.2'"]);
}

#[test]
fn pipfile() {
    let texts = [
        "[packages]\nDSL = '~=4.5.2'",
        "[packages]\ntorch = '*'\n[dev-packages]\nDSL = { version = '~=4.5.2' }",
    ];
    assert_all("Pipfile", BOTH, &texts);
}

#[test]
fn what_is_published_wins_over_an_environment() {
    let conda = ("environment.yml", "dependencies:\n- pip:\n  - DSL==4.2.0");
    assert_eq!(releases(&[conda, ("requirements.txt", "DSL~=4.5.2")], &[]), BOTH);
}

#[test]
fn a_fault_is_named_only_in_a_file_that_matters() {
    for (name, text, cause) in [
        ("environment.yml", "dependencies:\n- pip:\n\t- DSL==4.5.2", "environment.yml:3: "),
        (
            "environment.yml",
            "dependencies:\n- pip:\n  - DSL=4.5.2",
            "environment.yml:3: cannot read",
        ),
        ("pixi.toml", "[pypi-dependencies]\nDSL = 4.5", "pixi.toml:2: "),
    ] {
        run(project(&[KERNEL, (name, &spelled(text))]).path(), &[]).assert_refused(cause);
        let report = check(project(&[KERNEL, (name, text)]).path(), &[]);
        assert!(report.findings.iter().map(|one| &one.rule).eq(["undeclared-dependency"]));
    }
}

#[test]
fn a_pin_keeps_the_file_valid() {
    for (name, text) in [
        ("environment.yml", "# é\ndependencies:\n- pip:\n  - DSL>=4.5  # why\n"),
        ("environment.yml", "dependencies: [{pip: ['DSL>=4.5']}]"),
        ("pixi.toml", "[pypi-dependencies]\nDSL = { version = '>=4.5', extras = ['cu13'] }"),
        ("Pipfile", "[packages]\nDSL = \">=4.5\""),
    ] {
        assert_eq!(pinned(name, text), text.replace("4.5", "4.8.0"));
    }
    let unquoted = "dependencies: [{pip: [DSL<5]}]";
    assert_eq!(pinned("environment.yml", unquoted), unquoted);
}
