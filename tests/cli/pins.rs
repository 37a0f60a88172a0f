//! `compat --pin`: which range it chooses, and how it writes that down.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use crate::advice::{random_code, random_requirements};
use crate::support::{Run, check, project, run};

/// Added in 4.8.0, and nothing older stands in for it.
const NEEDS_NEW: &str = "import cutlass.utils.rubin_helpers\n";
/// Gone in 4.6.0, and nothing takes its place.
const NEEDS_OLD: &str = "from cutlass._mlir.dialects import vector\nprint(vector.extractelement)\n";

fn spelled(text: &str) -> String {
    text.replace("DSL", "nvidia-cutlass-dsl").replace("QUACK", "quack-kernels")
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

/// What a run says, without its line breaks.
fn words(run: &Run) -> String {
    run.stdout.split_whitespace().chain(run.stderr.split_whitespace()).join(" ")
}

/// Pins a project, and holds it to a passing check and to a second run that changes nothing.
#[track_caller]
fn pin_to_green(folder: &Path) -> String {
    let pinned = run(folder, &["compat", "--write", "--pin"]);
    assert_eq!(pinned.status, 0, "{}", words(&pinned));
    assert_eq!(check(folder, &[]).errors().count(), 0, "{}", words(&pinned));
    let again = run(folder, &["compat", "--pin", "--check"]);
    assert_eq!((again.status, &*again.stdout), (0, ""));
    words(&pinned)
}

/// A file's text, in which `«old→new»` marks what a pin changes.
fn before_and_after(marked: &str) -> [String; 2] {
    let change = regex_lite::Regex::new("«([^→]*)→([^»]*)»").unwrap();
    ["$1", "$2"].map(|side| change.replace_all(&spelled(marked), side).into_owned())
}

#[track_caller]
fn assert_pinned(code: &str, marked: &[(&str, &str)]) -> String {
    let texts = marked.iter().map(|(name, text)| (*name, before_and_after(text))).collect_vec();
    let files = texts.iter().map(|(name, [before, _])| (*name, before.as_str()));
    let folder = project(&files.chain([("kernel.py", code)]).collect_vec());
    let log = pin_to_green(folder.path());
    for (name, [_, after]) in &texts {
        assert_eq!(&read(folder.path(), name), after, "{log}");
    }
    log
}

#[track_caller]
fn assert_not_pinned(files: &[(&str, &str)], arguments: &[&str], reason: &str) {
    let files = files.iter().map(|(name, text)| (*name, spelled(text))).collect_vec();
    let folder = project(&files);
    let refused = run(folder.path(), &[&["compat", "--write", "--pin"], arguments].concat());
    assert_eq!(refused.status, 1, "{}", words(&refused));
    assert!(words(&refused).contains(&spelled(reason)), "{reason}: {}", words(&refused));
    for (name, text) in &files {
        assert_eq!(&read(folder.path(), name), text);
    }
}

#[test]
fn a_floor_is_raised_in_every_kind_of_file() {
    let files = [
        (
            "requirements.txt",
            "torch\nNVIDIA_Cutlass.dsl [cu13] >= «4.4.1→4.8.0» , <5  # why >=4.4.1\n",
        ),
        ("requirements.txt", "DSL«→>=4.8.0» ; python_version >= '3.10'"),
        ("requirements.txt", "DSL«→>=4.8.0,»<5,!=4.8.1\n"),
        ("requirements.txt", "DSL«>4.5→>=4.8.0»\n"),
        ("requirements.txt", "DSL~=«4.5→4.8»\n"),
        ("requirements.txt", "DSL==4.*«→,>=4.8.0»\n"),
        ("requirements.txt", "DSL \\\n    >=«4.5→4.8.0», \\\n    <5\nnumpy\n"),
        ("requirements/cuda.txt", "DSL-libs-base (>=«4.6→4.8.0»)\n"),
        ("pyproject.toml", "[project]\ndependencies = [ 'a>=4.5', 'DSL>=«4.5→4.8.0»' ] # é\n"),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\"DSL>=«4.5→4.8.0»; os_name == \\\"posix\\\"\"]",
        ),
        ("pyproject.toml", "[project.optional-dependencies]\ngpu = ['DSL«→>=4.8.0»']\n"),
        ("pyproject.toml", "[dependency-groups]\ndev = ['DSL>=«4.5→4.8.0»']\n"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nDSL = '^«4.5→4.8.0»'\n"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nDSL = '«*→>=4.8.0»'\n"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nDSL = '«4.4.2 || >=4.6→>=4.8.0» <5'\n"),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies.DSL]\nextras = ['cu13']\nversion = '>=«4.5→4.8.0»'\n",
        ),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\nDSL = [\n  { version = '>=«4.5→4.8.0»', python = '<3.12' },\n  \
             { version = '>=«4.6→4.8.0»', python = '>=3.12' },\n]\n",
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['DSL']\n[tool.dslcheck]\nrange = '>=«4.5→4.8.0»'",
        ),
        ("pyproject.toml", "[tool.dslcheck]\nrange = ['«→==»4.*«→,>=4.8.0»']"),
        ("setup.cfg", "[options]\ninstall_requires = a>=4.5; DSL>=«4.5→4.8.0»\n"),
        ("setup.cfg", "[options.extras_require]\ngpu =\n    DSL>=«4.5→4.8.0»  # note\n"),
        ("setup.py", "NEEDS = ['DSL>=«4.5→4.8.0»']\nsetup(install_requires=NEEDS)\n"),
        ("setup.py", "NAME = 'DSL'\nsetup(install_requires=[f'{NAME}>=«4.5→4.8.0»'])\n"),
        ("setup.py", "setup(install_requires='''\n  torch\n  DSL>=«4.5→4.8.0»\n''')\n"),
        ("PKG-INFO", "Name: a\nRequires-Dist: DSL>=«4.5→4.8.0»\n\nInstall DSL>=4.5.\n"),
        (
            "a-1.dist-info/METADATA",
            "Name: a\nRequires-Dist: DSL\n (>=«4.5→4.8.0») ; extra == 'gpu'\n",
        ),
    ];
    files.into_par_iter().for_each(|file| drop(assert_pinned(NEEDS_NEW, &[file])));
}

