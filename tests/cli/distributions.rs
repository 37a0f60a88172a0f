//! Packages that are already built: wheels, unpacked distributions, and Python environments.

use itertools::Itertools;

use crate::support::{Report, check, command, project, run, write_wheel};

const METADATA: &str = "Metadata-Version: 2.4\r\nName: kernels\r\nVersion: 1.0\r\n\
    License: a text\r\n        \r\n        Requires-Dist: nvidia-cutlass-dsl==4.2.0\r\n\
    Requires-Dist: torch\r\nRequires-Dist: nvidia_cutlass_dsl (>=4.7.1,<=4.8.0)\r\n\
    Provides-Extra: new\r\nRequires-Dist: nvidia-cutlass-dsl>=4.8; python_version >= '3.9' and extra == \"new\"\r\n\
    \r\nRequires-Dist: nvidia-cutlass-dsl==4.3.0\r\n";
const CODE: [(&str, &str); 3] = [
    ("kernels/__init__.py", ""),
    ("kernels/prelude.py", "from cutlass import cute\n"),
    ("kernels/gemm.py", "from kernels.prelude import cute\nimport cutlass.memory\ncute.gone\n"),
];
const SITE: &str = ".venv/lib/python3.12/site-packages";

fn with_code<'a>(metadata: (&'a str, &'a str)) -> Vec<(&'a str, &'a str)> {
    [&CODE[..], &[metadata]].concat()
}

fn assert_checked_by_its_metadata(report: &Report, prefix: &str) {
    assert_eq!(report.names().iter().join(" "), "4.7.1/cu12 4.7.1/cu13 4.8.0/cu12 4.8.0/cu13");
    let found = report.findings.iter().map(|one| format!("{}:{}", one.path, one.line));
    assert_eq!(found.collect_vec(), [2, 3].map(|line| format!("{prefix}kernels/gemm.py:{line}")));
}

#[test]
fn a_wheel_is_checked_against_its_own_metadata() {
    let around = "[tool.dslcheck]\nrange = '==4.5.0'\nflavors = 'cu12'\nexclude = '*'";
    let folder = project(&[("pyproject.toml", around)]);
    write_wheel(&folder.path().join("k.whl"), &with_code(("k-1.0.dist-info/METADATA", METADATA)));
    assert_checked_by_its_metadata(&check(folder.path(), &["k.whl"]), "k.whl/");
    assert_eq!(check(folder.path(), &["k.whl", "--extra", "new"]).errors().count(), 1);
    assert_eq!(check(folder.path(), &["k.whl", "--range", "==4.9.0"]).environments.len(), 2);

    let newer = "Name: k\nRequires-Dist: nvidia-cutlass-dsl==4.9.0";
    write_wheel(&folder.path().join("l.whl"), &with_code(("k-2.dist-info/METADATA", newer)));
    let both = check(folder.path(), &["k.whl", "l.whl"]);
    assert_eq!((both.environments.len(), both.errors().count()), (6, 3));
}

#[test]
fn a_wheel_that_cannot_be_checked_is_refused() {
    let folder = project(&[("cut.whl", "PK"), ("a.py", ""), ("k.tar.gz", "")]);
    write_wheel(&folder.path().join("bare.whl"), &CODE);
    write_wheel(&folder.path().join("empty.whl"), &[("k.dist-info/METADATA", METADATA)]);
    for (arguments, expected) in [
        (&["cut.whl"][..], "not a zip archive"),
        (&["gone.whl"], "cannot read gone.whl"),
        (&["bare.whl"], "it has no .dist-info/METADATA"),
        (&["empty.whl"], "found no Python file"),
        (&["bare.whl", "a.py"], "in separate runs"),
        (&["k.tar.gz"], "unpack it"),
        (&["compat", "bare.whl"], "a wheel cannot be repaired"),
    ] {
        let refused = run(folder.path(), arguments);
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
    }
}

