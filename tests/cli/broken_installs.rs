//! Installs whose files are not what their wheels say. `tests/real/` makes the same from real wheels.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use data_encoding::BASE64URL_NOPAD;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{check, project, run};

const PTH: &str = "dsl.pth";
const INIT: &str = "dsl/python/cutlass/__init__.py";
const CUTE: &str = "dsl/python/cutlass/cute.py";
const LIBRARY: &str = "dsl/python/cutlass/_ir.so";

struct Environment(TempDir);

impl Environment {
    fn new() -> Self {
        let files =
            [("k.py", "import cutlass"), ("my env/pyvenv.cfg", ""), ("my env/bin/python3.12", "")];
        Self(project(&files))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("my env/lib/python3.12/site-packages").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Writes the files over any that are there, as installers do.
    fn install(&self, name: &str, version: &str, requires: &[&str], files: &[(&str, &str)]) {
        let spelled = |name: &str| name.replace("DSL", "nvidia-cutlass-dsl");
        let info = format!("{}-{version}.dist-info", spelled(name).replace('-', "_"));
        let requires = requires.iter().map(|line| format!("Requires-Dist: {line}\n")).join("");
        let metadata = format!("Name: {name}\nVersion: {version}\n{requires}");
        self.write(&format!("{info}/METADATA"), &spelled(&metadata));
        self.write(&format!("{info}/INSTALLER"), "uv");
        let mut record = "../../../bin/gone,,\r\ndsl/__pycache__/gone.pyc,,\r\n".to_string();
        for (path, text) in files {
            self.write(path, text);
            let hash = BASE64URL_NOPAD.encode(&Sha256::digest(text));
            write!(record, "{path},sha256={hash},{}\r\n", text.len()).unwrap();
        }
        self.write(&format!("{info}/RECORD"), &record);
    }

    /// The wheels as they are laid out in 4.4 and 4.5, in this order.
    fn with(version: &str, parts: &[&str]) -> Self {
        let environment = Self::new();
        environment.install(
            "DSL",
            version,
            &["DSL-libs-base", "DSL-libs-cu13; extra == 'cu13'"],
            &[],
        );
        for part in parts {
            environment.add(part, version);
        }
        environment
    }

    fn add(&self, part: &str, version: &str) {
        let own = format!("# {part} {version}");
        let files =
            [(PTH, "dsl/python"), (INIT, ""), (CUTE, &own), (LIBRARY, &own), ("dsl/a.h", "")];
        self.install(&format!("DSL-libs-{part}"), version, &[], &files);
    }

    /// The environments, and then each finding's level and message.
    fn judged(&self) -> String {
        let report = check(self.0.path(), &["--installed", "my env"]);
        let findings = report.findings.iter().map(|one| format!("{}: {}", one.level, one.message));
        report.names().into_iter().chain(findings).join(" ").replace("nvidia-cutlass-dsl", "DSL")
    }

    fn commands(&self) -> Vec<String> {
        let report = run(self.0.path(), &["--installed", "my env"]).stdout;
        let lines =
            report.lines().filter(|line| line.starts_with("    ") && line.contains("install "));
        let short = |line: &str| line.trim().replace("nvidia-cutlass-dsl", "DSL");
        lines.map(|line| short(line).replace("'my env/bin/python3.12'", "PYTHON")).collect()
    }
}

#[test]
fn a_sound_install_is_judged_by_the_wheel_on_top() {
    assert_eq!(Environment::with("4.5.2", &["base"]).judged(), "4.5.2/cu12");
    assert_eq!(Environment::with("4.5.2", &["base", "cu13"]).judged(), "4.5.2/cu13");
    assert_eq!(Environment::with("4.5.2", &["cu13"]).judged(), "4.5.2/cu13");
}

#[test]
fn the_wrong_wheel_on_top_is_the_flavor_that_loads() {
    let environment = Environment::with("4.5.2", &["cu13", "base"]);
    assert_eq!(
        environment.judged(),
        "4.5.2/cu12 error: DSL-libs-base has overwritten DSL-libs-cu13, in all 2 files that differ"
    );
    assert_eq!(
        environment.commands(),
        [
            "uv pip uninstall --python PYTHON DSL DSL-libs-base DSL-libs-cu13",
            "uv pip install --python PYTHON 'DSL==4.5.2'",
            "uv pip install --python PYTHON --no-deps 'DSL-libs-cu13==4.5.2'",
        ]
    );
}

#[test]
fn each_kind_of_damage_is_named() {
    let damaged = |damage: &dyn Fn(&Environment)| {
        let environment = Environment::with("4.5.2", &["base", "cu13"]);
        damage(&environment);
        environment.judged()
    };
    let removed = |name: &str| damaged(&|it| fs::remove_file(it.path(name)).unwrap());
    for (found, expected) in [
        (removed(PTH), "error: dsl.pth is missing, so `import cutlass` fails"),
        (removed(LIBRARY), "error: dsl/python/cutlass/_ir.so of DSL-libs-base 4.5.2 and"),
        (removed("dsl/a.h"), "warning: dsl/a.h of"),
        (damaged(&|it| it.write(CUTE, "# cu13 4.5.0")), "4.5.2 was changed after the install"),
        (damaged(&|it| it.write(LIBRARY, "# base 4.5.2")), "error: the install mixes two flavors"),
        (damaged(&|it| it.write("cutlass.py", "")), "error: `import cutlass` finds cutlass.py"),
        (
            damaged(&|it| it.add("base", "4.4.2")),
            "4.4.2/cu12 error: the wheels of DSL are of different",
        ),
        (Environment::with("4.5.2", &[]).judged(), "error: DSL 4.5.2 needs DSL-libs-base"),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn pip_removes_two_records_of_one_name_in_turn() {
    let environment = Environment::with("4.5.2", &["base"]);
    environment.add("base", "4.4.2");
    environment.install("pip", "26.0", &[], &[]);
    environment.write("nvidia_cutlass_dsl-4.5.2.dist-info/INSTALLER", "pip\n");
    assert_eq!(
        environment.commands(),
        [
            "PYTHON -m pip uninstall -y DSL DSL-libs-base",
            "PYTHON -m pip uninstall -y DSL-libs-base",
            "PYTHON -m pip install 'DSL==4.5.2'",
        ]
    );
}

#[test]
fn another_wheel_with_the_same_module_is_removed() {
    let environment = Environment::with("4.5.2", &["base"]);
    environment.install("nvidia-cutlass", "3.9", &[], &[("cutlass/__init__.py", "")]);
    assert_eq!(environment.commands(), ["uv pip uninstall --python PYTHON nvidia-cutlass"]);
}

#[test]
fn conda_may_change_files_after_it_has_recorded_them() {
    let environment = Environment::with("4.5.2", &["base"]);
    environment.write("nvidia_cutlass_dsl_libs_base-4.5.2.dist-info/INSTALLER", "conda");
    environment.write(LIBRARY, "relocated");
    assert_eq!(environment.judged(), "4.5.2/cu12");
}

#[test]
fn a_broken_quack_is_an_error_only_for_its_importers() {
    let environment = Environment::with("4.5.2", &["base"]);
    environment.install("quack-kernels", "0.5.0", &["DSL"], &[("quack/__init__.py", "")]);
    fs::remove_file(environment.path("quack/__init__.py")).unwrap();
    assert!(environment.judged().starts_with("4.5.2/cu12/0.5.0 warning: quack/__init__.py"));
    fs::write(environment.0.path().join("k.py"), "import quack").unwrap();
    assert!(environment.judged().contains(" error: quack/__init__.py"));
    assert_eq!(
        environment.commands()[1],
        "uv pip install --python PYTHON --no-deps 'quack-kernels==0.5.0'"
    );
}

#[test]
fn a_release_that_no_snapshot_covers_can_still_be_broken() {
    let environment = Environment::with("9.0.0", &["base"]);
    fs::remove_file(environment.path(PTH)).unwrap();
    assert!(environment.judged().contains("error: dsl.pth is missing"));
}

#[test]
fn what_an_imported_library_needs_must_be_there_and_whole() {
    let environment = Environment::with("4.9.0", &["base"]);
    fs::write(environment.0.path().join("k.py"), "import flash_attn.cute").unwrap();
    let findings = || {
        let report = check(environment.0.path(), &["--installed", "my env"]);
        let found = report.findings.iter().map(|it| format!("{}: {}", it.level, it.message));
        found.sorted().collect_vec()
    };
    environment.install("flash-attn-4", "4.0.0b43", &[], &[("flash_attn/cute/__init__.py", "")]);
    assert_eq!(
        findings(),
        [
            "error: flash-attn-4 needs quack-kernels, which is not installed",
            "warning: flash-attn-4 needs apache-tvm-ffi, which is not installed"
        ]
    );
    environment.install("quack-kernels", "0.6.5", &[], &[("quack/__init__.py", "")]);
    environment.install("apache-tvm-ffi", "0.1.16", &[], &[("tvm_ffi/__init__.py", "")]);
    assert_eq!(findings(), [""; 0]);
    fs::remove_file(environment.path("quack/__init__.py")).unwrap();
    assert_eq!(findings(), ["error: quack/__init__.py of quack-kernels 0.6.5 is missing"]);
}