#[test]
fn a_cap_is_added_only_where_nothing_else_cures() {
    let files = [
        ("requirements.txt", "DSL>=4.4.1«→,<4.6»\n"),
        ("requirements.txt", "DSL >= 4.4.1«→, < 4.6» ; os_name == 'posix'\n"),
        ("requirements.txt", "DSL«<=4.8.0→<4.6»,>=4.4.1\n"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nDSL = '^4.4.1«→,<4.6»'\n"),
    ];
    files.into_par_iter().for_each(|file| drop(assert_pinned(NEEDS_OLD, &[file])));
    // The widest range that works would cap both packages.
    let range = "DSL>=4.4.1\nQUACK>=«0.2.10→0.5.1»\n";
    assert_pinned("import quack\n", &[("requirements.txt", range)]);
}

#[test]
fn a_floor_that_lets_the_code_be_repaired_wins_over_a_cap() {
    // Before 4.6 the two are different classes, so the test cannot be rewritten while those count.
    let code = "from cutlass import cute\nisinstance(x, cute.core.ThrMma)\n";
    let folder = project(&[("requirements.txt", &*spelled("DSL>=4.4.2\n")), ("kernel.py", code)]);
    let log = pin_to_green(folder.path());
    assert_eq!(read(folder.path(), "requirements.txt"), spelled("DSL>=4.6.0\n"), "{log}");
    assert!(log.contains("repair: `cutlass.cute.core.ThrMma` is now"), "{log}");
}

#[test]
fn no_adapter_is_written_for_a_release_that_the_pin_removes() {
    let call = "from cutlass._mlir.dialects import nvvm\nnvvm.fmax(T.f32(), a, b)\n";
    let (range, code) = (spelled("DSL>=4.4.1\n"), format!("{NEEDS_NEW}{call}"));
    let folder = project(&[("requirements.txt", &range), ("kernel.py", &code)]);
    assert!(run(folder.path(), &["compat"]).stdout.contains("_dsl_compat"));
    pin_to_green(folder.path());
    assert!(read(folder.path(), "kernel.py").ends_with("nvvm.fmax(a, b)\n"));
    assert!(!folder.path().join("_dsl_compat.py").exists());
}

#[test]
fn what_an_edit_repairs_and_what_is_only_a_warning_cause_no_pin() {
    let code =
        "from cutlass import cute, utils\ncute.core.ThrMma\nutils.get_smem_capacity_in_bytes\n";
    let log = assert_pinned(code, &[("requirements.txt", "DSL>=4.4.1\n")]);
    assert!(log.contains("Changed 1 file"), "{log}");
    let settings = "[tool.dslcheck]\nrange = '>=4.5'\nrules.missing-module = 'warning'\n";
    assert_pinned(NEEDS_NEW, &[("pyproject.toml", settings)]);
}

#[test]
fn every_declaration_is_kept_in_step() {
    let project = "[project]\ndependencies = ['DSL>=«4.5→4.8.0»']\n[project.optional-dependencies]\n\
                   cu13 = ['DSL[cu13]>=«4.5→4.8.0»']\nbare = ['DSL[cu13]']\nnew = ['DSL>=4.9']\n\
                   [dependency-groups]\ndev = ['DSL>=«4.6→4.8.0»,<5']\nold = ['DSL==4.5.2']\n";
    let log = assert_pinned(
        NEEDS_NEW,
        &[
            ("pyproject.toml", project),
            ("requirements.txt", "DSL>=«4.5→4.8.0»\n"),
            ("PKG-INFO", "Name: a\nRequires-Dist: DSL>=4.5\n"),
        ],
    );
    let note =
        "not pinned: pyproject.toml:9: `DSL==4.5.2` allows none of the releases that are left";
    assert!(log.contains(&spelled(note)), "{log}");
}

#[test]
fn included_files_are_edited_where_the_versions_are() {
    let outer = ("requirements.txt", "-r lists/gpu.txt\n-c lists/limits.txt\n");
    assert_pinned(
        NEEDS_NEW,
        &[outer, ("lists/gpu.txt", "DSL\n"), ("lists/limits.txt", "DSL>=«4.5→4.8.0»\n")],
    );
    assert_pinned(
        NEEDS_NEW,
        &[outer, ("lists/gpu.txt", "DSL>=«4.5→4.8.0»\n"), ("lists/limits.txt", "DSL<5\n")],
    );
}

#[test]
fn each_range_and_each_way_to_install_gets_its_own_pin() {
    let settings = "[project]\ndependencies = ['DSL>=4.4.1']\n[[tool.dslcheck.overrides]]\n\
                    paths = ['rubin']\nrange = 'DSL>=«4.6→4.8.0»'\n";
    let log = assert_pinned(
        "import cutlass\n",
        &[
            ("pyproject.toml", settings),
            ("rubin/a.py", NEEDS_NEW),
            ("old/requirements.txt", "DSL>=4.4.1«→,<4.6»\n"),
            ("old/a.py", NEEDS_OLD),
        ],
    );
    assert!(log.contains(&spelled("for old, DSL 4.6.0 to 4.9.1;")), "{log}");
    let extras = "[project.optional-dependencies]\na = ['DSL>=«4.5→4.8.0»']\nb = ['DSL>=4.9']\n\
                  c = ['DSL>=«4.6→4.8.0»,<4.9']\n";
    assert_pinned(NEEDS_NEW, &[("pyproject.toml", extras)]);
}

#[test]
fn a_dsl_that_comes_through_quack_gets_a_line_in_the_same_form() {
    let files = [
        (
            "requirements.txt",
            "QUACK>=0.6.5 ; os_name == 'posix'  # ops«→\r\nDSL>=4.8.0 ; os_name == 'posix'»\r\nnumpy\r\n",
        ),
        ("requirements.txt", "QUACK>=0.6.5«→\nDSL>=4.8.0»"),
        ("pyproject.toml", "[project]\ndependencies = ['QUACK>=0.6.5'«→, 'DSL>=4.8.0'», 'a']\n"),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\n  \"QUACK>=0.6.5\", # ops«→\n  \"DSL>=4.8.0\",»\n]\n",
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\n  'QUACK>=0.6.5'«→,» # ops«→\n  'DSL>=4.8.0'»\n]\n",
        ),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\nQUACK = \"^0.6.5\"«→\nDSL = \">=4.8.0\"»\n",
        ),
        ("pyproject.toml", "[tool.dslcheck]\nrange = «→[»'QUACK>=0.6.5'«→, 'DSL>=4.8.0']»\n"),
        ("setup.cfg", "[options]\ninstall_requires = QUACK>=0.6.5«→\n    DSL>=4.8.0»\n"),
        ("setup.cfg", "[options]\ninstall_requires = a; QUACK>=0.6.5«→; DSL>=4.8.0»\n"),
        ("setup.py", "setup(install_requires=('QUACK>=0.6.5'«→, 'DSL>=4.8.0'»,))\n"),
        (
            "PKG-INFO",
            "Requires-Dist: QUACK>=0.6.5; extra == 'a'«→\nRequires-Dist: DSL>=4.8.0; extra == 'a'»\n",
        ),
    ];
    files.into_par_iter().for_each(|file| drop(assert_pinned(NEEDS_NEW, &[file])));
}

