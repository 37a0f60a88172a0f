//! Tells from a text whether it names one of the packages. Nothing is parsed for that.

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::generated;
use crate::config::directive;
use crate::packages::Package;
use crate::syntax::{ScannedImport, is_word_letter, occurrences, scan_imports};

pub(super) const SEARCH_PATH: &str = "sys.path";
pub(super) const OWN_MARKS: [&str; 3] = [directive::MARK, generated::DEFAULT_NAME, generated::MARK];

/// Most files have none of the words that a survey looks for, which one search can tell.
pub(super) struct RareWords(AhoCorasick);

impl RareWords {
    pub(super) fn new() -> Self {
        let words = package_names().chain(OWN_MARKS).chain([SEARCH_PATH]);
        let automaton = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words);
        Self(automaton.expect("there are few words"))
    }

    pub(super) fn are_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

/// The names of the packages' modules, and of their distributions.
fn package_names() -> impl Iterator<Item = &'static str> {
    Package::all_modules().map(|(module, _)| module).chain(Package::all().map(Package::name))
}

/// Whether `from path import ...` may take something from a package.
pub(super) fn leads_to_package(path: &str) -> bool {
    Package::module_of(path).is_some() || Package::is_namespace(path)
}

/// The module and the package that `import name` or `from path import name` takes something from.
pub(super) fn imported_package(
    statement: &ScannedImport,
    name: &str,
) -> Option<(&'static str, Package)> {
    match statement.path {
        _ if statement.level > 0 => None,
        Some(path) if Package::is_namespace(path) => Package::module_of(&format!("{path}.{name}")),
        path => Package::module_of(path.unwrap_or(name)),
    }
}

/// Gives a test of whether a function or a statement of a file may be what makes it a user.
pub(crate) fn naming_test(file: &str) -> impl Fn(&str) -> bool + use<> {
    // One function may have the name, and another may look it up.
    let can_look_up = can_look_up(file);
    let names: Vec<&str> = package_names().collect();
    let imports_package = |statement: &ScannedImport| {
        statement.names().any(|(name, _)| imported_package(statement, name).is_some())
    };
    move |part| {
        scan_imports(part).iter().any(imports_package)
            || names_packages(part)
            || can_look_up && names.iter().any(|name| occurrences(part, name).next().is_some())
    }
}

/// Whether a text names a package other than in an import statement, as `find_spec("cutlass")` and
/// `version("nvidia-cutlass-dsl")` do. Many projects also have an option with the value `"cutlass"`,
/// which counts only in a file that can look a package up.
pub(super) fn names_packages(text: &str) -> bool {
    let mentions = |module: &str| {
        let mut is_quoted = false;
        let is_name = |at: usize| {
            let (before, after) = (&text[..at], &text[at + module.len()..]);
            let Some(opening) = before.strip_suffix(['"', '\'']) else {
                return before.ends_with("nvidia-") || before.ends_with("nvidia_");
            };
            let is_whole = after.starts_with(['"', '\'']);
            is_quoted |= is_whole;
            after.starts_with('.')
                || ["-dsl", "-kernels", "_kernels"].iter().any(|rest| after.starts_with(rest))
                || is_whole && is_handed_over(opening)
        };
        memmem::find_iter(text.as_bytes(), module).any(is_name) || is_quoted && can_look_up(text)
    };
    let asks_for_version = || contains(text, "metadata") || contains(text, "pkg_resources");
    Package::all_modules().any(|(module, _)| mentions(module))
        || can_look_up(text)
            && asks_for_version()
            && Package::all().any(|it| contains(text, it.name()))
}

fn can_look_up(text: &str) -> bool {
    ["importlib", "__import__", "sys.modules"].iter().any(|word| contains(text, word))
}

pub(super) fn contains(text: &str, part: &str) -> bool {
    memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// Whether a string that follows this text is the first argument of a call, or a module's constant.
fn is_handed_over(before: &str) -> bool {
    let mut lines =
        before.rsplit('\n').map(|line| line.split('#').next().unwrap_or(line).trim_end());
    let code = lines.find(|line| !line.is_empty()).unwrap_or("");
    let is_constant = |name: &str| {
        name.trim_end().chars().all(|letter| is_word_letter(letter) && !letter.is_lowercase())
    };
    // As in `if backend in ("cutlass", "triton")`. A loop may hand each item over.
    let is_compared =
        code.trim_start().ends_with(" in (") && occurrences(code, "for").next().is_none();
    code.ends_with('(') && !is_compared || code.strip_suffix('=').is_some_and(is_constant)
}
