//! `dslcheck compat`, as far as it can be judged without running the result.

mod deprecations;
mod placement;
mod rewrites;
mod safety;

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{check, command, project, run};

const WIDE: &str = "nvidia-cutlass-dsl>=4.4.1,<=4.9.0\n";
const WITH_QUACK: &str = "nvidia-cutlass-dsl>=4.4.2,<=4.9.0\nquack-kernels>=0.4.1,<=0.6.5\n";
const NVVM: &str = "from cutlass._mlir.dialects import nvvm\n";

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

/// Repairs a project, and checks that a second run has nothing to add.
fn repaired_with(flags: &[&str], files: &[(&str, &str)]) -> (TempDir, String) {
    let folder = project(&[&[("requirements.txt", WIDE)], files].concat());
    let written = run(folder.path(), &[&["compat", "--write"], flags].concat());
    let has_errors = check(folder.path(), &[]).errors().count() > 0;
    assert_eq!(written.status, i32::from(has_errors), "{}", written.stderr);
    let again = run(folder.path(), &[&["compat", "--check"], flags].concat());
    assert_eq!((again.status, &*again.stdout), (0, ""));
    (folder, written.stdout.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn repaired(files: &[(&str, &str)]) -> (TempDir, String) {
    repaired_with(&[], files)
}

fn assert_becomes(range: &str, before: &str, after: &str) {
    let (folder, log) = repaired(&[("requirements.txt", range), ("kernel.py", before)]);
    assert_eq!(read(folder.path(), "kernel.py"), after, "{log}");
    assert!(
        check(folder.path(), &[]).errors().all(|error| error.rule == "broken-dependency"),
        "{log}"
    );
}

#[test]
fn one_spelling_that_works_everywhere_needs_no_adapter() {
    for (before, after) in [
        (
            "import cutlass.cute as c\nx: c.core.ThrMma  # kept\n",
            "import cutlass.cute as c\nx: c.ThrMma  # kept\n",
        ),
        (
            "from cutlass.cute import core\nx = core.ThrMma\n",
            "from cutlass.cute import ThrMma\nx = ThrMma\n",
        ),
        (
            "from cutlass.cute import core\nThrMma = core.ThrMma\n",
            "from cutlass.cute import ThrMma as cutlass_ThrMma\nThrMma = cutlass_ThrMma\n",
        ),
        (
            "from cutlass.cute import make_fragment\nmake_fragment(1, 2)\n",
            "from cutlass.cute import make_rmem_tensor as make_fragment\nmake_fragment(1, 2)\n",
        ),
        (
            "from cutlass.cute.core import (\n    ThrCopy,\n    make_layout,  # kept\n    ThrMma as Mma,\n)\nThrCopy, make_layout, Mma\n",
            "from cutlass.cute.core import (\n    make_layout,  # kept\n)\nfrom cutlass.cute import ThrCopy, ThrMma as Mma\nThrCopy, make_layout, Mma\n",
        ),
        (
            "def f():\n    from cutlass.cute import core\n    return core.ThrMma\n",
            "def f():\n    from cutlass.cute import ThrMma\n    return ThrMma\n",
        ),
        (
            "import os\nfrom cutlass import cute\nfrom cutlass.cute.arch import ProxyKind\ncute.arch.fence_proxy(ProxyKind.alias)\n",
            "import os\nfrom cutlass import cute\ncute.arch.fence_proxy(\"alias\")\n",
        ),
    ] {
        assert_becomes(WIDE, before, after);
    }
}

#[test]
fn a_call_is_edited_in_place_where_one_form_suits_the_range() {
    for (range, before, after) in [
        (">=4.6", "nvvm.fmax(t, a, b, loc=loc)", "nvvm.fmax(a, b, loc=loc)"),
        (
            ">=4.6",
            "nvvm.fmax(\n    t,\n    a,  # first\n    b,\n)",
            "nvvm.fmax(\n    a,  # first\n    b,\n)",
        ),
        (">=4.6", "nvvm.atomicrmw(op=o, ptr=p, a=a, res=t)", "nvvm.atomicrmw(op=o, ptr=p, a=a)"),
    ] {
        assert_becomes(
            &format!("nvidia-cutlass-dsl{range}"),
            &format!("{NVVM}{before}\n"),
            &format!("{NVVM}{after}\n"),
        );
    }
    let scf = "from cutlass._mlir.dialects import scf\n";
    assert_becomes(
        "nvidia-cutlass-dsl>=4.6",
        &format!("{scf}scf.IfOp(c, hasElse=True)\n"),
        &format!("{scf}scf.IfOp(c, has_else=True)\n"),
    );
    let layout = "from quack.sm90_utils import make_smem_layout\nmake_smem_layout(a, b, c";
    assert_becomes(
        "quack-kernels>=0.5.1,<=0.5.3",
        &format!("{layout}, major_mode_size=None)\n"),
        &format!("{layout})\n"),
    );
}

#[test]
fn a_moved_name_gets_a_chain_with_the_newest_first() {
    let code = "from quack.activation import sub_packed_f32x2 as sub\nsub(a, b)\n";
    let (folder, _) = repaired(&[("requirements.txt", WITH_QUACK), ("kernel.py", code)]);
    assert_eq!(
        read(folder.path(), "kernel.py"),
        "from _dsl_compat import sub_packed_f32x2 as sub\nsub(a, b)\n"
    );
    let module = read(folder.path(), "_dsl_compat.py");
    let place = |text: &str| module.find(text).unwrap_or_else(|| panic!("{module}"));
    assert!(place("from cutlass.cute.arch import sub") < place("from quack.activation import sub"));
    assert!(place("from quack.activation import sub") < place("raise _unsupported("));
    assert_eq!(check(folder.path(), &[]).errors().count(), 0);
}

#[test]
fn an_adapter_supplies_or_renames_what_a_release_needs() {
    let code = "from cutlass._mlir.dialects import nvvm, scf\nnvvm.fmin(a, b)\nscf.IfOp(c, hasElse=True)\n";
    let (folder, log) = repaired(&[("kernel.py", code)]);
    let module = read(folder.path(), "_dsl_compat.py");
    for line in [
        "nvvm.fmin(a.type, a, b, **kwargs)",
        "nvvm.fmin(a, b, **kwargs)",
        "has_else=hasElse",
        "hasElse: Any = False",
    ] {
        assert!(module.contains(line), "{line}\n{log}{module}");
    }
    assert!(!module.contains("import quack") && check(folder.path(), &[]).findings.is_empty());
}

#[test]
fn what_is_not_safe_is_left_alone_with_the_reason_and_the_cure() {
    let cute = "from cutlass import cute\n";
    for (range, code, why, cure) in [
        (
            WIDE,
            "import cutlass.utils.rubin_helpers as helpers",
            "nothing there is known",
            "nvidia-cutlass-dsl>=4.8.0",
        ),
        (WIDE, "cute.make_layuot(1)", "a similar name would be a guess", ""),
        (WIDE, "isinstance(x, cute.core.ThrMma)", "`isinstance` would answer differently", "<4.6"),
        (
            WIDE,
            "Classes = (cute.core.ThrMma, int)\nisinstance(x, Classes)",
            "would answer differently",
            "",
        ),
        (WIDE, "type(x) is cute.core.ThrMma", "would answer differently", ""),
        (
            "nvidia-cutlass-dsl>=4.2",
            "from cutlass import pipeline\npipeline.pipeline_init_wait(cta_layout_vmnk=x)",
            "could change the result",
            "",
        ),
        (WIDE, "cute.math.exp2(x, approx=True)", "could change the result", "nvidia-cutlass-dsl>="),
        (
            WIDE,
            "kind = cute.arch.ProxyKind.alias\nprint(kind.name)",
            "nothing there is known",
            "<4.6",
        ),
        (WIDE, "cute.FastDivmodDivisor(1).divisor", "the object has nothing", ">=4.6.0"),
        (
            "nvidia-cutlass-dsl>=4.3.5\nquack-kernels>=0.2.4,<=0.2.6",
            "import quack.utils\nquack.utils.nothing",
            "would be a guess",
            "",
        ),
        (
            "quack-kernels>=0.5.1,<=0.5.3",
            "from quack import sm90_utils\nsm90_utils.make_smem_layout(a, b, c, major_mode_size=8)",
            "could change the result",
            "quack-kernels>=0.5.3",
        ),
    ] {
        let code = format!("{cute}{code}\n");
        let (folder, log) = repaired(&[("requirements.txt", range), ("kernel.py", &code)]);
        assert_eq!(read(folder.path(), "kernel.py"), code);
        assert!(
            log.contains(why) && log.contains(cure) && log.contains("Nothing to change"),
            "{log}"
        );
    }
}

#[test]
fn a_renamed_operand_goes_by_position() {
    let cute = "from cutlass import cute\n";
    assert_becomes(
        WIDE,
        &format!("{cute}cute.math.atan2(a=u, b=v)\n"),
        &format!("{cute}cute.math.atan2(u, v)\n"),
    );
}

#[test]
fn strings_fit_into_choices_partials_and_f_strings() {
    let head = "from functools import partial\nfrom cutlass import cute\n";
    for (before, after) in [
        (
            "cute.arch.fence_proxy(cute.arch.ProxyKind.alias if c else cute.arch.ProxyKind.async_shared)",
            "cute.arch.fence_proxy(\"alias\" if c else \"async.shared\")",
        ),
        (
            "f\"{cute.arch.fence_proxy(cute.arch.ProxyKind.alias)}\"",
            "f\"{cute.arch.fence_proxy('alias')}\"",
        ),
        (
            "partial(cute.arch.fence_proxy, space=cute.arch.SharedSpace.shared_cta)",
            "partial(cute.arch.fence_proxy, space=\"cta\")",
        ),
    ] {
        assert_becomes(WIDE, &format!("{head}{before}\n"), &format!("{head}{after}\n"));
    }
}

#[test]
fn the_diff_applies_and_keeps_encodings_and_line_endings() {
    let files: [(&str, &[u8], &[u8]); 3] = [
        ("a.py", b"\xef\xbb\xbffrom cutlass.cute import core\r\ncore.ThrMma  # \xc3\xa9\r\n", b"\xef\xbb\xbffrom cutlass.cute import ThrMma\r\nThrMma  # \xc3\xa9\r\n"),
        ("b c.py", b"# coding: latin-1\nfrom cutlass import cute\ncute.core.ThrMma  # \xe9", b"# coding: latin-1\nfrom cutlass import cute\ncute.ThrMma  # \xe9"),
        ("d.py", b"import cutlass._mlir.dialects.nvvm as n; n.fmax(1, 2, 3); n\n", b"import cutlass._mlir.dialects.nvvm as n; import _dsl_compat; _dsl_compat.fmax(1, 2, 3); n\n"),
    ];
    for is_written in [true, false] {
        let folder = project(&files.map(|(name, before, _)| (name, before)));
        let compat = |flags: &[&str]| {
            command(folder.path())
                .args(["compat", "--range", WIDE.trim()])
                .args(flags)
                .output()
                .unwrap()
        };
        if is_written {
            assert!(compat(&["--write"]).status.success());
        } else {
            fs::write(folder.path().join("repair.diff"), compat(&[]).stdout).unwrap();
            assert_eq!(fs::read(folder.path().join("a.py")).unwrap(), files[0].1);
            assert!(
                Command::new("git")
                    .args(["apply", "repair.diff"])
                    .current_dir(&folder)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        for (name, _, after) in files {
            assert_eq!(
                fs::read(folder.path().join(name)).unwrap().escape_ascii().to_string(),
                after.escape_ascii().to_string()
            );
        }
        assert!(compat(&["--check"]).status.success());
    }
}

#[test]
fn a_file_that_it_did_not_generate_is_never_overwritten() {
    let code = format!("{NVVM}nvvm.fmax(t, a, b)\n");
    let folder = project(&[
        ("requirements.txt", WIDE),
        ("kernel.py", &code),
        ("_dsl_compat.py", "mine = 1\n"),
    ]);
    for (arguments, expected) in [
        (&[][..], "was not generated by dslcheck"),
        (&["--output", "my-shim.py"], "could not import"),
        (&["--output", "../shim.py"], "outside the project"),
    ] {
        let refused = run(folder.path(), &[&["compat", "--write"], arguments].concat());
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
        assert_eq!(
            (read(folder.path(), "kernel.py"), read(folder.path(), "_dsl_compat.py")),
            (code.clone(), "mine = 1\n".into())
        );
    }
    assert_eq!(run(folder.path(), &["compat", "--write", "--output", "shims/dsl.py"]).status, 0);
    assert_eq!(run(folder.path(), &["compat", "--check"]).status, 0);
    assert!(read(folder.path(), "kernel.py").starts_with("from shims import dsl\n"));
}

#[test]
fn later_runs_keep_simplify_and_remove_adapters() {
    let code = format!(
        "{NVVM}import quack.activation\nnvvm.fmax(t, a, b)\nquack.activation.sub_packed_f32x2\n"
    );
    let (folder, _) = repaired(&[("requirements.txt", WITH_QUACK), ("kernel.py", &code)]);
    let folder = folder.path();
    let rerun = |name: &str, text: &str| {
        fs::write(folder.join(name), text).unwrap();
        assert_eq!(run(folder, &["compat", "--check"]).status, 1);
        let log = run(folder, &["compat", "--write"]).stdout;
        assert_eq!(run(folder, &["compat", "--check"]).status, 0);
        (log, read(folder, "_dsl_compat.py"))
    };

    let (_, module) =
        rerun("more.py", &format!("{NVVM}import quack\nnvvm.fmin(t, a, b)\nnvvm.fmax(t, b, a)\n"));
    assert!(module.contains("__all__ = [\"fmax\", \"fmin\", \"sub_packed_f32x2\"]"), "{module}");

    let (log, module) = rerun("more.py", "");
    assert!(log.contains("`fmin` is no longer used") && !module.contains("fmin"), "{log}");

    let (log, module) = rerun("requirements.txt", "nvidia-cutlass-dsl>=4.7\nquack-kernels>=0.6.5");
    assert!(
        log.contains("`fmax` is no longer needed")
            && log.contains("`sub_packed_f32x2` is no longer needed"),
        "{log}"
    );
    assert!(
        !module.contains("try:")
            && !module.contains("inspect")
            && module.contains("nvvm.fmax(a, b, **kwargs)"),
        "{module}"
    );
    assert_eq!(check(folder, &[]).errors().count(), 0);
}
