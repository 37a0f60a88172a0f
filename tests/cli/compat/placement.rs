//! Where adapters go, and how files import them. `tests/real/test_layouts.py` builds and runs them.

use std::fs;
use std::path::Path;

use super::{NVVM, WIDE, WITH_QUACK, read, repaired};
use crate::support::{check, project, run};

const CALL: &str = "nvvm.fmax(t, a, b)\n";

fn generated_modules(folder: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let modules = files.filter(|file| file.file_name() == "_dsl_compat.py");
    let folders =
        modules.map(|file| file.path().parent().unwrap().strip_prefix(folder).unwrap().to_owned());
    folders.map(|inner| inner.to_string_lossy().replace('\\', "/")).collect()
}

#[track_caller]
fn assert_inline(files: &[(&str, &str)], name: &str) {
    let (folder, log) = repaired(files);
    let text = read(folder.path(), name);
    assert!(text.contains("def _fmax(") && !text.contains("_dsl_compat"), "{files:?}\n{text}");
    assert!(
        log.contains("no error is left") && generated_modules(folder.path()).is_empty(),
        "{log}"
    );
}

#[test]
fn the_import_follows_the_style_of_the_file() {
    let files = [
        ("src/lib/__init__.py", String::new()),
        ("src/lib/named.py", format!("{NVVM}from lib import dotted\n{CALL}dotted\n")),
        ("src/lib/dotted.py", format!("{NVVM}{CALL}nvvm.fmin\n_dsl_compat = 1\n")),
        ("src/lib/sub/__init__.py", String::new()),
        ("src/lib/sub/lazy.py", format!("def f():\n    {NVVM}    {CALL}")),
        ("tests/test_it.py", format!("import lib\n{NVVM}{CALL}lib\n")),
    ];
    let (folder, log) = repaired(&files.each_ref().map(|(name, code)| (*name, code.as_str())));
    assert!(
        log.contains("Made src/lib/_dsl_compat.py; commit it. Changed 5 files; no error"),
        "{log}"
    );
    let call = "_dsl_compat.fmax(t, a, b)\n";
    for (name, expected) in [
        (
            "src/lib/named.py",
            format!("from lib import dotted\nfrom lib import _dsl_compat\n{call}dotted\n"),
        ),
        (
            "src/lib/dotted.py",
            format!(
                "{NVVM}\nfrom . import _dsl_compat as _dsl_compat2\n_dsl_compat2.fmax(t, a, b)\nnvvm.fmin\n_dsl_compat = 1\n"
            ),
        ),
        ("src/lib/sub/lazy.py", format!("def f():\n    from .. import _dsl_compat\n    {call}")),
        ("tests/test_it.py", format!("import lib\n\nfrom lib import _dsl_compat\n{call}lib\n")),
    ] {
        assert_eq!(read(folder.path(), name), expected);
    }
}

#[test]
fn a_repair_makes_no_package_depend_on_another() {
    let code = format!("{NVVM}{CALL}");
    let (folder, _) = repaired(&[
        ("one/__init__.py", &format!("import two\n{code}two\n")),
        ("two/__init__.py", ""),
        ("two/sub/__init__.py", &code),
    ]);
    let folder = folder.path();
    assert!(read(folder, "one/__init__.py").contains("from . import _dsl_compat\n"));
    assert!(read(folder, "two/sub/__init__.py").contains("from .. import _dsl_compat\n"));

    // Each module follows its own package, and a run on one package leaves the other's alone.
    let other = read(folder, "two/_dsl_compat.py");
    fs::write(folder.join("one/more.py"), code.replace("fmax", "fmin")).unwrap();
    assert_eq!(run(folder, &["compat", "one", "--write", "--range", ">=4.5"]).status, 0);
    assert!(read(folder, "one/_dsl_compat.py").contains("def fmin("));
    assert_eq!(read(folder, "two/_dsl_compat.py"), other);
}

#[test]
fn a_module_that_the_packages_were_told_to_share_stays_shared() {
    let code = format!("{NVVM}{CALL}");
    let folder = project(&[
        ("requirements.txt", WIDE),
        ("one/__init__.py", &code),
        ("two/__init__.py", &code),
    ]);
    let folder = folder.path();
    assert_eq!(run(folder, &["compat", "--write", "--output", "one/shim.py"]).status, 0);
    fs::write(folder.join("two/more.py"), code.replace("fmax", "fmin")).unwrap();
    assert_eq!(run(folder, &["compat", "--write"]).status, 0);
    assert!(read(folder, "two/more.py").starts_with("from one import shim\n"));
}

