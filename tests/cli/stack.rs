//! The packages beyond the DSL and quack, and one answer for all of them.

use std::collections::BTreeMap;
use std::fs;

use itertools::Itertools;
use rayon::prelude::*;
use tempfile::TempDir;

use crate::support::{Report, check, project, repository, run, write_wheel};

const FFI: &str = "apache-tvm-ffi";
const COMPILE: &str =
    "from cutlass import cute\ndef build(f):\n    cute.compile(f, options='--enable-tvm-ffi')\n";
const SERVE: &str = "from flash_attn.cute import flash_attn_func\n\
    def attend(q, k, v):\n    return flash_attn_func(q, k, v)\n";

fn with_range(code: &str, requirements: &str) -> TempDir {
    project(&[("code.py", code), ("requirements.txt", requirements)])
}

fn checked(code: &str, requirements: &str) -> Report {
    check(with_range(code, requirements).path(), &[])
}

fn levels(report: &Report) -> String {
    report.findings.iter().map(|it| format!("{}[{}]", it.level, it.rule)).unique().join(" ")
}

#[test]
fn compiling_with_tvm_ffi_fails_exactly_where_it_was_seen_to() {
    let text = fs::read(repository().join("corpus/tvm-ffi.json")).unwrap();
    let seen: BTreeMap<String, BTreeMap<String, Option<String>>> =
        serde_json::from_slice(&text).unwrap();
    let pairs = seen.iter().flat_map(|(build, row)| row.iter().map(move |cell| (build, cell)));
    let pairs = pairs.collect_vec();
    assert_eq!(pairs.len(), 52);
    pairs.into_par_iter().for_each(|(build, (ffi, error))| {
        let (dsl, flavor) = build.split_once('/').unwrap();
        let folder = with_range(COMPILE, &format!("nvidia-cutlass-dsl=={dsl}\n{FFI}=={ffi}\n"));
        let report = check(folder.path(), &["--flavor", flavor]);
        assert_eq!(report.errors().next().is_some(), error.is_some(), "{build} with {ffi}");
    });
}

#[test]
fn the_option_counts_however_it_is_written() {
    let range = format!("nvidia-cutlass-dsl==4.9.0\n{FFI}>=0.1.9\n");
    for (call, expected) in [
        (
            "cute.compile(f, options=f'--enable-tvm-ffi --opt-level {x}')",
            "error[broken-dependency]",
        ),
        ("cute.compile(f, options='--enable-tvm-ffi' if x else '')", "error[broken-dependency]"),
        ("cute.compile(f, options='--enable-tvm-ffi' if hasattr(cute, 'gone') else '')", ""),
        ("cute.compile[cute.EnableTVMFFI](f)", "error[broken-dependency]"),
        ("cute.compile(f, options=x)  # may be --enable-tvm-ffi", "warning[broken-dependency]"),
        ("cute.compile(f, options='--opt-level 2')", ""),
        ("cute.compile(f)", ""),
    ] {
        let code = format!("from cutlass import cute\ndef build(f, x):\n    {call}\n");
        assert_eq!(levels(&checked(&code, &range)), expected, "{call}");
    }
}

#[test]
fn a_finding_and_the_advice_name_the_releases_of_the_further_package() {
    let folder = with_range(COMPILE, &format!("nvidia-cutlass-dsl>=4.6\n{FFI}>=0.1.9\n"));
    let report = check(folder.path(), &[]);
    assert_eq!(report.errors().exactly_one().ok().unwrap().releases[FFI], ["0.1.9"]);
    let advice = report.advice.unwrap();
    assert!(advice.requirements.contains(&format!("{FFI}>=0.1.10")), "{advice:?}");
    assert_eq!(levels(&advice.follow(folder.path())), "");
}

