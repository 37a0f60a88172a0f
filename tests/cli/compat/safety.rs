//! What a repair must never take away: a release, a line that someone wrote, or another's import.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::{NVVM, WIDE, read, repaired};
use crate::support::{check, project, repository, run};

const MODULE: &str = "kern/_dsl_compat.py";

fn fmax() -> String {
    format!("{NVVM}def f():\n    return nvvm.fmax(t, a, b)\n")
}

fn with_module() -> TempDir {
    repaired(&[("kern/__init__.py", ""), ("kern/ops.py", &fmax())]).0
}

fn write(folder: &Path, name: &str, text: &str) {
    fs::write(folder.join(name), text).unwrap();
}

#[test]
fn a_narrower_run_takes_no_release_out_of_the_module_or_the_code() {
    for flags in [["--flavor", "cu13"], ["--range", ">=4.7"]] {
        let folder = with_module();
        write(folder.path(), "kern/more.py", &fmax().replace("fmax", "fmin"));
        assert_eq!(run(folder.path(), &[&["compat", "--write"], &flags[..]].concat()).status, 0);
        assert_eq!(check(folder.path(), &[]).errors().count(), 0, "{flags:?}");
    }
    // With only `--range` to go by, an earlier run's range is not known.
    let folder = project(&[("kern/__init__.py", ""), ("kern/ops.py", &*fmax())]);
    for range in [WIDE.trim(), ">=4.7"] {
        assert_eq!(run(folder.path(), &["compat", "--write", "--range", range]).status, 0);
        assert_eq!(check(folder.path(), &["--range", WIDE.trim()]).errors().count(), 0);
    }
}

#[test]
fn with_no_declared_range_an_edit_keeps_every_release_that_worked() {
    let code = format!("import cutlass.cute as cute\n{}x = cute.make_fragment(1, 2)\n", fmax());
    for flags in [&[][..], &["--flavor", "cu13"], &["--deprecated"]] {
        let folder = project(&[("kern/__init__.py", ""), ("kern/ops.py", &code)]);
        assert_eq!(run(folder.path(), &[&["compat", "--write"], flags].concat()).status, 0);
        assert_eq!(check(folder.path(), &["--range", ">=4.0"]).errors().count(), 0, "{flags:?}");
    }
}

#[test]
fn a_guessed_release_is_no_reason_to_edit() {
    let requirement = "nvidia-cutlass-dsl @ git+https://example.invalid/cutlass.git\n";
    let code = format!("import cutlass.cute as cute\n{}cute.AddressSpace\n", fmax());
    let folder = project(&[("requirements.txt", requirement), ("kernel.py", &code)]);
    let done = run(folder.path(), &["compat", "--write", "--deprecated"]);
    assert!(
        done.stdout.contains("is a guess") && read(folder.path(), "kernel.py") == code,
        "{}",
        done.stdout
    );
}

#[test]
fn a_module_that_was_edited_by_hand_stays_as_it_is() {
    for (old, new) in [
        ("def _takes(", "def my_helper():\n    return 1\n\n\ndef _takes("),
        ("nvvm.fmax(a, b, **kwargs)", "nvvm.fmax(a, b, nan=True, **kwargs)"),
        ("nvvm.fmax(a, b, **kwargs)", "nvvm.fmax(a, b, **kwargs)  # type: ignore"),
        ("import inspect\n", "import inspect\nimport os\n"),
        ("\"a\", \"b\"):", "\"a\"):"),
        ("name in parameters", "name in set(parameters)"),
        ("if _takes(nvvm.fmax, \"res\"", "if OLD and _takes(nvvm.fmax, \"res\""),
    ] {
        let folder = with_module();
        let (folder, edited) = (folder.path(), read(folder.path(), MODULE).replacen(old, new, 1));
        write(folder, MODULE, &edited);
        write(folder, "kern/more.py", &fmax().replace("fmax", "fmin"));
        let done = run(folder, &["compat", "--write"]);
        assert_eq!(read(folder, MODULE), edited);
        assert!(
            done.stdout.contains("is left as it is, because its line"),
            "{new}: {}",
            done.stdout
        );
        assert!(read(folder, "kern/more.py").contains("def _fmin("));
    }
}

#[test]
fn a_licence_and_a_formatter_are_no_hand_edit() {
    let folder = with_module();
    let folder = folder.path();
    let text = format!("# Copyright\n\n{}", read(folder, MODULE).replace("\"res\"", "'res'"))
        .replace('\n', "\r\n");
    write(folder, MODULE, &text);
    assert_eq!(run(folder, &["compat", "--check"]).status, 0);
    write(folder, "kern/more.py", &fmax().replace("fmax", "fmin"));
    assert_eq!(run(folder, &["compat", "--write"]).status, 0);
    let text = read(folder, MODULE);
    assert!(text.starts_with("# Copyright\r\n\r\n\"\"\"") && text.contains("def fmin("), "{text}");
}

