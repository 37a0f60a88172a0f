//! Bad input gets a message that names the file, the line and the cause.

use std::fs;

use fastrand::Rng;

use crate::support::{check, project, repository, run};

pub(crate) const KERNEL: (&str, &str) = ("kernel.py", "import cutlass.memory\n");
pub(crate) const RANGE: (&str, &str) = ("requirements.txt", "nvidia-cutlass-dsl==4.5.0\n");

#[test]
fn what_cannot_be_checked_is_refused() {
    type Files = &'static [(&'static str, &'static str)];
    let cases: [(Files, &[&str], &str); 23] = [
        (&[KERNEL], &["--range", "quack-kernels; os_name == 'a' “é”"], "U+201C is not ASCII"),
        (&[KERNEL], &["--range", "nvidia-cutlass-dsl->=4"], "`nvidia-cutlass-dsl-` must end with"),
        (&[KERNEL], &["--range", "nvidia-cutlass-dsl[cu13_]"], "`cu13_` must end with"),
        (
            &[KERNEL],
            &["--range", "quack-kernels; python_version > '3.18446744073709551615'"],
            "too large",
        ),
        (
            &[KERNEL, ("requirements.txt", "nvidia-cutlass-dsl==${V}")],
            &[],
            "requirements.txt:1: `nvidia-cutlass-dsl==${V}` needs the variable V, which is not set",
        ),
        (
            &[KERNEL, ("pyproject.toml", "[tool.dslcheck]\nflavors = []")],
            &[],
            "pyproject.toml:2: an empty list",
        ),
        (&[KERNEL], &["nowhere"], "cannot read nowhere"),
        (&[KERNEL], &["chekc"], "did you mean `dslcheck check`?"),
        (&[KERNEL], &["help"], "did you mean `dslcheck --help`?"),
        (&[KERNEL], &["--output-format", "json", "history", "fmax"], "`dslcheck history`?"),
        (&[KERNEL], &["--range", ">=4.5", "--extra", "gpu"], "--range replaces the project's"),
        (&[RANGE], &[], "found no Python file"),
        (&[("plain.py", "import json")], &[], "found nothing to check"),
        (&[KERNEL, RANGE], &["requirements.txt"], "goes after --range"),
        (
            &[KERNEL],
            &["--range", "missing.txt"],
            "`missing.txt` is neither a file nor a requirement",
        ),
        (&[KERNEL], &["--flavor", "cu11"], "`cu11` is not a flavor"),
        (
            &[KERNEL, ("requirements.txt", "torch\nnvidia-cutlass-dsl=>4")],
            &[],
            "requirements.txt:2: cannot read the requirement",
        ),
        (
            &[KERNEL, ("requirements.txt", "-r gone.txt")],
            &[],
            "requirements.txt:1: cannot read gone.txt",
        ),
        (
            &[KERNEL, ("requirements.txt", "-r a.txt"), ("a.txt", "-r requirements.txt")],
            &[],
            "form a cycle",
        ),
        (&[KERNEL, ("pyproject.toml", "[project]\ndependencies = [")], &[], "pyproject.toml:2"),
        (
            &[KERNEL, ("pyproject.toml", "[tool.dslcheck]\nflavours = []")],
            &[],
            "pyproject.toml:2: unknown setting `flavours`; did you mean `flavors`?",
        ),
        (
            &[KERNEL, ("pyproject.toml", "[tool.dslcheck]\nflavors = ['cuda']")],
            &[],
            "pyproject.toml:2: `cuda` is not a flavor",
        ),
        (
            &[("kernel.py", "\nimport cutlass  # dslcheck: requires torch>=2")],
            &[],
            "kernel.py:2: `torch>=2` names none of",
        ),
    ];
    for (files, arguments, expected) in cases {
        run(project(files).path(), arguments).assert_refused(expected);
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_an_error_and_the_others_are_checked() {
    for (content, line, expected) in [
        (b"import cutlass\ndef f(:\n".to_vec(), 2, "Expected"),
        (
            format!("import cutlass.memory\ndef f():\n  return {}", "1 + ".repeat(30)).into(),
            3,
            "Expected",
        ),
        (b"x = 1\ny = '\xff'\n".to_vec(), 2, "not UTF-8"),
        ("import cutlass\ny\u{a0}= 2\n".into(), 2, "invisible character U+00A0"),
        (b"\xff\xfex\0".to_vec(), 1, "UTF-16"),
    ] {
        let folder = project(&[KERNEL, RANGE]);
        fs::write(folder.path().join("bad.py"), content).unwrap();
        let report = check(folder.path(), &[]);
        let [bad, other] = &report.findings[..] else {
            panic!("{expected}: {:?}", report.findings)
        };
        assert_eq!(
            (&*bad.rule, &*bad.path, bad.line, &*other.rule),
            ("syntax-error", "bad.py", line, "missing-module")
        );
        assert!(bad.message.contains(expected), "{}", bad.message);
        assert_eq!(run(folder.path(), &[]).status, 1);
    }
}

#[test]
fn a_syntax_error_in_a_file_that_cannot_matter_is_left_to_a_linter() {
    let folder = project(&[KERNEL, RANGE, ("unrelated.py", "def f(:\n")]);
    let findings = check(folder.path(), &[]).findings;
    assert_eq!(
        findings.iter().map(|finding| &*finding.rule).collect::<Vec<_>>(),
        ["missing-module"]
    );
}

#[test]
fn a_syntax_error_is_found_in_any_function_of_a_file_that_names_a_package() {
    let model = "def kernel():\n    import cutlass\n\ndef unrelated():\n    return 1 +\n";
    let findings = check(project(&[RANGE, ("model.py", model)]).path(), &[]).findings;
    let found: Vec<_> = findings.iter().map(|finding| (&*finding.rule, finding.line)).collect();
    assert_eq!(found, [("syntax-error", 5)]);
}

#[test]
fn files_as_people_save_them_give_the_same_findings() {
    for content in [
        &b"# caf\xc3\xa9\nimport cutlass.memory\n"[..],
        b"\xef\xbb\xbf# a\r\nimport cutlass.memory\r\n",
        b"# -*- coding: latin-1 -*- caf\xe9\nimport cutlass.memory",
        b"# coding: cp437 caf\x82\nimport cutlass.memory",
        b"# coding: mac_roman caf\x8e\nimport cutlass.memory",
        b"# -*- coding: iso-latin-1-unix -*- caf\xe9\nimport cutlass.memory",
        b"# a\rimport cutlass.memory\r",
    ] {
        let folder = project(&[("kernel.py", content), (RANGE.0, RANGE.1.as_bytes())]);
        let report = check(folder.path(), &[]);
        assert!(report.findings.iter().map(|one| (&*one.rule, one.line, one.column)).eq([(
            "missing-module",
            2,
            8
        )]));
    }
}

/// Lines of the test programs, shuffled into each other, make odd but mostly valid code.
#[test]
fn mangled_programs_never_crash_it() {
    let pages = fs::read_dir(repository().join("tests/programs")).unwrap();
    let mut pages: Vec<String> =
        pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap()).collect();
    pages.sort();
    let blocks: Vec<Vec<&str>> = pages
        .iter()
        .flat_map(|page| page.split("```python\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap().lines().collect())
        .collect();
    let simple: Vec<&str> = blocks
        .iter()
        .flatten()
        .map(|line| line.trim())
        .filter(|line| !line.contains([':', '@']) && !line.is_empty())
        .collect();

    let mut random = Rng::with_seed(3);
    let mangle = |number| {
        let lines = blocks[random.usize(..blocks.len())].iter().map(|line| {
            if simple.contains(&line.trim()) && random.u8(..4) == 0 {
                format!(
                    "{}{}\n",
                    &line[..line.len() - line.trim_start().len()],
                    simple[random.usize(..simple.len())]
                )
            } else {
                format!("{line}\n")
            }
        });
        (
            format!("m{number}.py"),
            format!(
                "import cutlass, inspect\nfrom cutlass import cute\n\
                 from cutlass._mlir.dialects import nvvm\n{}",
                lines.collect::<String>()
            ),
        )
    };
    let files: Vec<_> = (0..600).map(mangle).collect();
    let folder = project(&files.iter().map(|(name, code)| (&**name, code)).collect::<Vec<_>>());
    let report = run(folder.path(), &["--range", "nvidia-cutlass-dsl"]);
    assert_eq!((report.status, &*report.stderr), (1, ""));
}