#[test]
fn a_break_in_the_dsl_alone_names_no_release_of_a_further_package() {
    let code = "import cutlass\ncutlass.cute.core.ThrMma\ndef f():\n    \
        return [i for i in cutlass.range_constexpr(2)]\n";
    let report = checked(code, &format!("nvidia-cutlass-dsl>=4.6\n{FFI}>=0.1.9\n"));
    assert_eq!(report.errors().map(|it| it.releases.len()).collect_vec(), [0, 0]);
}

#[test]
fn an_old_release_of_an_unnamed_package_is_a_warning_unless_something_forces_it() {
    let range = "nvidia-cutlass-dsl==4.9.0\nquack-kernels==0.6.5\n";
    assert_eq!(levels(&checked(COMPILE, range)), "warning[broken-dependency]");

    let constrained = project(&[
        ("code.py", COMPILE),
        ("requirements.txt", &format!("-c pins.txt\n{range}")),
        ("pins.txt", &format!("{FFI}==0.1.9\n")),
    ]);
    assert_eq!(levels(&check(constrained.path(), &[])), "error[broken-dependency]");

    fs::write(constrained.path().join("requirements.txt"), "-c pins.txt\nnvidia-cutlass-dsl>=4.6")
        .unwrap();
    assert_eq!(check(constrained.path(), &[]).errors().count(), 1);

    let entry = |name, version| format!("[[packages]]\nname = '{name}'\nversion = '{version}'\n");
    let lock = format!(
        "lock-version = '1.0'\ncreated-by = 'uv'\n{}{}",
        entry("nvidia-cutlass-dsl", "4.9.0"),
        entry(FFI, "0.1.9")
    );
    let locked = project(&[("code.py", COMPILE), ("pylock.toml", &lock)]);
    assert_eq!(levels(&check(locked.path(), &[])), "error[broken-dependency]");
}

#[test]
fn a_library_that_breaks_on_what_is_installed_beside_it_is_reported_at_its_use() {
    let on_quack = checked(SERVE, "flash-attn-4==4.0.0b19\nquack-kernels==0.6.5\n");
    assert!(on_quack.findings.iter().any(|it| it.message.contains("sub_packed_f32x2")));

    let pins = "flash-attn-4==4.0.0b19\nquack-kernels==0.5.0\nnvidia-cutlass-dsl==4.9.0\n";
    let on_dsl = checked(SERVE, pins);
    assert!(on_dsl.errors().any(|it| it.line == 1 && it.message.contains("ThrCopy")));
    assert!(on_dsl.advice.is_none() && on_dsl.conflict.unwrap().contains("nvidia-cutlass-dsl"));
}

#[test]
fn importing_a_library_does_not_run_its_benchmarks() {
    // This release has a benchmark under `if __name__ == "__main__":` that the pins break.
    let pins = "flash-attn-4==4.0.0b18\nquack-kernels==0.6.5\nnvidia-cutlass-dsl==4.9.0\n";
    let report = checked(SERVE, pins);
    assert_eq!(report.findings.iter().map(|it| it.line).dedup().collect_vec(), [3]);
}

#[test]
fn the_report_lists_a_librarys_causes_singly_and_marks_them_in_the_grid() {
    let report = run(with_range(SERVE, "flash-attn-4").path(), &[]).stdout;
    let row = report.lines().find(|line| line.starts_with("4.0.0b16")).unwrap();
    assert!(row.ends_with("warn"), "{report}");
    let (_, warning) = report.split_once("fails inside flash-attn-4").unwrap();
    assert!(warning.matches("\n    = flash-attn-4 ").count() > 3, "{report}");
}

#[test]
fn the_advice_for_a_stack_leaves_no_known_break() {
    for requirements in ["flash-attn-4", "flash-attn-4==4.0.0b19"] {
        let folder = with_range(SERVE, requirements);
        let advice = check(folder.path(), &[]).advice.unwrap();
        assert_eq!(levels(&advice.follow(folder.path())), "", "{advice:?}");
    }
}