#[test]
fn a_module_of_the_first_release_is_read_whole_and_kept_up_to_date() {
    let stored = repository().join("tests/stored/adapters-1");
    let files =
        ["requirements.txt", "kernel.py", "_dsl_compat.py"].map(|name| (name, read(&stored, name)));
    let folder = project(&files);
    let folder = folder.path();
    let again = run(folder, &["compat", "--check"]);
    assert!(
        again.status == 0 && !again.stderr.contains("by hand"),
        "{}{}",
        again.stdout,
        again.stderr
    );

    write(folder, "requirements.txt", "nvidia-cutlass-dsl>=4.8\nquack-kernels>=0.6.5\n");
    assert_eq!(run(folder, &["compat", "--write"]).status, 0);
    let exports =
        |text: &str| text.split("__all__").nth(1).unwrap().split(']').next().unwrap().to_string();
    let module = read(folder, "_dsl_compat.py");
    assert!(exports(&module) == exports(&files[2].1) && !module.contains("_takes"), "{module}");
}

#[test]
fn an_adapter_stays_while_anything_may_use_it() {
    for user in [
        "from . import _dsl_compat\n<<<<<<< HEAD\n_dsl_compat.fmax(t, a, b)\n",
        "from . import _dsl_compat\ngetattr(_dsl_compat, 'fmax')\n",
        "mock.patch('kern._dsl_compat.fmax')\n",
        "importlib.import_module('kern._dsl_compat').fmax\n",
    ] {
        let folder = with_module();
        write(folder.path(), "kern/ops.py", user);
        run(folder.path(), &["compat", "--write"]);
        assert!(read(folder.path(), MODULE).contains("def fmax("), "{user}");
    }
}

#[test]
fn an_import_that_others_rely_on_stays() {
    for other in [
        "from a import nvvm\n",
        "import a\na.nvvm\n",
        "mock.patch('a.nvvm.fmin')\n",
        "from a import nvvm\n<<<\n",
    ] {
        let (folder, _) = repaired(&[("a.py", &fmax()), ("b.py", other)]);
        assert!(read(folder.path(), "a.py").starts_with(NVVM), "{other}");
    }
    // On 4.9, `import cutlass` does not load `cutlass.pipeline`.
    let code = "import cutlass\nimport cutlass.utils as utils\nutils.SmemAllocator()\n";
    let files = [
        ("requirements.txt", "nvidia-cutlass-dsl>=4.8"),
        ("a.py", code),
        ("b.py", "import a, cutlass\ncutlass.utils.HardwareInfo\n"),
    ];
    let (folder, _) = super::repaired_with(&["--deprecated"], &files);
    let text = read(folder.path(), "a.py");
    assert!(
        text.contains("import cutlass.utils as utils") && !text.contains("utils.SmemAllocator"),
        "{text}"
    );
}

#[cfg(unix)]
#[test]
fn another_projects_file_is_never_edited() {
    let other = project(&[("ops.py", fmax())]);
    let files = [
        ("requirements.txt", WIDE),
        ("kern/__init__.py", ""),
        ("vendor/.git", ""),
        ("vendor/k.py", &fmax()),
    ];
    let folder = project(&files);
    std::os::unix::fs::symlink(other.path().join("ops.py"), folder.path().join("kern/ops.py"))
        .unwrap();
    let done = run(folder.path(), &["compat", "--write"]);
    assert!(
        done.stdout.contains("the file is a link to") && done.stdout.contains("another repository"),
        "{}",
        done.stdout
    );
    assert_eq!(
        [read(other.path(), "ops.py"), read(folder.path(), "vendor/k.py")],
        [fmax(), fmax()]
    );
}

#[cfg(unix)]
#[test]
fn a_file_with_two_names_gets_its_adapter_inside() {
    let files = [
        ("requirements.txt", WIDE),
        ("a/__init__.py", ""),
        ("b/__init__.py", ""),
        ("a/ops.py", &fmax()),
    ];
    let folder = project(&files);
    std::os::unix::fs::symlink("../a/ops.py", folder.path().join("b/ops.py")).unwrap();
    run(folder.path(), &["compat", "--write"]);
    assert!(
        read(folder.path(), "b/ops.py").contains("def _fmax(")
            && folder.path().join("b/ops.py").is_symlink()
    );
    assert_eq!(check(folder.path(), &[]).errors().count(), 0);
}