#[test]
fn a_new_import_is_bound_wherever_it_is_used() {
    let mixed = format!(
        "{NVVM}def f():\n    {CALL}    if a:\n        from cutlass._mlir.dialects.nvvm import fmin\n        fmin(t, a, b)\n"
    );
    let (folder, _) = repaired(&[("lib/__init__.py", ""), ("lib/mixed.py", &mixed)]);
    assert_eq!(read(folder.path(), "lib/mixed.py").matches("import _dsl_compat").count(), 1);
}

#[test]
fn the_module_goes_into_the_outermost_package_that_is_shipped_with_the_file() {
    let backend = |name: &str, settings: &str| {
        format!("[build-system]\nbuild-backend = '{name}'\n[project]\nname = 'big'\n{settings}")
    };
    let setuptools = |settings: &str| backend("setuptools.build_meta", settings);
    let script = |arguments: &str| format!("from setuptools import *\nsetup({arguments})\n");
    let hatch = |settings: &str| {
        backend("hatchling.build", &format!("[tool.hatch.build.targets.wheel]\n{settings}"))
    };
    let poetry =
        |settings: &str| backend("poetry.core.masonry.api", &format!("[tool.poetry]\n{settings}"));
    let (toml, inner) = ("pyproject.toml", "big/cute");
    for (manifest, text, expected) in [
        (toml, setuptools(""), "big"),
        (toml, setuptools("[tool.setuptools]\npackages = ['big', 'big.cute']"), "big"),
        (toml, setuptools("[tool.setuptools]\npackages = ['big.cute']"), inner),
        (toml, setuptools("[tool.setuptools.packages.find]\ninclude = ['big.cute*']"), inner),
        (
            toml,
            setuptools(
                "[tool.setuptools]\npackages = ['big', 'cute']\npackage-dir = {cute = 'big/cute'}",
            ),
            inner,
        ),
        (
            "big/cute/pyproject.toml",
            setuptools(
                "[tool.setuptools]\npackages = ['big.cute']\npackage-dir = {'big.cute' = '.'}",
            ),
            inner,
        ),
        ("setup.cfg", "[options]\npackages = find:\n".into(), "big"),
        ("setup.cfg", "[options]\npackages =\n    big.cute\n".into(), inner),
        ("setup.py", script("packages=find_packages(exclude=('tests',))"), "big"),
        ("setup.py", script("packages=find_namespace_packages(include=['big.cute'])"), inner),
        ("setup.py", script("packages=computed()"), inner),
        (toml, hatch(""), "big"),
        (toml, hatch("packages = ['big/cute']"), inner),
        (toml, hatch("include = ['/big/cute/*.py']"), inner),
        (toml, hatch("packages = ['big']\nexclude = ['/big/_*.py']"), inner),
        (toml, backend("flit_core.buildapi", ""), "big"),
        (toml, backend("flit_core.buildapi", "[tool.flit.module]\nname = 'big.cute'"), inner),
        (toml, poetry(""), "big"),
        (toml, poetry("packages = [{include = 'cute', from = 'big'}]"), inner),
        (toml, backend("scikit_build_core.build", ""), "big"),
        (
            toml,
            backend(
                "scikit_build_core.build",
                "[tool.scikit-build]\nwheel.packages = ['big/cute']",
            ),
            inner,
        ),
        (".gitignore", "/big/_*.py\n!__init__.py\n".into(), inner),
    ] {
        let code = format!("{NVVM}{CALL}");
        let files = [
            (manifest, &*text),
            ("big/__init__.py", ""),
            ("big/cute/__init__.py", ""),
            ("big/cute/ops.py", &code),
        ];
        let folder = project(&[&files[..], &[("requirements.txt", WIDE)]].concat());
        let written = run(folder.path(), &["compat", "--write"]);
        assert_eq!(
            generated_modules(folder.path()),
            [expected],
            "{text}\n{}{}",
            written.stdout,
            written.stderr
        );
    }
}