#[test]
fn an_unpacked_distribution_is_a_project_of_its_own() {
    for metadata in ["k-1.0.dist-info/METADATA", "PKG-INFO"] {
        let inside = with_code((metadata, METADATA))
            .into_iter()
            .map(|(name, text)| (format!("out/k/{name}"), text))
            .collect_vec();
        let outside =
            [("pyproject.toml", "[tool.dslcheck]\nrange = '==4.5.0'"), ("out/.gitignore", "*")];
        let folder = project(
            &inside.iter().map(|(name, text)| (&**name, *text)).chain(outside).collect_vec(),
        );
        assert_checked_by_its_metadata(&check(&folder.path().join("out/k"), &[]), "");
        assert_checked_by_its_metadata(&check(folder.path(), &["out/k/kernels"]), "out/k/");
    }
}

#[test]
fn in_a_source_distribution_the_files_that_can_be_edited_win() {
    let folder = project(
        &[
            with_code(("PKG-INFO", METADATA)),
            vec![("requirements.txt", "nvidia-cutlass-dsl==4.9.0")],
        ]
        .concat(),
    );
    assert_eq!(check(folder.path(), &[]).environments.len(), 2);
}

#[test]
fn a_source_distribution_may_hold_only_the_inner_package() {
    let folder = project(&[
        ("PKG-INFO", METADATA),
        ("pyproject.toml", "[tool.setuptools]\npackage-dir = { 'outer.inner' = '.' }"),
        ("__init__.py", ""),
        ("prelude.py", "from cutlass import cute"),
        ("gemm.py", "from outer.inner.prelude import cute\ncute.gone"),
    ]);
    assert!(check(folder.path(), &[]).errors().map(|one| &one.symbol).eq(["cutlass.cute.gone"]));
}

/// A project with `kernel.py`, and a `.venv` that holds the package `kernels` and these releases.
fn environment(releases: &[&str]) -> tempfile::TempDir {
    let record = CODE.map(|(name, _)| format!("{name},,\n")).concat();
    let mut installed = with_code(("kernels-1.0.dist-info/METADATA", METADATA));
    installed.push(("kernels-1.0.dist-info/RECORD", &record));
    let mut files = installed
        .iter()
        .map(|(name, text)| (format!("{SITE}/{name}"), text.to_string()))
        .collect_vec();
    for (name, version) in releases.iter().map(|release| release.split_once("==").unwrap()) {
        let path = format!("{SITE}/{}-{version}.dist-info/METADATA", name.replace('-', "_"));
        files.push((path, format!("Name: {name}\nVersion: {version}\n")));
    }
    let own = [
        (".venv/pyvenv.cfg", ""),
        (".venv/.gitignore", "*"),
        ("requirements.txt", "nvidia-cutlass-dsl>=4.8"),
        ("kernel.py", "import cutlass.memory\n"),
    ];
    project(&files.iter().map(|(name, text)| (&**name, &**text)).chain(own).collect_vec())
}

#[test]
fn the_installed_releases_are_the_range() {
    for (releases, expected) in [
        ("DSL==4.3.5", "4.3.5/cu12"),
        ("DSL==4.5.2 DSL-libs-base==4.5.2", "4.5.2/cu12"),
        ("DSL==4.5.2 DSL-libs-base==4.5.2 DSL-libs-cu13==4.5.2", "4.5.2/cu13"),
        ("DSL==4.5.2 quack_kernels==0.6.4", "4.5.2/cu12"),
        ("DSL==4.6.0.dev0", "4.6.0.dev0/cu12"),
        ("DSL==4.6.2+local DSL-libs-cu12==4.6.2 quack_kernels==0.6.4", "4.6.2/cu12/0.6.4"),
        ("DSL==4.6.2 DSL-libs-cu12==4.6.2 DSL-libs-cu13==4.6.2", "4.6.2/cu12 4.6.2/cu13"),
    ] {
        let releases = releases.replace("DSL", "nvidia-cutlass-dsl");
        let folder = environment(&releases.split(' ').collect_vec());
        let report = check(folder.path(), &["--installed", ".venv"]);
        assert_eq!(report.names().iter().join(" "), expected);
        assert!(report.errors().map(|one| &one.path).eq(["kernel.py"]), "{releases}");
    }
}

