//! What a project's files say about installing, besides the range: constraints, indexes, and the
//! requirements of its tests.

use std::env;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex_lite::{Captures, Regex};

use super::Subject;
use super::layout::pyproject;
use crate::config::{Overlay, is_declaration, names_any};
use crate::disk::read_source;
use crate::packages::Package;
use crate::range::{Listing, Range};
use crate::source::absolute;

/// The options that say where packages come from, by their short and long names.
const INDEX_OPTIONS: [(&str, &str); 4] = [
    ("-i", "--index-url"),
    ("--extra-index-url", "--extra-index-url"),
    ("-f", "--find-links"),
    ("--no-index", "--no-index"),
];

#[derive(Default)]
pub(crate) struct Declarations {
    /// What the library itself requires.
    pub(super) required: Vec<String>,
    pub(super) constraints: Vec<String>,
    /// Options for the installer.
    pub(crate) indexes: Vec<String>,
    /// The lines of the extras, groups and files that are named for testing.
    pub(super) for_tests: Vec<String>,
    /// The lines of all of them. One is installed when its module turns out to be imported.
    pub(super) optional: Vec<String>,
    /// The requirements files that have been read.
    files: Vec<PathBuf>,
}

impl Declarations {
    pub(crate) fn read(subject: &Subject, range: &Range) -> Self {
        let mut found = Self::default();
        let naming = range.requirements.iter().map(|line| &line.location.source.path);
        let files = range.origins.iter().chain(naming).map(|name| absolute(Path::new(name)));
        let projects = &subject.layout().projects;
        for file in files.chain([projects[0].join("requirements.txt")]).filter(|it| is_list(it)) {
            found.read_list(&file, false);
        }
        found.required = range.others().to_vec();
        for file in projects.iter().filter_map(|folder| pyproject(folder)) {
            let lines =
                |name| file.get(name).and_then(|list| list.texts().ok()).unwrap_or_default();
            let texts = |name| lines(name).into_iter().map(|line| line.text);
            found.constraints.extend(texts("tool.uv.constraint-dependencies"));
            found.optional.extend(texts("project.dependencies"));
        }
        if let Subject::Suite(suite) = subject {
            let root = &suite.layout.root;
            let above = suite.paths.iter().flat_map(|path| path.ancestors());
            let own = above.filter(|folder| folder.starts_with(root)).map(PathBuf::from);
            let usual = ["tests", "test"].map(|name| root.join(name));
            for folder in projects.iter().cloned().chain(own).chain(usual).unique() {
                found.read_parts(&folder, !projects.contains(&folder));
            }
        }
        for lines in [&mut found.constraints, &mut found.for_tests, &mut found.optional] {
            lines.retain(|line| !names_any(line, Package::BASE.into_iter()));
        }
        found
    }

    /// Leaves the choice of packages to `--with`.
    pub(crate) fn without_requirements(self) -> Self {
        Self { required: Vec::new(), for_tests: Vec::new(), optional: Vec::new(), ..self }
    }

    /// The extras, dependency groups and lists of requirements in one folder.
    fn read_parts(&mut self, folder: &Path, holds_tests: bool) {
        let listing = Listing::of(folder);
        let range = |chosen: &[_]| {
            Range::in_folder(&listing, chosen, false, &Overlay::default()).unwrap_or_default()
        };
        for part in range(&[]).offered {
            let lines = range(std::slice::from_ref(&part)).others().to_vec();
            if holds_tests || part.name.split('-').any(|word| word.starts_with("test")) {
                self.for_tests.extend(lines.iter().cloned());
            }
            self.optional.extend(lines);
        }
        let mut list = Self::default();
        list.read_list(&folder.join("requirements.txt"), false);
        if holds_tests {
            self.for_tests.extend(list.optional.iter().cloned());
            self.constraints.extend(list.constraints);
        }
        self.optional.extend(list.optional);
    }

    /// The check has read the same files, and has reported what is wrong with them.
    fn read_list(&mut self, file: &Path, constrains: bool) {
        let file = absolute(file);
        let Some(source) = read_source(&file).ok().filter(|_| !self.files.contains(&file)) else {
            return;
        };
        self.files.push(file.clone());
        let beside = |name: &str| file.with_file_name("").join(name);
        for line in source.text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let line = expanded(format!(" {line}").split(" #").next().unwrap_or("").trim());
            let index = INDEX_OPTIONS.iter().find_map(|(short, long)| {
                option_value(&line, short, long).map(|value| (*long, value))
            });
            if let Some(name) = option_value(&line, "-r", "--requirement") {
                self.read_list(&beside(name), constrains);
            } else if let Some(name) = option_value(&line, "-c", "--constraint") {
                self.read_list(&beside(name), true);
            } else if let Some((option, value)) = index {
                self.indexes.push(match value {
                    "" => option.into(),
                    url if url.contains("://") => format!("{option}={url}"),
                    folder => format!("{option}={}", beside(folder).display()),
                });
            } else if line.starts_with(char::is_alphanumeric) {
                // Options such as `--hash` follow the requirement.
                let line = line.split(" --").next().unwrap_or("").trim().into();
                if constrains { &mut self.constraints } else { &mut self.optional }.push(line);
            }
        }
    }
}

fn is_list(file: &Path) -> bool {
    let is_manifest = |end| {
        ["toml", "cfg", "py", "json", "lock", "yml", "yaml"]
            .map(std::ffi::OsStr::new)
            .contains(&end)
    };
    file.is_file() && file.extension().map_or(is_declaration(file), |end| !is_manifest(end))
}

fn option_value<'a>(line: &'a str, short: &str, long: &str) -> Option<&'a str> {
    let value = line.strip_prefix(long).or_else(|| line.strip_prefix(short))?;
    Some(value.trim_start_matches('=').trim().trim_matches(['"', '\'']))
}

/// pip fills in `${NAME}`, which is how an index's password is kept out of the file.
fn expanded(line: &str) -> String {
    if !line.contains("${") {
        return line.into();
    }
    let variable = Regex::new(r"\$\{([A-Z0-9_]+)\}").expect("the pattern is valid");
    let value = |found: &Captures| env::var(&found[1]).unwrap_or_else(|_| found[0].into());
    variable.replace_all(line, value).into()
}
