//! Runs the short programs in `tests/programs/`, whose README explains how they are written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use pep440_rs::{Version, VersionSpecifiers};
use rayon::prelude::*;

use crate::support::{Environment, Report, check, project, repository};

const RANGE: &str = "nvidia-cutlass-dsl>=4.4.1,<=4.9.0\n";
const PRELUDE: &str =
    "import cutlass\nimport cutlass.cute as cute\nfrom cutlass._mlir.dialects import nvvm\n";

/// For each `path:line level[rule]`, the environments.
type Findings = BTreeMap<String, BTreeSet<String>>;

fn files(section: &str) -> Vec<(&str, String)> {
    let blocks = section.split("```").skip(1).step_by(2).map(|block| {
        let (heading, code) = block.split_once('\n').unwrap();
        match heading.split_once(' ') {
            Some((_, name)) => (name, code.to_string()),
            None if heading == "python" => ("kernel.py", format!("{PRELUDE}{code}")),
            None => ("requirements.txt", code.to_string()),
        }
    });
    [("requirements.txt", RANGE.to_string())].into_iter().chain(blocks).collect()
}

/// Whether an environment is one of `>=4.6 | <4.6 cu13 quack==0.6.5`.
fn is_meant(description: &str, environment: &Environment) -> bool {
    let fits = |range: &str, version: &str| {
        let (range, version) = (range.parse::<VersionSpecifiers>(), version.parse::<Version>());
        range.unwrap().contains(&version.unwrap().only_release())
    };
    description.split('|').any(|choice| {
        choice.split_whitespace().all(|word| match word.strip_prefix("quack") {
            Some(range) => environment.quack.as_ref().is_some_and(|quack| fits(range, quack)),
            None if word.starts_with("sm_") => true,
            None if word.starts_with("cu") => word == environment.flavor,
            None => fits(word, &environment.dsl),
        })
    })
}

fn architectures(text: &str) -> String {
    let words = text.split([' ', ',']).filter(|word| word.starts_with("sm_"));
    words.collect::<Vec<_>>().join(" ")
}

fn expected(files: &[(&str, String)], report: &Report) -> Findings {
    let mut findings = Findings::new();
    for (path, code) in files {
        for (line, number) in code.lines().zip(1..) {
            for comment in line
                .split("# ")
                .filter(|part| part.starts_with("error[") || part.starts_with("warning["))
            {
                let (kind, description) = comment.split_once(']').unwrap();
                let meant = report.environments.iter().filter(|one| is_meant(description, one));
                findings.insert(
                    format!("{path}:{number} {kind}] {}", architectures(description)),
                    meant.map(Environment::name).collect(),
                );
            }
        }
    }
    findings
}

fn disagreements(section: &str) -> Vec<String> {
    let files = files(section);
    let folder = project(&files);
    let title = section.lines().next().unwrap();
    let declared = title.rsplit_once(" (").map(|(_, list)| ["--arch", list.trim_end_matches(')')]);
    let options =
        declared.filter(|[_, list]| list.starts_with("sm_")).map_or(Vec::new(), Vec::from);
    let report = check(folder.path(), &options);
    let mut found = Findings::new();
    for one in report
        .findings
        .iter()
        .filter(|one| one.rule != "deprecated" || section.contains("[deprecated]"))
    {
        let named = architectures(if one.rule.contains("arch") { &one.message } else { "" });
        let key = format!("{}:{} {}[{}] {named}", one.path, one.line, one.level, one.rule);
        found.entry(key).or_default().extend(report.covered([one]));
    }
    let expected = expected(&files, &report);
    let keys: BTreeSet<_> = found.keys().chain(expected.keys()).collect();
    let wrong = keys.into_iter().filter(|key| found.get(*key) != expected.get(*key));
    let mut problems: Vec<_> = wrong
        .map(|key| {
            format!("{title}: {key}: expected {:?}, found {:?}", expected.get(key), found.get(key))
        })
        .collect();

    // Asked about one file, as by pre-commit, it must say the same about that file.
    for (path, _) in
        files.iter().filter(|(path, _)| files.len() > 2 && path.rsplit('.').next() == Some("py"))
    {
        let alone = check(folder.path(), &[&options[..], &[path]].concat()).findings;
        if !alone.iter().eq(report.findings.iter().filter(|finding| finding.path == *path)) {
            problems.push(format!("{title}: {path} alone gives {alone:?}"));
        }
    }
    problems
}

