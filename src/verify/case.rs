//! The function to verify, and where its imports are found.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::layout::{Layout, above_packages};
use crate::source::{Location, Source, shown};
use crate::syntax;

pub(crate) struct Case {
    /// `FILE:FUNCTION`
    pub(super) name: String,
    pub(crate) file: PathBuf,
    /// The dotted name of the file, if it is in a package.
    pub(super) module: Option<String>,
    pub(super) function: String,
    pub(super) text: String,
    /// The function's own text.
    pub(super) definition: String,
    pub(super) layout: Layout,
}

impl Case {
    /// Reads the file, so that a typo is found before anything is installed.
    pub(crate) fn find(name: &str) -> Result<Self> {
        let is_name = |text: &str| !text.is_empty() && !text.contains(['/', '\\', '.']);
        let parts = name.rsplit_once(':').filter(|(_, function)| is_name(function));
        let Some((file, function)) = parts else {
            bail!(
                "`{name}` names no function; expected FILE:FUNCTION, as in tests/case.py:attention"
            );
        };
        // pytest writes two colons.
        let file = Path::new(file.trim_end_matches(':'));
        let file = file.canonicalize().with_context(|| format!("cannot read {}", shown(file)))?;
        let (text, definition) = read_definition(&file, function)?;

        let top = import_root(&file, &text);
        Ok(Self {
            name: name.into(),
            module: module_name(&file, top),
            layout: Layout::of_case(&file, top),
            function: function.into(),
            file,
            text,
            definition,
        })
    }
}

/// The file's text, and that of the function, which is empty if it is made in some other way.
pub(super) fn read_definition(file: &Path, function: &str) -> Result<(String, String)> {
    let (text, problem) = syntax::read(file);
    let source = Source::new(shown(file), text.replace("\r\n", "\n"));
    let parsed = problem.map_or_else(|| syntax::parse(&source.text), Err).map_err(|problem| {
        anyhow!("{}: {}", Location::new(&source, problem.range), problem.message)
    })?;

    let functions = parsed.iter().filter_map(Stmt::as_function_def_stmt);
    if let Some(definition) = functions.clone().rfind(|one| one.name.as_str() == function) {
        return Ok((source.text.clone(), source.text[definition.range()].into()));
    }
    let is_bound = syntax::bindings(&parsed).iter().any(|(name, _)| *name == function);
    if !is_bound && !source.text.contains("import *") {
        let names = functions.filter(|one| one.parameters.is_empty()).map(|one| &one.name);
        let names = names.take(8).map(|name| format!("`{name}`")).join(", ");
        let offer = if names.is_empty() { names } else { format!("; it has {names}") };
        bail!("{} has no function `{function}`{offer}", source.path);
    }
    Ok((source.text.clone(), String::new()))
}

/// The folder that a file's dotted name starts from. A package needs no `__init__.py`, so its
/// imports count as evidence too: how far their dots reach, and how they spell the package.
fn import_root<'a>(file: &'a Path, text: &str) -> &'a Path {
    let reach = imported_modules(text).map(|name| name.len() - name.trim_start_matches('.').len());
    let reached = file.ancestors().nth(reach.max().unwrap_or(0) + 1);
    let top = above_packages(reached.or(file.parent()).unwrap_or(file));
    let Some(package) =
        file.parent().and_then(|own| own.ancestors().find(|it| it.parent() == Some(top)))
    else {
        return top;
    };
    let (init, _) = syntax::read(&package.join("__init__.py"));
    let starts = package.ancestors().skip(2).filter(|start| {
        let full = module_name(&package.join("__init__.py"), start).unwrap_or_default();
        let mut names = imported_modules(text).chain(imported_modules(&init));
        names.any(|name| format!("{name}.").starts_with(&format!("{full}.")))
    });
    starts.last().unwrap_or(top)
}

/// `None` for a file that lies directly in `top`.
fn module_name(file: &Path, top: &Path) -> Option<String> {
    let inner =
        file.strip_prefix(top).ok().filter(|_| file.parent() != Some(top))?.with_extension("");
    Some(inner.iter().filter(|part| *part != "__init__").map(OsStr::display).join("."))
}

/// What each import statement names first, with its dots.
pub(super) fn imported_modules(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let mut words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        matches!(words.next()?, "import" | "from").then(|| words.next())?
    })
}
