//! `--arch` as users meet it. `tests/programs/` has the gates and operations one by one.

use fastrand::Rng;

use crate::support::{Finding, check, project, repository, run};

const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl>=4.4.1,<=4.9.0\n");
const BLACKWELLS: [&str; 2] = ["--arch", "sm_100a,sm_120a,sm_121a"];

const TCGEN05_KERNEL: &str = "\
import cutlass.cute as cute
from cutlass.cute.nvgpu import tcgen05

class Attention:
    @cute.jit
    def __call__(self, *shape):
        return tcgen05.MmaF16BF16Op(*shape)
";

fn dispatch(test: &str) -> String {
    format!(
        "import torch\nfrom attention import Attention\n\n\
         def choose():\n    major, minor = torch.cuda.get_device_capability()\n    \
         if {test}:\n        return Attention()\n"
    )
}

fn places(findings: &[Finding]) -> Vec<String> {
    let place = |one: &Finding| format!("{}:{} {}[{}]", one.path, one.line, one.level, one.rule);
    findings.iter().map(place).collect()
}

#[test]
fn a_tcgen05_kernel_that_is_offered_on_sm12x_is_an_error() {
    let offered_if = |test| {
        project(&[RANGE, ("attention.py", TCGEN05_KERNEL), ("backends.py", &dispatch(test))])
    };
    let folder = offered_if("major >= 10");
    let report = check(folder.path(), &BLACKWELLS);
    assert_eq!(places(&report.findings), ["attention.py:7 error[unsupported-arch]"]);
    let finding = &report.findings[0];
    assert_eq!(finding.message, "`tcgen05.MmaF16BF16Op` cannot be compiled for sm_120a or sm_121a");
    assert_eq!(finding.notes, ["the test at backends.py:6 lets sm_120a and sm_121a through"]);
    assert_eq!(report.covered([finding]), report.names());
    assert!(!finding.curable && report.advice.is_none());

    assert!(check(folder.path(), &[]).findings.is_empty());
    assert!(check(offered_if("major == 10").path(), &BLACKWELLS).findings.is_empty());
}

#[test]
fn a_cuda_kernel_with_tcgen05_is_an_error_on_sm12x() {
    let under = |condition: &str| {
        let header = format!(
            "__device__ void fence() {{\n#if {condition}\n  asm volatile(\"tcgen05.fence::before_thread_sync;\");\n#endif\n}}\n"
        );
        let folder = project(&[("fmha.cu", "#include \"fence.cuh\"\n"), ("fence.cuh", &header)]);
        check(folder.path(), &[&["fmha.cu"][..], &BLACKWELLS].concat()).findings
    };
    let findings = under("__CUDA_ARCH__ >= 1000");
    assert_eq!(places(&findings), ["fence.cuh:3 error[unsupported-arch]"]);
    assert!(findings[0].message.ends_with("cannot be compiled for sm_120a or sm_121a"));
    assert_eq!(findings[0].notes, ["fmha.cu includes this file"]);
    assert!(under("__CUDA_ARCH__ >= 1000 && __CUDA_ARCH__ < 1200").is_empty());
}

#[test]
fn a_guard_that_forgets_sm121_is_a_warning() {
    let with = |test| {
        let folder = project(&[
            ("attention.py", "class Attention: ...\n"),
            ("backends.py", &dispatch(test)),
        ]);
        check(folder.path(), &BLACKWELLS).findings
    };
    let findings = with("major == 12 and minor == 0");
    assert_eq!(places(&findings), ["backends.py:6 warning[arch-family-gap]"]);
    assert!(findings[0].message.contains("sm_120a (12.0) but not sm_121a (12.1)"));
    assert!(with("major == 12 and minor in (0, 1)").is_empty());
}

#[test]
fn the_advice_leaves_out_releases_that_lack_an_architecture() {
    let kernel = "import cutlass.cute as cute\n\n@cute.jit\ndef make(shape):\n    cute.nvgpu.warp.MmaMXF4Op(*shape)\n";
    let folder = project(&[RANGE, ("kernel.py", kernel)]);
    let advice = check(folder.path(), &["--arch", "sm_121a"]).advice.unwrap();
    assert!(advice.requirements[0].starts_with("nvidia-cutlass-dsl>=4.5"), "{advice:?}");

    let findings = check(folder.path(), &["--arch", "sm_130a"]).findings;
    assert_eq!(places(&findings), ["kernel.py:4 error[unsupported-arch]"]);
    assert_eq!(findings[0].message, "no known release of the DSL can compile for sm_130a");
}

