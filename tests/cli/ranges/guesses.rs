//! A requirement with no version gives a guess, and a break that depends on one is a warning.

use itertools::Itertools;

use crate::support::{check, project, run};

const QUACK_GUESSED: &str = "nvidia-cutlass-dsl==4.7.0\nquack-kernels @ git+ssh://host/quack.git\n";
const DSL_GUESSED: &str = "nvidia-cutlass-dsl @ file:///dsl\nquack-kernels==0.6.5\n";
const ALL_GUESSED: &str = "quack-kernels @ git+ssh://host/quack.git\n";
const OLD_DSL_NAME: &str = "from cutlass import cute\ncute.core.ThrMma";
const OLD_QUACK_NAME: &str = "from quack.activation import sub_packed_f32x2";

#[test]
fn only_a_break_that_depends_on_the_guess_is_a_warning() {
    let guarded = "import quack.activation\nif not hasattr(quack.activation, 'sub_packed_f32x2'):\n    \
                   import cutlass.memory";
    let wheel = "nvidia-cutlass-dsl @ file:///nvidia_cutlass_dsl-4.7.0-py3-none-any.whl\n";
    let either = "nvidia-cutlass-dsl @ file:///dsl ; python_version < '3.12'\n\
                  nvidia-cutlass-dsl>=4.9 ; python_version >= '3.12'\n";
    let failing = "nvidia-cutlass-dsl @ file:///dsl\nquack-kernels==0.5.0\n";
    for (range, code, guess) in [
        (QUACK_GUESSED, OLD_QUACK_NAME, Some("quack-kernels")),
        (QUACK_GUESSED, "import quack.only_on_main", Some("quack-kernels")),
        (QUACK_GUESSED, guarded, Some("quack-kernels")),
        (QUACK_GUESSED, "import quack\nimport cutlass.memory", None),
        (DSL_GUESSED, OLD_DSL_NAME, Some("nvidia-cutlass-dsl")),
        (DSL_GUESSED, OLD_QUACK_NAME, None),
        (failing, "import quack", Some("nvidia-cutlass-dsl")),
        (ALL_GUESSED, OLD_DSL_NAME, Some("nvidia-cutlass-dsl")),
        (wheel, OLD_DSL_NAME, None),
        (either, OLD_DSL_NAME, None),
    ] {
        let folder = project(&[("requirements.txt", range), ("kernel.py", code)]);
        let findings = check(folder.path(), &[]).findings;
        let in_code = findings.iter().filter(|finding| finding.path == "kernel.py");
        let finding = in_code.exactly_one().unwrap_or_else(|_| panic!("{range}{code}{findings:?}"));
        assert_eq!(
            finding.level,
            if guess.is_some() { "warning" } else { "error" },
            "{range}{code}"
        );
        if let Some(package) = guess {
            let note = format!("this is a warning because the release of {package} is a guess");
            assert!(finding.notes.contains(&note), "{finding:?}");
            assert_eq!(run(folder.path(), &["compat", "--pin", "--check"]).status, 0);
        }
    }
}

#[test]
fn naming_the_release_makes_the_break_an_error_again() {
    let folder = project(&[("requirements.txt", QUACK_GUESSED), ("kernel.py", OLD_QUACK_NAME)]);
    assert!(run(folder.path(), &[]).stdout.contains("quack-kernels 0.6.5; a guess"));
    let named = ["--range", "requirements.txt", "--range", "quack-kernels==0.6.5"];
    assert_eq!(check(folder.path(), &named).errors().count(), 1);
}

#[test]
fn an_architecture_is_in_doubt_only_where_the_guess_decides() {
    let range = QUACK_GUESSED.replace("4.7.0", "4.6.2");
    let code = "import quack.activation\nfrom cutlass.cute.nvgpu import tcgen05\n\
                def f(a, b):\n    return quack.activation.sub_packed_f32x2(a, b)\n\
                def g(shape):\n    tcgen05.MmaF16BF16Op(*shape)\n";
    let folder = project(&[("requirements.txt", &*range), ("kernel.py", code)]);
    let findings = check(folder.path(), &["--arch", "sm_90a"]).findings;
    let faults = findings.iter().filter(|finding| finding.rule == "unsupported-arch");
    let levels = faults.map(|finding| (finding.line, &*finding.level)).collect_vec();
    assert_eq!(levels, [(4, "warning"), (6, "error")]);
}
