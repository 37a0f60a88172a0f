//! The range to paste.

use std::collections::BTreeSet;

use fastrand::Rng;
use pep440_rs::Version;
use rayon::prelude::*;

use crate::support::{Report, check, project, run};

const LINES: [&str; 12] = [
    "cute.core.ThrMma",
    "cute.arch.fmin",
    "cute.nvgpu.LoadCacheMode",
    "cute.arch.ProxyKind",
    "cute.a_typo",
    "cutlass.__version__",
    "import cutlass.memory",
    "import cutlass.cute.experimental",
    "from cutlass.base_dsl import Arch",
    "cutlass._mlir.dialects.nvvm.fmax(1, 2, 3)",
    "from quack.activation import sub_packed_f32x2",
    "from quack import gemm_act",
];

pub(crate) fn random_code(random: &mut Rng) -> String {
    let lines =
        (0..random.usize(1..4)).map(|_| LINES[random.usize(..LINES.len())]).collect::<Vec<_>>();
    format!("import cutlass\nimport cutlass.cute as cute\n{}\n", lines.join("\n"))
}

pub(crate) fn random_requirements(random: &mut Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let floor = pick(&[">=4.2", ">=4.3.4", ">=4.4.1", ">4.5.1", ">=4.5.0.dev0", ">=4.6.0.dev0"]);
    let rest = pick(&["", "", ",<4.9", ",<=4.7.0", ",!=4.5.2", ",!=4.6.*"]);
    let quack =
        pick(&["", "quack-kernels", "quack-kernels>=0.3", "quack-kernels>=0.2.10,!=0.3.5,<0.6.5"]);
    format!("nvidia-cutlass-dsl{}{floor}{rest}\n{quack}\n", pick(&["", "", "", "[cu13]"]))
}

fn broken(report: &Report) -> BTreeSet<String> {
    report.covered(report.errors().filter(|error| error.curable))
}

#[test]
fn following_it_leaves_no_error_that_a_pin_could_cure() {
    let advised = (0..60u64).into_par_iter().filter(|seed| {
        let mut random = Rng::with_seed(*seed);
        let code = random_code(&mut random);
        let requirements = random_requirements(&mut random);
        let folder = project(&[("kernel.py", &code), ("requirements.txt", &requirements)]);
        let report = check(folder.path(), &[]);
        let (all, broken) = (report.names(), broken(&report));

        let Some(advice) = &report.advice else {
            // A pre-release alone cannot be asked for without letting others in.
            let is_worth_naming = |name: &String| !name.contains("dev");
            assert!(
                broken.is_empty() || !(&all - &broken).iter().any(is_worth_naming),
                "{requirements}{code}"
            );
            return false;
        };
        for advice in [advice].into_iter().chain(&report.newest_advice) {
            let again = advice.follow(folder.path());
            assert!(
                !again.environments.is_empty() && again.names().is_subset(&all),
                "{requirements}{code}{advice:?}"
            );
            assert!(
                again.errors().all(|error| !error.curable) && again.advice.is_none(),
                "{requirements}{code}{advice:?}"
            );
        }
        true
    });
    assert!(advised.count() > 30);
}

#[test]
fn no_other_pair_of_ranges_is_wider() {
    let range = "nvidia-cutlass-dsl>=4.4.1,<=4.9.0\nquack-kernels>=0.2.10,<=0.6.5\n";
    let folder = project(&[("kernel.py", "import quack\n"), ("requirements.txt", range)]);
    let report = check(folder.path(), &[]);
    let broken = broken(&report);
    let version = |text: &str| text.parse::<Version>().unwrap();
    let pairs: Vec<_> = report
        .environments
        .iter()
        .map(|one| {
            (version(&one.dsl), version(one.quack.as_ref().unwrap()), broken.contains(&one.name()))
        })
        .collect();
    let dsl: BTreeSet<_> = pairs.iter().map(|pair| &pair.0).collect();
    let quack: BTreeSet<_> = pairs.iter().map(|pair| &pair.1).collect();

    let spans = |all: &BTreeSet<&Version>| {
        itertools::iproduct!(all, all)
            .filter(|(a, b)| a <= b)
            .map(|(a, b)| (*a).clone()..=(*b).clone())
            .collect::<Vec<_>>()
    };
    let sizes = itertools::iproduct!(spans(&dsl), spans(&quack)).filter_map(|(dsl, quack)| {
        let mut inside =
            pairs.iter().filter(|pair| dsl.contains(&pair.0) && quack.contains(&pair.1));
        inside.try_fold(0, |size, pair| (!pair.2).then_some(size + 1))
    });
    assert_eq!(Some(report.advice.unwrap().follow(folder.path()).environments.len()), sizes.max());
}