#[test]
fn quack_can_be_narrowed_where_the_dsl_is_added() {
    let code = format!("{NEEDS_OLD}import quack\n");
    for file in [
        ("requirements.txt", "QUACK>=«0.3.10→0.4.1»«→\nDSL<4.6»"),
        ("pyproject.toml", "[tool.dslcheck]\nrange = «→[»'QUACK>=«0.3.10→0.4.1»'«→, 'DSL<4.6']»"),
    ] {
        assert_pinned(&code, &[file]);
    }
}

#[test]
fn quack_in_an_extra_is_pinned_there() {
    let project = "[project]\ndependencies = ['DSL>=4.5.2']\n[project.optional-dependencies]\n\
                   fast = ['QUACK>=«0.5.0→0.5.1»']\n";
    assert_pinned("import quack\n", &[("pyproject.toml", project)]);
}

#[test]
fn a_group_that_a_pin_of_the_other_package_strands_is_named() {
    let project = "[project]\ndependencies = ['DSL>=4.5.2', 'QUACK>=«0.5.0→0.5.1»']\n\
                   [dependency-groups]\nold = ['DSL==4.5.2']\n";
    let log = assert_pinned("import quack\n", &[("pyproject.toml", project)]);
    assert!(
        log.contains(&spelled("`DSL==4.5.2` fits none of the releases that are left")),
        "{log}"
    );
}