#[test]
fn a_quack_beside_the_wrong_dsl_is_an_error_for_its_importers() {
    let folder = environment(&["nvidia-cutlass-dsl==4.5.2", "quack-kernels==0.6.4"]);
    std::fs::write(folder.path().join("kernel.py"), "import quack").unwrap();
    let report = check(folder.path(), &["--installed", ".venv"]);
    assert!(report.errors().map(|one| &one.rule).eq(["unsatisfiable-range"]));
}

#[test]
fn the_active_environment_is_the_default() {
    let folder = environment(&["nvidia-cutlass-dsl==4.7.0"]);
    for subject in [&[][..], &["kernel.py"], &["."], &["kernels"]] {
        let mut command = command(folder.path());
        let output =
            command.env("VIRTUAL_ENV", ".venv").arg("--installed").args(subject).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(
            report.contains(&format!("installed in {SITE}\n  nvidia-cutlass-dsl 4.7.0,")),
            "{report}"
        );
        assert_eq!(report.contains("gemm.py"), subject == ["kernels"]);
    }
}

#[test]
fn an_installed_dependency_can_be_vetted() {
    let folder = environment(&["nvidia-cutlass-dsl==4.8.0"]);
    let by_name = check(folder.path(), &["kernels", "--installed", ".venv"]);
    assert!(by_name.errors().map(|one| &one.symbol).eq(["cutlass.cute.gone"]));
    let by_path = check(folder.path(), &[&format!("{SITE}/kernels")]);
    assert_checked_by_its_metadata(&by_path, &format!("{SITE}/"));
}

#[test]
fn what_is_not_installed_or_not_recorded_is_said() {
    for (release, subject, expected) in [
        ("torch==2.0", ".", "nvidia-cutlass-dsl is not installed in .venv"),
        ("nvidia-cutlass-dsl==9.1.0", ".", "`dslcheck snapshot nvidia-cutlass-dsl==9.1.0`"),
        ("nvidia-cutlass-dsl==4.8.0", "kernel", "did you mean `kernels`?"),
    ] {
        let refused = run(environment(&[release]).path(), &[subject, "--installed", ".venv"]);
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
    }

    let folder = environment(&["nvidia-cutlass-dsl==4.8.0", "quack-kernels==9.0"]);
    let report = check(folder.path(), &["--installed", ".venv"]);
    let help = report.findings.iter().exactly_one().unwrap().help.as_deref();
    assert_eq!(help, Some("run `dslcheck snapshot quack-kernels==9.0`"));
}

#[test]
fn a_build_is_judged_with_the_cuda_sources_that_its_package_ships() {
    let members = [
        (
            "kernels/jit.py",
            "import cutlass\nbuild(['fmha.cu'], supported_major_versions=[10, 12])\n",
        ),
        ("kernels/data/csrc/fmha.cu", "#include <kernels/mma.cuh>\n"),
        (
            "kernels/data/include/kernels/mma.cuh",
            "void f() { asm(\"tcgen05.fence::before_thread_sync;\"); }\n",
        ),
        ("kernels-1.0.dist-info/METADATA", METADATA),
    ];
    let record = members.iter().map(|(name, _)| format!("{name},,\n")).join("");
    let installed = members.into_iter().chain([("kernels-1.0.dist-info/RECORD", &*record)]);
    let installed = installed.map(|(name, text)| (format!("{SITE}/{name}"), text)).collect_vec();
    let mut files = installed.iter().map(|(name, text)| (&**name, *text)).collect_vec();
    let dsl = format!("{SITE}/nvidia_cutlass_dsl-4.2.1.dist-info/METADATA");
    files.extend([(&*dsl, "Name: nvidia-cutlass-dsl\nVersion: 4.2.1\n"), (".gitignore", "*")]);
    let folder = project(&files);
    write_wheel(&folder.path().join("k.whl"), &members);

    for target in [&["k.whl"][..], &["kernels", "--installed", SITE]] {
        let report = check(folder.path(), &[target, &["--arch=sm_100a,sm_120a"]].concat());
        let is_offer = |message: &str| message.contains("tcgen05, but is built for sm_120a");
        assert!(report.errors().any(|error| is_offer(&error.message)), "{target:?}");
    }
}
