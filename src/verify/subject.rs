//! What is run: one function, or the project's tests.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Case;
use super::layout::Layout;
use super::store::sha256;
use crate::source::absolute;

pub(crate) enum Subject {
    Case(Case),
    Suite(Suite),
}

pub(crate) struct Suite {
    /// For pytest.
    pub(super) arguments: Vec<String>,
    pub(super) is_sampled: bool,
    /// The files and folders that the arguments name.
    pub(super) paths: Vec<PathBuf>,
    pub(super) layout: Layout,
}

impl Suite {
    pub(crate) fn find(arguments: Vec<String>, is_sampled: bool) -> Result<Self> {
        let here = env::current_dir().context("cannot find the working folder")?;
        // An option's value may be a path too, but is no test if it lies elsewhere.
        let named = arguments.iter().filter_map(|argument| path_in(argument));
        let paths = named.map(absolute).filter(|path| path.starts_with(&here) || is_test(path));
        let paths = paths.unique().collect_vec();
        let layout = Layout::of_tests(&paths, &here);
        Ok(Self { arguments, is_sampled, paths, layout })
    }
}

impl Subject {
    /// As the user wrote it.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Case(case) => case.name.clone(),
            Self::Suite(suite) => {
                let quoted =
                    |one: &String| if one.contains(' ') { format!("'{one}'") } else { one.clone() };
                ["pytest".into()].into_iter().chain(suite.arguments.iter().map(quoted)).join(" ")
            }
        }
    }

    /// Equal for records that may be compared. The texts of tests are among a run's sources.
    pub(super) fn sha256(&self) -> String {
        match self {
            Self::Case(case) => sha256(format!("{}\n{}", case.function, case.text).as_bytes()),
            Self::Suite(suite) => sha256(format!("{:?}", suite.arguments).as_bytes()),
        }
    }

    pub(super) fn layout(&self) -> &Layout {
        match self {
            Self::Case(case) => &case.layout,
            Self::Suite(suite) => &suite.layout,
        }
    }

    /// The case's file, or the files and folders that pytest's arguments name.
    pub(super) fn named_paths(&self) -> &[PathBuf] {
        match self {
            Self::Case(case) => std::slice::from_ref(&case.file),
            Self::Suite(suite) => &suite.paths,
        }
    }

    /// What to hand to the check, so that it finds the range of the code that will run.
    pub(crate) fn paths_to_check(&self) -> Vec<PathBuf> {
        let layout = self.layout();
        match self {
            Self::Case(case) if layout.is_declared_nearby => vec![case.file.clone()],
            Self::Case(case) => vec![case.file.clone(), layout.root.clone()],
            Self::Suite(_) => vec![layout.root.clone()],
        }
    }

    /// Whether the user named the file, or a folder above it.
    pub(crate) fn names(&self, file: &Path) -> bool {
        match self {
            Self::Case(case) => file == case.file,
            Self::Suite(Suite { paths, .. }) => {
                paths.is_empty() || paths.iter().any(|path| file.starts_with(path))
            }
        }
    }
}

/// The path in an argument such as `tests/test_a.py::test_b`, if there is such a file or folder.
pub(super) fn path_in(argument: &str) -> Option<&Path> {
    let path = Path::new(argument.split("::").next()?);
    (!argument.starts_with('-') && path.exists()).then_some(path)
}

fn is_test(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
        || path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("test"))
}