#[test]
fn every_other_byte_stays() {
    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
    }
    fn latin1(text: &str) -> Vec<u8> {
        text.chars().map(|letter| u8::try_from(letter).unwrap_or(b'?')).collect()
    }
    type Encode = fn(&str) -> Vec<u8>;
    let list = "# café 😀 été\r\nDSL>=«4.5→4.8.0» # à\r\ntorch\n";
    let script = "# coding: latin-1\n# été\nsetup(install_requires=['DSL>=«4.5→4.8.0»'])\n";
    let files: [(&str, &str, Encode); 5] = [
        ("requirements.txt", list, |text| format!("\u{feff}{text}").into()),
        ("requirements.txt", list, |text| utf16(text, u16::to_le_bytes)),
        ("requirements.txt", list, |text| utf16(text, u16::to_be_bytes)),
        ("requirements.txt", list, latin1),
        ("setup.py", script, latin1),
    ];
    for (name, marked, encode) in files {
        let [before, after] = before_and_after(marked).map(|text| encode(&text));
        let folder = project(&[(name, before), ("kernel.py", NEEDS_NEW.into())]);
        pin_to_green(folder.path());
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), after);
    }
}

#[test]
fn a_setup_script_can_be_repaired_and_pinned_at_once() {
    let script = "from cutlass import cute\ncute.«core.→»ThrMma\n\nsetup(install_requires=['DSL>=«4.5→4.8.0»'])\n";
    assert_pinned(NEEDS_NEW, &[("setup.py", script)]);
}

#[test]
fn the_diff_and_the_summary_show_the_edit_and_write_nothing() {
    let range = spelled("DSL>=4.6.0,<=4.9.0\n");
    let folder = project(&[("requirements.txt", &*range), ("kernel.py", NEEDS_NEW)]);
    for mode in [&[][..], &["--check"]] {
        let shown = run(folder.path(), &[&["compat", "--pin"], mode].concat());
        let diff = "--- a/requirements.txt\n+++ b/requirements.txt\n@@ -1 +1 @@\n\
                    -DSL>=4.6.0,<=4.9.0\n+DSL>=4.8.0,<=4.9.0\n";
        assert_eq!((shown.status, &shown.stdout), (1, &spelled(diff)));
        let summary = "pin: requirements.txt:1: `DSL>=4.6.0,<=4.9.0` becomes \
                       `DSL>=4.8.0,<=4.9.0` = gives up: DSL 4.6.0 \
                       to 4.7.1; the range goes from 18 environments to 6 `--write` would change 1 file";
        assert!(words(&shown).contains(&spelled(summary)), "{}", words(&shown));
    }
    assert_eq!(run(folder.path(), &["compat", "--write"]).status, 1);
    assert_eq!(read(folder.path(), "requirements.txt"), range);
}

#[test]
fn where_an_edit_would_be_wrong_it_says_why() {
    let kernel = ("kernel.py", NEEDS_NEW);
    for (name, text, reason) in [
        ("requirements.txt", "DSL>=4.5 \\\n  --hash=sha256:00\n", "has hashes"),
        ("requirements.txt", "QUACK==0.6.5 --hash=sha256:00\n", "a new line would need its own"),
        ("requirements.txt", "DSL==4.5.2\n", "a range is never widened"),
        (
            "setup.py",
            "OLDEST = '4.5'\nsetup(install_requires=[f'DSL>={OLDEST}'])\n",
            "not have its versions written out in one piece; change it to agree with `DSL>=4.8.0`",
        ),
        (
            "setup.py",
            "needs = []\nneeds.append('QUACK>=0.6.5')\nsetup(install_requires=needs)\n",
            "add `DSL>=4.8.0` by hand",
        ),
    ] {
        assert_not_pinned(&[(name, text), kernel], &[], reason);
    }
    let range = ("requirements.txt", "DSL>=4.5\n");
    assert_not_pinned(&[range, kernel], &["--range", "requirements.txt"], "--range gave the range");
    assert_not_pinned(&[("kernel.py", NEEDS_OLD)], &[], "no requirement is declared");
}