#[test]
fn a_missing_or_stale_module_is_an_error_of_the_check() {
    let messages = |folder: &Path| -> Vec<String> {
        check(folder, &[])
            .errors()
            .map(|error| format!("{}: {}", error.rule, error.message))
            .collect()
    };
    let folder = with_module();
    let folder = folder.path();
    write(
        folder,
        "kern/more.py",
        "from . import _dsl_compat\nfrom ._dsl_compat import fmin\n_dsl_compat.fmax\n_dsl_compat.other\n",
    );
    let lacks = |name| format!("missing-name: {MODULE} has no adapter `{name}`");
    assert_eq!(messages(folder), [lacks("fmin"), lacks("other")]);
    fs::remove_file(folder.join("kern/more.py")).unwrap();
    fs::remove_file(folder.join(MODULE)).unwrap();
    assert_eq!(
        messages(folder),
        [format!("missing-module: the generated module {MODULE} does not exist")]
    );

    // The chain was made before a release without the old name was in range.
    let code = "import cutlass.cute as cute\ndef f():\n    cute.arch.mbarrier_init(a, b)\n    cute.testing.CantImplementError()\n";
    let files = [("kern/__init__.py", ""), ("kern/ops.py", code)];
    let (folder, _) = super::repaired_with(&["--deprecated"], &files);
    write(folder.path(), "requirements.txt", "nvidia-cutlass-dsl>=4.2\n");
    let stale = format!("missing-module: {MODULE} was generated for another range");
    assert!(
        messages(folder.path()).iter().any(|it| it.starts_with(&stale)),
        "{:?}",
        messages(folder.path())
    );
    assert_eq!(run(folder.path(), &["compat", "--write", "--pin"]).status, 0);
    assert_eq!(read(folder.path(), "requirements.txt"), "nvidia-cutlass-dsl>=4.3.0\n");
}

#[test]
fn the_check_recommends_nothing_that_compat_refuses() {
    let help = |range: &str, code: &str| {
        let folder = project(&[("requirements.txt", range), ("kernel.py", code)]);
        let log = run(folder.path(), &["compat", "--write", "--deprecated"]).stdout;
        assert_eq!(read(folder.path(), "kernel.py"), code);
        let help = check(folder.path(), &[]).findings.remove(0).help.unwrap_or_default();
        assert!(
            log.split_whitespace().collect::<Vec<_>>().join(" ").contains(&help),
            "{help}\n{log}"
        );
        help
    };
    let with_quack = "nvidia-cutlass-dsl==4.2.1\nquack-kernels==0.2.2\n";
    assert!(
        help(with_quack, "import quack.utils as u\nu.mul_packed_f32x2(a, b)\n")
            .contains("another default for `rnd`")
    );
    let call = |name: &str| {
        help(
            "nvidia-cutlass-dsl==4.9.0",
            &format!("from cutlass import cute\ncute.arch.{name}(a, b)\n"),
        )
    };
    assert!(call("atomic_max_float32").contains("atomic_fmax`, but that takes other"));
    assert_eq!(
        help(
            "nvidia-cutlass-dsl==4.7.0",
            "from cutlass import cute\ncute.arch.exp_packed_f32x2(a)\n"
        ),
        ""
    );
}

#[test]
fn text_that_can_mean_several_things_is_not_replaced() {
    for code in [
        "def f():\n    args = (t, a, b) if CUDA_VERSION.major == 12 else (a, b)\n    nvvm.fmax(*args)",
        "class Max:\n    def __init__(self):\n        self.op = nvvm.fmax\n    def run(self):\n        self.op(t, a, b)",
        "[op(t, a, b) for op in (nvvm.fmax, print)]",
        "op = nvvm.fmax if CUDA_VERSION.major == 12 else print\nop(t, a, b)",
        "if CUDA_VERSION.major == 12:\n    from cutlass.cute import core\nelse:\n    import mine as core\ncore.ThrMma",
    ] {
        let code = format!("{NVVM}from cutlass import CUDA_VERSION\n{code}\n");
        let (folder, log) = repaired(&[("kernel.py", &code)]);
        assert!(read(folder.path(), "kernel.py") == code && log.contains("= why:"), "{code}{log}");
    }
    let (_, log) = repaired(&[(
        "kernel.py",
        &format!("{NVVM}op = nvvm.fmax\ndef f(nvvm):\n    op(t, a, b)\n"),
    )]);
    assert!(log.contains("no error is left"), "{log}");
}