fn advice_for(code: &str) -> Option<(Vec<String>, Vec<String>)> {
    let folder =
        project(&[("kernel.py", format!("import cutlass\nfrom cutlass import cute\n{code}\n"))]);
    let advice = check(folder.path(), &["--range", "nvidia-cutlass-dsl>=4.4.1"]).advice?;
    Some((advice.requirements, advice.flavors))
}

#[test]
fn it_is_written_as_a_maintainer_would() {
    for (code, specifiers, flavors) in [
        ("cute.core.ThrMma\ncute.a_typo", ">=4.4.1,<4.6", "cu12 cu13"),
        ("import cutlass.memory", ">=4.8.0", "cu12 cu13"),
        ("cutlass._mlir.dialects.nvvm.fmax(1, 2, 3)", ">=4.4.1,<4.6", "cu12"),
        ("cutlass._mlir.dialects.nvvm.fmax(1, 2)", ">=4.6.0", "cu12 cu13"),
    ] {
        let (requirements, advised) = advice_for(code).unwrap();
        assert_eq!(
            (requirements.join(" "), advised.join(" ")),
            (format!("nvidia-cutlass-dsl{specifiers}"), flavors.into())
        );
    }
    assert_eq!(advice_for("cute.a_typo"), None);
    assert_eq!(advice_for("cute.core.ThrMma\nimport cutlass.memory"), None);
}

const BOTH: &str = "nvidia-cutlass-dsl>=4.4.1\nquack-kernels>=0.2.10\n";

#[test]
fn the_newest_range_is_given_too_where_the_widest_lacks_it() {
    let folder = project(&[("kernel.py", "import quack\n"), ("requirements.txt", BOTH)]);
    let report = check(folder.path(), &[]);
    let (widest, newest) = (report.advice.unwrap(), report.newest_advice.unwrap());
    assert_eq!(widest.requirements[0], "nvidia-cutlass-dsl>=4.4.1,<4.6");
    assert_eq!(newest.requirements[1], "quack-kernels>=0.6.0");
    assert!(newest.follow(folder.path()).names().contains("4.9.0/cu12/0.6.5"));
    for format in ["full", "markdown"] {
        let text = run(folder.path(), &["--format", format]).stdout;
        let place = |words| text.find(words).unwrap_or_else(|| panic!("{text}"));
        assert!(place("quack-kernels>=0.6.0\n") < place("The widest range"));
    }

    let folder = project(&[("kernel.py", "import cutlass.memory\n"), ("requirements.txt", BOTH)]);
    let report = check(folder.path(), &[]);
    assert!(
        report.advice.is_some()
            && report.newest_advice.is_none()
            && report.supported_advice.is_none()
    );
}

#[test]
fn the_offered_setting_can_be_pasted_and_keeps_all_that_works() {
    let hole = "from cutlass.base_dsl import Arch\n";
    let narrowed = "[tool.dslcheck]\nsupported = [['!=4.8.0']]\n";
    for (code, range, settings) in [
        ("import quack\n", BOTH, ""),
        ("import quack\n", BOTH, narrowed),
        (hole, "nvidia-cutlass-dsl[cu13]>=4.4.1", ""),
    ] {
        let files =
            [("kernel.py", code), ("requirements.txt", range), ("pyproject.toml", settings)];
        let folder = project(&files);
        let before = check(folder.path(), &[]);
        let text = run(folder.path(), &[]).stdout;
        let pasted =
            &text[text.find("    [tool.dslcheck]").unwrap()..text.find("\nRange").unwrap()];
        std::fs::write(folder.path().join("pyproject.toml"), pasted).unwrap();
        let mut offered = before.supported_advice.iter().flatten().flatten().peekable();
        assert!(offered.peek().is_some() && offered.all(|line| pasted.contains(line)));
        let after = check(folder.path(), &[]);
        assert_eq!(after.errors().count(), 0);
        assert_eq!(after.names(), &before.names() - &broken(&before), "{pasted}");
    }
}

#[test]
fn a_cure_changes_only_what_it_must_and_raises_a_floor_if_that_will_do() {
    for (code, cure) in [
        ("import quack", "require `quack-kernels>=0.5.1`"),
        ("import cutlass.utils.rubin_helpers", "require `nvidia-cutlass-dsl>=4.8.0`"),
        ("import quack\nimport cutlass.utils.rubin_helpers", "require `nvidia-cutlass-dsl>=4.8.0`"),
        ("isinstance(x, cute.core.ThrMma)", "require `nvidia-cutlass-dsl>=4.4.1,<4.6`"),
    ] {
        let code = format!("from cutlass import cute\n{code}\n");
        let folder = project(&[("kernel.py", &*code), ("requirements.txt", BOTH)]);
        let log = run(folder.path(), &["compat"]).stderr;
        assert!(log.contains(&format!("= cure: {cure}\n")), "{log}");
    }
}
