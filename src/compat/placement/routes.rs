//! The dotted name by which a file can import a generated module.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use ruff_python_ast::Stmt;
use rustc_hash::FxHashSet;

use super::Home;
use crate::compat::reliance::Reliance;
use crate::project::generated::Imported;
use crate::project::{File, ModuleId, Project};
use crate::syntax::Nodes;

/// The folders from which a file is certain to be able to import, and under which dotted names.
pub(super) struct Routes<'a> {
    file: &'a File,
    /// Those that the imports at the top of the file pass through.
    proven: Vec<(PathBuf, String)>,
    /// It may run outside its package: as a script, or loaded by its path.
    pub(super) stands_alone: bool,
    is_relative: bool,
}

impl<'a> Routes<'a> {
    pub(super) fn of(reliance: &Reliance<'a>, id: ModuleId) -> Self {
        let (project, file) = (&reliance.checked.project, reliance.checked.project.file(id));
        let is_definition =
            |statement: &Stmt| statement.is_function_def_stmt() || statement.is_class_def_stmt();
        let leading = file.body().iter().take_while(|statement| !is_definition(statement));
        // After a change to `sys.path`, an import proves nothing about the lines above it.
        let imports = leading
            .flat_map(Imported::all)
            .filter(|imported| imported.level > 0 || !file.edits_path);
        let imports = imports.collect_vec();
        let steps = imports.iter().flat_map(|imported| imported.steps(project, id));
        let folders =
            steps.filter(|(step, _)| project[*step].file.as_ref().is_none_or(|file| file.is_init));
        let is_relative = imports.iter().any(|imported| imported.level > 0);
        Self {
            file,
            proven: folders.map(|(folder, name)| (project.path(folder), name)).collect(),
            stands_alone: !is_relative && (is_script(file) || reliance.is_loaded_by_path(id)),
            is_relative,
        }
    }

    /// The dotted name of a module, in the style of the file's other imports.
    pub(super) fn to(&self, module: &Path) -> Option<String> {
        let (folder, name) = (module.parent()?, module.file_stem()?.to_str()?);
        let by_name = || {
            let (_, package) = self.proven.iter().find(|(proven, _)| proven == folder)?;
            Some(if package.ends_with('.') {
                format!("{package}{name}")
            } else {
                format!("{package}.{name}")
            })
        };
        let by_dots = || {
            let is_package = |folder: &&Path| folder.join("__init__.py").is_file();
            let mut packages = self.file.path.ancestors().skip(1).take_while(is_package);
            let level =
                packages.position(|package| package == folder).filter(|_| !self.stands_alone)?;
            Some(".".repeat(level + 1) + name)
        };
        if self.is_relative { by_dots().or_else(by_name) } else { by_name().or_else(by_dots) }
    }
}

fn is_script(file: &File) -> bool {
    let (text, body) = (&file.source.text, file.body());
    let name = file.path.file_name().unwrap_or_default();
    // Without a guard, a script shows itself by printing or by running one of its own functions.
    let functions = body.iter().filter_map(Stmt::as_function_def_stmt);
    let own: FxHashSet<&str> =
        functions.map(|function| function.name.as_str()).chain(["print"]).collect();
    let calls = body.iter().filter_map(|statement| statement.as_expr_stmt()?.value.as_call_expr());
    let does_work = calls
        .filter_map(|call| call.func.as_name_expr())
        .any(|name| own.contains(name.id.as_str()));
    text.starts_with("#!")
        || ["__main__", "sys.argv"].iter().any(|sign| text.contains(sign))
        || ["__main__.py", "setup.py"].iter().any(|script| name == *script)
        || does_work && !file.is_init
}

/// The generated module that a file imports already.
pub(super) fn imported_module(project: &Project, id: ModuleId) -> Option<Home> {
    let statements = Nodes::of(project.file(id).body()).statements;
    statements.into_iter().flat_map(Imported::all).find_map(|imported| {
        let (module, import) = imported.steps(project, id).last()?;
        let file = project[module].file.as_ref().filter(|file| file.is_generated())?;
        Some(Home { path: file.path.clone(), import })
    })
}

/// The name of the module that `--output` chose, for a file whose own imports do not lead there.
pub(super) fn assumed_import(project: &Project, file: &File, module: &Path) -> Option<String> {
    let is_in_package = |folder: &Path| {
        let mut above = folder.ancestors().take_while(|above| above.starts_with(&project.folder));
        above.any(|above| above.join("__init__.py").is_file())
    };
    let outside = module.ancestors().skip(1).find(|folder| !is_in_package(folder))?;
    // A plain folder is on the path only for the scripts in it.
    let is_loose = Some(outside) == module.parent() && Some(outside) != file.path.parent();
    let source = project.folder.join("src");
    let root = if module.starts_with(&source) { &source } else { &project.folder };
    let inner = module.strip_prefix(if is_loose { root } else { outside }).ok()?.with_extension("");
    let names = inner.iter().map(|part| part.to_string_lossy()).collect_vec();
    names.iter().all(|name| is_identifier(name)).then(|| names.join("."))
}

pub(super) fn is_identifier(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}