#[test]
fn requirements_that_cannot_be_installed_together_are_named() {
    let report = checked(SERVE, "flash-attn-4==4.0.0b43\nnvidia-cutlass-dsl==4.4.2\n");
    let error = report.errors().exactly_one().ok().unwrap();
    assert_eq!(error.rule, "unsatisfiable-range");
    assert!(error.message.contains("4.0.0b43 requires nvidia-cutlass-dsl>="), "{}", error.message);
}

#[test]
fn a_line_is_blamed_for_a_hopeless_range_only_if_it_breaks_throughout() {
    let range = "nvidia-cutlass-dsl>=4.5.2,<=4.7.0\nquack-kernels>=0.5.0\n";
    let early_and_late = "import cutlass\ncutlass.cute.core.ThrMma\ncutlass.base_dsl.Arch\n";
    let conflict = checked(early_and_late, range).conflict.unwrap();
    assert!(conflict.ends_with("one line or another breaks"), "{conflict}");

    let code = format!("{early_and_late}cutlass.cute.make_fragment\n");
    let conflict = checked(&code, &range.replace("4.5.2", "4.6.0")).conflict.unwrap();
    assert!(conflict.ends_with("code.py:2 breaks"), "{conflict}");
}

#[test]
fn the_rest_of_a_shared_namespace_is_not_judged() {
    let code = "import flash_attn.ops.gone\nfrom flash_attn import anything\n\
        from flash_attn.cute import gone\n";
    let report = checked(code, "flash-attn-4==4.0.0b43");
    assert_eq!(report.errors().map(|it| it.line).collect_vec(), [3]);
}

#[test]
fn a_guard_on_a_further_package_is_evaluated() {
    let import = "from tvm_ffi.utils import kwargs_wrapper";
    let range = format!("nvidia-cutlass-dsl==4.9.0\n{FFI}>=0.1.4\n");
    let report = checked(import, &range);
    assert_eq!(report.errors().exactly_one().ok().unwrap().releases[FFI], ["0.1.4"]);
    let guarded = format!("try:\n    {import}\nexcept ImportError:\n    kwargs_wrapper = print\n");
    assert_eq!(levels(&checked(&guarded, &range)), "");
}

#[test]
fn a_pin_raises_the_floor_of_the_further_package() {
    let folder = with_range(COMPILE, &format!("nvidia-cutlass-dsl>=4.6\n{FFI}>=0.1.6,<0.2\n"));
    assert_eq!(run(folder.path(), &["compat", "--write", "--pin"]).status, 0);
    assert_eq!(
        fs::read_to_string(folder.path().join("requirements.txt")).unwrap(),
        format!("nvidia-cutlass-dsl>=4.6\n{FFI}>=0.1.10,<0.2\n")
    );
}

#[test]
fn the_matrix_has_the_lowest_release_of_each_package() {
    let folder = with_range(COMPILE, &format!("nvidia-cutlass-dsl>=4.6\n{FFI}>=0.1.10\n"));
    let names = run(folder.path(), &["matrix", "--format", "concise"]).stdout;
    assert!(names.lines().any(|name| name.ends_with(&format!("/{FFI}==0.1.10"))), "{names}");
}

#[test]
fn history_and_diff_serve_every_package() {
    let ask = |arguments: &[&str]| run(&repository(), arguments).stdout;
    assert!(ask(&["history", "make_kwargs_wrapper"]).contains("map_dataclass_to_tuple"));
    assert!(ask(&["history", "flash_attn.cute.flash_attn_varlen_func"]).contains("qv"));
    assert!(ask(&["diff", FFI, "0.1.9", "0.1.10"]).contains("map_dataclass_to_tuple"));
    assert!(ask(&["diff", "flash-attn-4", "4.0.0b5", "4.0.0b11"]).contains("qv"));
}