#[test]
fn a_file_that_may_not_find_a_module_gets_the_adapter_itself() {
    let code = format!("{NVVM}{CALL}");
    let (package, ops) = (("kern/__init__.py", ""), ("kern/ops.py", &*code));
    let build = |settings: &str| format!("[project]\nname = 'kern'\n{settings}");
    for other in [
        ("load.py", "import runpy\nrunpy.run_path('kern/ops.py')\n"),
        (
            "load.py",
            "for path in Path('kern').glob('*.py'):\n    spec_from_file_location('k', path)\n",
        ),
        ("kern/bench.py", "import ops\n"),
        ("tests/test_with_pythonpath.py", "import ops\n"),
        ("tools/run.py", "import sys\nsys.path.append(folder)\nfrom ops import nvvm\n"),
        (".gitignore", "_*.py\n!__init__.py\n"),
        ("pyproject.toml", &build("[tool.setuptools]\npy-modules = ['kern.ops']")),
        ("pyproject.toml", &build("[build-system]\nbuild-backend = 'mesonpy'")),
        (
            "pyproject.toml",
            &build(
                "[build-system]\nbuild-backend = 'hatchling.build'\n[tool.hatch.build]\nonly-include = ['kern/ops.py']",
            ),
        ),
    ] {
        assert_inline(&[package, ops, other], "kern/ops.py");
    }
    let script = format!("{NVVM}if __name__ == '__main__':\n    {CALL}");
    assert_inline(&[package, ("kern/bench.py", &script)], "kern/bench.py");
    assert_inline(
        &[package, ("kern/run.py", &format!("{NVVM}def main():\n    {CALL}main()\n"))],
        "kern/run.py",
    );
    assert_inline(&[ops, ("main.py", "import kern.ops\n")], "kern/ops.py");
    assert_inline(&[("ops.py", &code), ("pyproject.toml", &build(""))], "ops.py");
}

#[test]
fn a_script_that_imports_its_package_anyway_uses_the_module() {
    let script =
        format!("from lib import other\n{NVVM}if __name__ == '__main__':\n    {CALL}other\n");
    let (folder, _) =
        repaired(&[("lib/__init__.py", ""), ("lib/other.py", ""), ("lib/script.py", &script)]);
    assert!(read(folder.path(), "lib/script.py").contains("from lib import _dsl_compat\n"));
}

#[test]
fn an_adapter_in_the_file_is_written_once_and_reused_by_later_runs() {
    let code = format!("\"\"\"Doc.\"\"\"\n\n{NVVM}\n\n# About f.\ndef f():\n    {CALL}    {CALL}");
    let (folder, _) = repaired(&[("examples/k.py", &code)]);
    let text = read(folder.path(), "examples/k.py");
    let expected = "\
def _fmax(res, a, b, **kwargs):
    import inspect

    parameters = inspect.signature(nvvm.fmax).parameters
    if \"res\" in parameters:
        return nvvm.fmax(res, a, b, **kwargs)
    return nvvm.fmax(a, b, **kwargs)


# About f.
def f():
    _fmax(t, a, b)
    _fmax(t, a, b)
";
    assert!(text.ends_with(expected), "{text}");
    fs::write(
        folder.path().join("examples/k.py"),
        format!("{text}\n\ndef g():\n    {NVVM}    {CALL}"),
    )
    .unwrap();
    assert_eq!(run(folder.path(), &["compat", "--write"]).status, 0);
    assert_eq!(read(folder.path(), "examples/k.py").matches("def _fmax").count(), 1);
}

#[test]
fn no_file_is_made_to_import_quack_that_did_not() {
    let lazy =
        "def f():\n    import quack.activation\n    return quack.activation.sub_packed_f32x2\n";
    let eager = "from quack.activation import sub_packed_f32x2 as sub\nsub\n";
    let (folder, log) = repaired(&[
        ("requirements.txt", WITH_QUACK),
        ("lib/__init__.py", ""),
        ("lib/lazy.py", lazy),
        ("lib/eager.py", eager),
        ("lib/plain.py", &format!("{NVVM}{CALL}")),
    ]);
    let folder = folder.path();
    assert!(!read(folder, "lib/_dsl_compat.py").contains("from quack"), "{log}");
    let lazy = read(folder, "lib/lazy.py");
    assert!(
        lazy.starts_with("def f():\n    # `quack")
            && lazy.contains("    except ImportError:\n        from quack"),
        "{lazy}"
    );
    assert!(
        read(folder, "lib/eager.py")
            .contains("try:\n    from cutlass.cute.arch import sub_packed_f32x2 as sub\n")
    );
    assert!(check(folder, &[]).errors().all(|error| error.rule == "broken-dependency"), "{log}");
}

#[test]
fn a_package_that_is_imported_by_its_bare_name_keeps_its_own_module() {
    let (folder, _) = repaired(&[
        ("kern/__init__.py", ""),
        ("kern/main.py", "from inner.ops import nvvm\n"),
        ("kern/inner/__init__.py", ""),
        ("kern/inner/ops.py", &format!("{NVVM}{CALL}")),
    ]);
    assert_eq!(generated_modules(folder.path()), ["kern/inner"]);
}
