//! What the formats show. `UPDATE_EXPECTED=1` rewrites the files in `tests/expected/`.

use std::process::Stdio;
use std::{env, fs};

use crate::support::{check, command, project, repository, run};

const RANGE: [&str; 4] =
    ["--range", "nvidia-cutlass-dsl>=4.4.1,<=4.9.0", "--range", "quack-kernels>=0.2.10,<=0.6.5"];

#[test]
fn the_example_reads_as_expected() {
    for format in ["full", "concise"] {
        let report = run(&repository(), &["corpus/example", "--format", format]);
        let path = repository().join(format!("tests/expected/example-{format}.txt"));
        if env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&path, &report.stdout).unwrap();
        }
        assert_eq!(report.status, 1);
        assert_eq!(report.stdout, fs::read_to_string(path).unwrap());
    }
}

#[test]
fn the_full_report_fits_a_hundred_columns() {
    let wide = ["--range", "nvidia-cutlass-dsl", "--range", "quack-kernels", "--pre"];
    for range in [&RANGE[..], &wide] {
        let report =
            run(&repository(), &[&["corpus/cases", "corpus/example"], range].concat()).stdout;
        assert!(report.contains("quack \\ DSL"));
        assert_eq!(report.lines().find(|line| line.chars().count() > 100), None);
    }
}

#[test]
fn a_cause_is_shown_once_with_its_other_sites() {
    let code = "import cutlass.cute as cute\ncute.core.ThrMma\n\ncute.core.ThrMma\n";
    let folder = project(&[("a.py", code), ("b.py", code)]);
    let report = run(folder.path(), &RANGE[..2]).stdout;
    assert_eq!(report.matches("error[").count(), 1);
    assert!(
        report.contains("also at a.py:4 b.py:2,4") && report.contains("use `cutlass.cute.ThrMma`"),
        "{report}"
    );
}

#[test]
fn a_finding_is_placed_where_its_dotted_name_starts() {
    let code =
        "from cutlass._mlir.dialects import nvvm\né = (nvvm\n  .fmax(\n    1, 2,\n    res=3))\n";
    let folder = project(&[("pkg/a.py", code)]);
    let report = check(folder.path(), &["./pkg", "--range", "nvidia-cutlass-dsl==4.6.0"]);
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((&*finding.path, finding.line, finding.column), ("pkg/a.py", 2, 6));
    assert_eq!(finding.symbol, "cutlass._mlir.dialects.nvvm.fmax");
}

#[test]
fn findings_say_what_to_do() {
    for (code, expected) in [
        ("cute.make_fragment", "use `cutlass.cute.make_rmem_tensor`"),
        ("cute.make_layuot", "did you mean `make_layout`?"),
        ("nvvm.RoundingModeKind", "nvvm.FPRoundingMode`"),
        ("cute.arch.fence_proxy(nvvm.ProxyKind.async_shared)", "pass the string \"async.shared\""),
        ("@cute.jit\ndef f():\n  if hasattr(cute.core, 'ThrMma'): cute.core.ThrMma", "const_expr"),
    ] {
        let folder = project(&[(
            "a.py",
            format!("from cutlass import cute\nfrom cutlass._mlir.dialects import nvvm\n{code}\n"),
        )]);
        let report = check(folder.path(), &RANGE[..2]);
        let help = report.errors().next().and_then(|error| error.help.as_ref());
        assert!(help.is_some_and(|help| help.contains(expected)), "{code}: {help:?}");
    }
}

#[test]
fn another_thing_of_the_same_name_is_no_replacement() {
    let help = |name: &str| {
        let folder = project(&[("a.py", format!("from cutlass.cute.{name}"))]);
        let report = check(folder.path(), &["--range", "==4.6.0"]);
        report.errors().next().unwrap().help.clone().unwrap_or_default()
    };
    // The one in `warpgroup` only inherits the same constructor.
    assert_eq!(help("nvgpu.tcgen05 import MmaTraits"), "");
    // `cutlass.Pointer` was the same class until 4.6.
    assert!(help("experimental import Pointer").contains("`cutlass.cute.Pointer`"));
}

#[test]
fn a_doubt_names_its_test_and_a_break_in_quack_its_chain() {
    let code =
        "from cutlass import cute\nimport quack\nif 'x' in cute.__doc__:\n  cute.core.ThrMma\n";
    let folder = project(&[("a.py", code)]);
    let report = check(
        folder.path(),
        &["--range", "nvidia-cutlass-dsl==4.6.0", "--range", "quack-kernels==0.5.0"],
    );
    let notes: Vec<_> = report.findings.iter().map(|finding| finding.notes.join(" ")).collect();
    assert!(
        notes[0].contains("quack -> quack.")
            && notes[1].contains("at a.py:3 could not be evaluated"),
        "{notes:?}"
    );
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let output = |threads| {
        command(&repository())
            .args(["corpus/cases", "--format", "json"])
            .args(RANGE)
            .env("RAYON_NUM_THREADS", threads)
            .output()
            .unwrap()
            .stdout
    };
    assert!(output("1").len() > 1000 && output("1") == output("8"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command(&repository())
        .arg("corpus/example")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn a_report_on_cuda_sources_alone_names_no_release() {
    let kernel = "void fence() { asm(\"wgmma.fence.sync.aligned;\"); }\n";
    let folder = project(&[("requirements.txt", "nvidia-cutlass-dsl\n"), ("k.cu", kernel)]);
    for format in ["full", "concise", "markdown"] {
        let text = run(folder.path(), &["k.cu", "--arch", "sm_120a", "--format", format]).stdout;
        assert!(
            text.contains("Checked 1 CUDA file: 1 error.") && !text.contains("Range"),
            "{text}"
        );
    }
}

const DEPRECATED: &str = "import cutlass\nfrom cutlass import cute\ncute.typo\n\
    def f(a):\n    cute.make_fragment(a, a)\n    cute.make_fragment(a, a)\n    \
    cute.arch.atomic_max_float32(a, a)\n    cute.nvgpu.tcgen05.OperandMajorMode.K.name\n";

#[test]
fn many_deprecations_fold_into_a_few_lines_with_the_command_that_repairs_them() {
    let folder =
        project(&[("a.py", DEPRECATED), ("requirements.txt", "nvidia-cutlass-dsl==4.5.2")]);
    let full = run(folder.path(), &[]).stdout;
    assert_eq!(full.matches("warning[deprecated]").count(), 1, "{full}");
    assert!(full.contains("4 deprecated uses of 3 names in 1 file"), "{full}");
    assert!(full.contains("dslcheck compat --write --deprecated"), "{full}");
    let concise = run(folder.path(), &["--format", "concise"]).stdout;
    assert_eq!(concise.matches("warning[deprecated]").count(), 4, "{concise}");
}

#[test]
fn quiet_reports_the_errors_and_counts_the_warnings() {
    let folder =
        project(&[("a.py", DEPRECATED), ("requirements.txt", "nvidia-cutlass-dsl==4.5.2")]);
    let quiet = run(folder.path(), &["--quiet"]);
    assert_eq!(quiet.status, 1);
    assert!(quiet.stdout.contains("cute.typo") && !quiet.stdout.contains("warning["));
    assert!(quiet.stdout.ends_with("Hidden: 4 findings by --quiet.\n"), "{}", quiet.stdout);
}