#[test]
fn a_tracked_package_without_a_snapshot_is_not_passed_in_silence() {
    let folder = project(&[
        ("code.py", "import cutlass\nimport triton\n"),
        ("requirements.txt", "nvidia-cutlass-dsl==4.9.0\ntriton>=3\n"),
        ("pyproject.toml", "[tool.dslcheck]\ntrack = ['triton']\n"),
    ]);
    let report = check(folder.path(), &[]);
    assert_eq!(levels(&report), "warning[unknown-release]");
    assert!(report.findings[0].help.as_ref().unwrap().contains("dslcheck snapshot triton"));
}

#[test]
fn a_handler_in_another_file_counts_where_a_requirement_is_set_aside() {
    let kernel = "import cutlass.cute as cute\ndef _run(): return cute.make_fragment(1, 2)\n";
    let caller = "from kernel import _run\ndef run(x):\n    try: return _run()\n    \
                  except AttributeError: return x.run()\n";
    let requirements = "nvidia-cutlass-dsl>=4.5.0,<=4.9.0\nquack-kernels==99.0\n";
    let folder =
        project(&[("kernel.py", kernel), ("api.py", caller), ("requirements.txt", requirements)]);
    assert_eq!(levels(&check(folder.path(), &[])), "warning[deprecated] warning[unknown-release]");
}

#[test]
fn several_wheels_get_one_answer() {
    let folder = project::<&str>(&[]);
    let wheel = |name: &str, requirement: &str, code: &str| {
        let metadata = format!("Name: {name}\nRequires-Dist: nvidia-cutlass-dsl{requirement}\n");
        let (info, module) = (format!("{name}-1.dist-info/METADATA"), format!("{name}.py"));
        write_wheel(
            &folder.path().join(format!("{name}.whl")),
            &[(&info, &metadata), (&module, code)],
        );
    };
    wheel("old", ">=4.4.1", "from cutlass.cute.core import ThrMma\n");
    wheel("middle", ">=4.5.2", "import cutlass\n");
    wheel("new", ">=4.8", "import cutlass\n");

    let advice = check(folder.path(), &["old.whl", "middle.whl"]).advice.unwrap();
    assert_eq!(advice.requirements, ["nvidia-cutlass-dsl>=4.5.2,<4.6"]);
    let hopeless = check(folder.path(), &["old.whl", "new.whl"]);
    let conflict = hopeless.conflict.unwrap();
    assert!(conflict.contains("new.whl") && conflict.contains("old.whl"), "{conflict}");

    wheel("compiling", ">=4.6", COMPILE);
    wheel("capping", &format!(">=4.6\nRequires-Dist: {FFI}<0.1.10"), "import tvm_ffi\n");
    let forced = check(folder.path(), &["compiling.whl", "capping.whl"]);
    assert!(forced.advice.is_none() && levels(&forced).contains("warning[unsatisfiable-range]"));
    assert!(forced.conflict.unwrap().contains("<0.1.10"));
}

#[test]
fn both_sides_of_an_optional_import_are_checked() {
    let code = "from cutlass import cute\ntry:\n    import tvm_ffi\nexcept ImportError:\n    \
        tvm_ffi = None\ndef f():\n    if tvm_ffi is None:\n        return cute.core.ThrMma\n    \
        return cute.core.ThrCopy\n";
    let lines = |range: &str| checked(code, range).errors().map(|it| it.line).collect_vec();
    assert_eq!(lines("nvidia-cutlass-dsl>=4.5.2"), [8, 9]);
    assert_eq!(lines(&format!("nvidia-cutlass-dsl>=4.5.2\n{FFI}")), [9]);

    let folder = with_range(code, "nvidia-cutlass-dsl>=4.5.2");
    assert_eq!(run(folder.path(), &["compat", "--write"]).status, 0);
    assert!(!fs::read_to_string(folder.path().join("code.py")).unwrap().contains("core."));
}

