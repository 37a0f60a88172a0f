//! What the manual says of the tree is true: the order of the modules, and every link.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use walkdir::WalkDir;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(below: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = WalkDir::new(below).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

fn captured(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn no_module_uses_one_that_the_architecture_lists_below_it() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table = page.split("\n## ").next().unwrap();
    let order = captured(r"`(\w+)/?`", &captured(r"(?m)^\|([^|]+)\|", table).concat());
    let source = repository().join("src");
    let mut seen = Vec::new();
    for path in files(&source, "rs") {
        let top = Path::new(path.strip_prefix(&source).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let rank = order.iter().position(|listed| listed == module);
        let rank = rank.unwrap_or_else(|| panic!("docs/architecture.md does not list `{module}`"));
        seen.push(rank);
        // The recorder lives beside the format that it writes, but uses the analysis.
        let is_recorder = path.starts_with(source.join("snapshots/record"));
        let rank =
            if is_recorder { order.iter().position(|it| it == "verify").unwrap() } else { rank };
        let text = fs::read_to_string(&path).unwrap();
        let code: Vec<_> = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        for used in captured(r"\bcrate::(\w+|\{)", &code.join("\n")) {
            assert!(order[..=rank].contains(&used), "{} uses `crate::{used}`", path.display());
        }
    }
    for (rank, module) in order.iter().enumerate() {
        assert!(seen.contains(&rank), "docs/architecture.md lists `{module}`, which is gone");
    }
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    let headings = captured(r"(?m)^#+ (.+)", &prose(page));
    headings.iter().map(|it| it.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let others = ["README.md", "CONTRIBUTING.md", "corpus/README.md"];
    let mut pages = files(&repository().join("docs"), "md");
    pages.extend(others.map(|name| repository().join(name)));
    for page in pages {
        for link in captured(r"\]\(([^:\s)]+)\)", &prose(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there =
                target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.into()));
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}