/// The sections of every page in the folder.
fn sections() -> Vec<String> {
    let entries = fs::read_dir(repository().join("tests/programs")).unwrap();
    let pages =
        entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("README.md"));
    let texts: BTreeSet<String> = pages.map(|path| fs::read_to_string(path).unwrap()).collect();
    texts.iter().flat_map(|text| text.split("\n## ").skip(1)).map(String::from).collect()
}

#[test]
fn every_program_has_exactly_its_findings() {
    let problems: Vec<String> =
        sections().par_iter().flat_map_iter(|section| disagreements(section)).collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn every_rule_about_code_has_a_program() {
    // These are about binaries, files, ranges and comments, and have tests of their own.
    let others = "missing-image old-driver unreadable-binary syntax-error unknown-release \
                  unsatisfiable-range unused-ignore broken-install lock-outside-range";
    let programs = sections().concat();
    let manual = fs::read_to_string(repository().join("docs/rules.md")).unwrap();
    let rules: Vec<&str> = manual.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert!(rules.contains(&"missing-name"));
    for rule in rules.into_iter().filter(|rule| !others.split(' ').any(|other| other == *rule)) {
        assert!(programs.contains(&format!("[{rule}]")), "no program has a finding of {rule}");
    }
}

/// A file that neither imports a program nor is imported by it, though it uses the same names.
fn unrelated_file(names: &[&str], random: &mut fastrand::Rng) -> String {
    let mut lines = vec![PRELUDE.to_string()];
    for name in names {
        lines.push(match random.u8(0..5) {
            0 => format!("def assign(mock):\n    mock.{name} = 1\n"),
            1 => format!("def store(config):\n    config.{name} = hasattr(cutlass, 'memory')\n"),
            2 => format!("cute.{name} = cute.core.{name} = cutlass.{name} = print\n"),
            3 => format!("class Own(cute.FastDivmodDivisor):\n    def {name}(self): pass\n"),
            _ => format!(
                "class Plain:\n    def {name}(self):\n        self.{name} = hasattr(cute, 'gone')\n"
            ),
        });
    }
    lines.concat()
}

#[test]
fn unrelated_files_change_no_finding() {
    let attribute = regex_lite::Regex::new(r"\w\.([A-Za-z]\w+)").unwrap();
    let plain: Vec<String> =
        sections().into_iter().filter(|section| !section.contains("sm_")).collect();
    plain.par_iter().enumerate().for_each(|(seed, section)| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let names: BTreeSet<&str> =
            attribute.captures_iter(section).map(|found| found.get(1).unwrap().as_str()).collect();
        let names = Vec::from_iter(names);
        let mut files = files(section);
        let before = check(project(&files).path(), &[]);
        for path in ["unrelated_a.py", "unrelated_b/more.py", "tests/test_unrelated.py"] {
            files.push((path, unrelated_file(&names, &mut random)));
        }
        let mut after = check(project(&files).path(), &[]);
        after.findings.retain(|finding| !finding.path.contains("unrelated"));
        assert_eq!(before.findings, after.findings, "{}", section.lines().next().unwrap());
    });
}

/// Past some number of ways out, what was assigned is forgotten, and never taken for certain.
#[test]
fn many_branches_and_exits_keep_their_meaning() {
    let many = |line: &dyn Fn(usize) -> String| (0..100).map(line).collect::<String>();
    let broken = "    cute.make_fragment  # error[missing-name] >=4.6\n";
    let programs = [
        format!(
            "    if x: pass\n{}    else: new = hasattr(cutlass, 'memory')\n    if new: cutlass.memory\n",
            many(&|i| format!("    elif x == {i}: v{i} = cute\n"))
        ),
        format!(
            "    for item in x:\n        found = cute\n{}        found = cutlass\n        \
             if item: break\n        found = cute\n    found.cuda\n",
            many(&|i| format!("        if item == {i}: break\n"))
        ),
    ];
    for program in programs {
        let section = format!("Long\n```python\ndef f(x):\n{program}{broken}```\n");
        assert_eq!(disagreements(&section), [""; 0]);
    }
}