#[test]
fn a_plain_target_is_pointed_to_its_specific_form() {
    let folder = project(&[RANGE, ("attention.py", TCGEN05_KERNEL)]);
    let findings = check(folder.path(), &["--arch", "sm_100"]).findings;
    assert!(findings[0].help.as_ref().unwrap().contains("built for sm_100a, declare that"));
}

#[test]
fn an_override_that_declares_architectures_names_its_cuda_files() {
    for pattern in ["csrc", "csrc/**", "csrc/*.{cu,cuh}"] {
        let settings = format!("[[tool.dslcheck.overrides]]\npaths = ['{pattern}']\narch = '12.0'");
        let kernel = "void f() { asm(\"tcgen05.fence::before_thread_sync;\"); }";
        let folder = project(&[("pyproject.toml", &*settings), ("csrc/k.cu", kernel)]);
        let findings = check(folder.path(), &[]).findings;
        assert_eq!(places(&findings), ["csrc/k.cu:1 error[unsupported-arch]"], "{pattern}");
    }
}

#[test]
fn a_cuda_file_is_never_passed_unread() {
    let deep = (0..250).map(|at| (format!("h{at}.cuh"), format!("#include \"h{}.cuh\"\n", at + 1)));
    let mut files: Vec<(String, String)> = deep.collect();
    files.push(("binary.cu".into(), "\0\0".into()));
    files.push(("comment.cu".into(), "// dslcheck: arch hopper\n".into()));
    let folder = project(&files.iter().map(|(name, text)| (&**name, text)).collect::<Vec<_>>());
    for (name, cause) in
        [("h0.cuh", "limit of 200"), ("binary.cu", "not text"), ("comment.cu", "`hopper`")]
    {
        let findings = check(folder.path(), &[name, "--arch", "sm_90a"]).findings;
        assert!(
            findings[0].level == "error" && findings[0].message.contains(cause),
            "{findings:?}"
        );
    }
    let undeclared = run(folder.path(), &["h249.cuh"]);
    assert!(
        undeclared.status == 2 && undeclared.stderr.contains("--arch"),
        "{}",
        undeclared.stderr
    );
}

/// Splices pieces of the pages' programs, which gives nonsense that mostly still has gates in it.
#[test]
fn mangled_sources_never_crash_it() {
    let mut random = Rng::with_seed(5);
    let mut files = Vec::new();
    for (page, fence, extension) in [("cuda", "```cpp", "cu"), ("gates", "```python", "py")] {
        let text = std::fs::read_to_string(repository().join(format!("tests/programs/{page}.md")))
            .unwrap();
        let blocks =
            text.split(fence).skip(1).filter_map(|rest| rest.split("```").next()?.split_once('\n'));
        let blocks = blocks.filter(|(_, code)| !code.is_empty());
        let blocks: Vec<Vec<&str>> =
            blocks.map(|(_, code)| code.split_inclusive([' ', '\n', '"', '(']).collect()).collect();
        for number in 0..150 {
            let mut pieces = blocks[random.usize(..blocks.len())].clone();
            for _ in 0..if extension == "cu" { 12 } else { 2 } {
                let (from, to) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
                pieces[to] = random.choice([pieces[from], pieces[from], "", "\\é", "'"]).unwrap();
            }
            files.push((format!("m{number}.{extension}"), format!("{}\n", pieces.concat())));
        }
    }
    let folder = project(&files.iter().map(|(name, text)| (&**name, text)).collect::<Vec<_>>());
    let names = files.iter().map(|(name, _)| &**name);
    let report = check(folder.path(), &names.chain(BLACKWELLS).collect::<Vec<_>>());
    assert!(report.findings.iter().any(|one| one.rule == "unsupported-arch"));
}

#[test]
fn a_cuda_file_with_no_architecture_is_nothing_to_check_whatever_the_range() {
    let folder = project(&[RANGE, ("pyproject.toml", ""), ("a.py", ""), ("fmha.cu", "")]);
    let output = run(folder.path(), &["fmha.cu"]);
    assert_eq!(output.status, 2);
    assert!(output.stderr.contains("name the architectures of fmha.cu"), "{}", output.stderr);
}