#[test]
fn what_runs_without_an_optional_quack_is_checked() {
    let lines = |requirements: &str, code: &str| {
        let settings = format!("[project]\nname = 'x'\nversion = '1'\n{requirements}");
        let code = format!("from cutlass import cute\n{code}");
        let folder = project(&[("pyproject.toml", &settings), ("code.py", &code)]);
        check(folder.path(), &[]).errors().map(|it| it.line).collect_vec()
    };
    let required = "dependencies = ['nvidia-cutlass-dsl>=4.6.2', 'quack-kernels>=0.6.2']";
    let extra = "dependencies = ['nvidia-cutlass-dsl>=4.6.2']\n\
        optional-dependencies.fast = ['quack-kernels>=0.6.2']";
    let tried =
        "try:\n    from quack import copy_utils\nexcept ImportError:\n    cute.core.ThrMma\n";
    let asked = "import importlib.util\nif not importlib.util.find_spec('quack'):\n    \
        cute.core.ThrMma\nelse:\n    import quack\n";
    assert_eq!((lines(extra, tried), lines(extra, asked)), (vec![5], vec![4]));
    assert_eq!((lines(required, tried), lines(required, asked)), (vec![], vec![]));
    // This file cannot run at all without quack, so its handler is only for an old one.
    for need in ["import quack", "from importlib.metadata import version; version('quack-kernels')"]
    {
        assert!(lines(extra, &format!("{need}\n{tried}")).is_empty(), "{need}");
    }
}

#[test]
fn a_handler_around_a_module_that_needs_an_optional_package_is_checked() {
    let code = "from cutlass import cute\ntry:\n    import fast\nexcept ImportError:\n    \
        cute.core.ThrMma\n";
    for (module, expected) in [("tvm_ffi", "error"), ("quack", "warning")] {
        let fast = format!("import {module}\n");
        let range = "nvidia-cutlass-dsl>=4.6.2";
        let folder = project(&[("code.py", code), ("fast.py", &fast), ("requirements.txt", range)]);
        let findings = check(folder.path(), &[]).findings;
        let breaks = findings.iter().filter(|finding| finding.rule == "missing-name");
        assert_eq!(breaks.map(|it| (it.line, &*it.level)).collect_vec(), [(5, expected)]);
    }
}

#[test]
fn a_pin_does_not_hide_an_error_behind_a_failing_import() {
    let code = SERVE.replace("func(q, k, v)", "func(q, k, v, full_block_cnt=q)");
    let folder = with_range(&code, "flash-attn-4>=4.0.0b5\n");
    assert_eq!(run(folder.path(), &["compat", "--write", "--pin"]).status, 0);
    let pins = fs::read_to_string(folder.path().join("requirements.txt")).unwrap();
    assert!(pins.contains("4.0.0b10") && pins.contains("<4.6"), "{pins}");
}

#[test]
fn a_baseline_holds_the_releases_of_further_packages() {
    let call = SERVE.replace("func(q, k, v)", "func(q, k, v, gather_bwd_recompute_p=True)");
    for (code, range, floor, lower) in [
        (COMPILE, "nvidia-cutlass-dsl>=4.6\napache-tvm-ffi>=0.1.9", "0.1.9", "0.1.6"),
        (&call, "flash-attn-4>=4.0.0b31", "b31", "b27"),
        (SERVE, "flash-attn-4>=4.0.0b15", "b15", "b14"),
    ] {
        let folder = with_range(code, range);
        assert_eq!(run(folder.path(), &[]).status, 1);
        run(folder.path(), &["--write-baseline"]);
        assert_eq!(levels(&check(folder.path(), &[])), "", "{range}");
        fs::write(folder.path().join("requirements.txt"), range.replace(floor, lower)).unwrap();
        assert_eq!(run(folder.path(), &[]).status, 1, "{range}");
    }
}

#[test]
fn the_matrix_meets_a_break_between_two_packages() {
    let folder = with_range(COMPILE, &format!("nvidia-cutlass-dsl>=4.5\n{FFI}>=0.1.9\n"));
    let names = run(folder.path(), &["matrix", "--format", "concise"]).stdout;
    assert!(names.lines().any(|it| !it.starts_with("4.5") && it.ends_with("==0.1.9")), "{names}");
}