#[test]
fn a_shared_line_never_leaves_another_range_without_a_release() {
    let files = [
        ("base.txt", "DSL>=4.5\n"),
        ("new/requirements.txt", "-r ../base.txt\n"),
        ("new/a.py", NEEDS_NEW),
        ("old/requirements.txt", "-r ../base.txt\nDSL<4.6\n"),
        ("old/a.py", "import cutlass\n"),
    ];
    assert_not_pinned(&files, &[], "would leave nothing to install with `DSL>=4.5` and `DSL<4.6`");
}

#[test]
fn errors_at_both_ends_get_the_floor_and_keep_the_newest_release() {
    let (range, code) = (spelled("DSL>=4.4.1\n"), format!("{NEEDS_NEW}{NEEDS_OLD}"));
    let folder = project(&[("requirements.txt", &range), ("kernel.py", &code)]);
    assert_eq!(run(folder.path(), &["compat", "--write", "--pin"]).status, 1);
    assert_eq!(read(folder.path(), "requirements.txt"), spelled("DSL>=4.8.0\n"));
    assert_eq!(run(folder.path(), &["compat", "--pin", "--check"]).status, 0);
}

#[cfg(unix)]
#[test]
fn a_file_outside_the_project_is_never_edited() {
    use std::os::unix::fs::symlink;

    let range = spelled("DSL>=4.5\n");
    let other = project(&[("shared.txt", &range)]);
    let shared = other.path().join("shared.txt");
    let include = format!("-r {}\n", shared.display());
    let files = [("requirements.txt", &*include), ("kernel.py", NEEDS_NEW)];
    assert_not_pinned(&files, &[], "shared.txt is outside the project; it needs `DSL>=4.8.0`");

    let submodule = [("lib/.git", "gitdir: ../.git/modules/lib"), ("lib/needs.txt", "DSL>=4.5\n")];
    let files = [("requirements.txt", "-r lib/needs.txt\n"), ("kernel.py", NEEDS_NEW)];
    assert_not_pinned(&[submodule, files].concat(), &[], "belongs to another repository");

    let folder = project(&[("kernel.py", NEEDS_NEW), ("lists/own.txt", &range)]);
    let link = folder.path().join("requirements.txt");
    symlink(&shared, &link).unwrap();
    let refused = run(folder.path(), &["compat", "--write", "--pin"]);
    assert!(words(&refused).contains("is behind a link that leaves the project"));
    assert_eq!((refused.status, read(other.path(), "shared.txt")), (1, range));

    fs::remove_file(&link).unwrap();
    symlink("lists/own.txt", &link).unwrap();
    pin_to_green(folder.path());
    assert!(link.is_symlink());
    assert_eq!(read(folder.path(), "lists/own.txt"), spelled("DSL>=4.8.0\n"));
}

#[test]
fn whenever_a_range_works_pinning_leaves_no_error_that_one_could_cure() {
    let pinned = (0..24u64).into_par_iter().filter(|seed| {
        let mut random = Rng::with_seed(*seed);
        let (code, requirements) = (random_code(&mut random), random_requirements(&mut random));
        let folder = project(&[("kernel.py", &code), ("requirements.txt", &requirements)]);
        let before = check(folder.path(), &[]);
        let log = words(&run(folder.path(), &["compat", "--write", "--pin"]));
        let after = check(folder.path(), &[]);
        let context = format!("{requirements}{code}{log}");
        // A repair may remove the only import of quack, and with it quack from the environments.
        let is_old = |dsl: &String| before.environments.iter().any(|known| known.dsl == *dsl);
        assert!(!after.environments.is_empty(), "{context}");
        assert!(after.environments.iter().all(|environment| is_old(&environment.dsl)), "{context}");
        if before.advice.is_some_and(|advice| advice.flavors.len() == 2) {
            assert!(after.errors().all(|error| !error.curable), "{context}");
        }
        assert_eq!(run(folder.path(), &["compat", "--pin", "--check"]).status, 0, "{context}");
        read(folder.path(), "requirements.txt") != requirements
    });
    assert!(pinned.count() > 8);
}
