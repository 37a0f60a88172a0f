//! The code cells of a Jupyter notebook, as one Python text.

use std::path::Path;

use itertools::Itertools;
use ruff_python_ast::PySourceType;
use ruff_python_ast::token::TokenKind;
use ruff_text_size::Ranged;
use serde::Deserialize;

use super::{Problem, depth};

/// The cell magics whose body is Python.
const PYTHON_MAGICS: [&str; 4] = ["%%time", "%%capture", "%%prun", "%%debug"];

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    source: Lines,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Lines {
    Joined(String),
    Apart(Vec<String>),
}

pub(crate) fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ipynb")
}

/// The text is empty for a notebook that names none of the modules, whatever else is wrong with it.
pub(crate) fn read_notebook(path: &Path, modules: &[&str]) -> (String, Option<Problem>) {
    let (json, problem) = super::read(path);
    if !modules.iter().any(|module| module.split('.').all(|name| json.contains(name))) {
        return (String::new(), problem);
    }
    match serde_json::from_str::<Notebook>(&json) {
        Ok(notebook) => (
            notebook
                .cells
                .into_iter()
                .filter(|cell| cell.cell_type == "code")
                .map(python_of)
                .join(""),
            None,
        ),
        Err(error) => (String::new(), Some(Problem::at_start(format!("not a notebook: {error}")))),
    }
}

/// Lines keep their numbers. Magics and shell commands become `None`, and a cell in another
/// language, or one that does not parse, becomes comments: Jupyter runs the other cells all the same.
fn python_of(cell: Cell) -> String {
    let mut code = match cell.source {
        Lines::Joined(text) => text,
        Lines::Apart(lines) => lines.concat(),
    };
    if !code.ends_with('\n') {
        code.push('\n');
    }
    let is_foreign = code.trim_start().starts_with("%%")
        && !PYTHON_MAGICS.iter().any(|magic| code.trim_start().starts_with(magic));
    let parsed = (!is_foreign && !depth::is_far_too_deep(&code))
        .then(|| ruff_python_parser::parse_unchecked_source(&code, PySourceType::Ipynb));
    if let Some(Ok(parsed)) = parsed.map(depth::within_limit)
        && parsed.errors().is_empty()
    {
        let magics =
            parsed.tokens().iter().filter(|token| token.kind() == TokenKind::IpyEscapeCommand);
        for magic in magics.map(Ranged::range).rev() {
            let breaks = "\n".repeat(code[magic].matches('\n').count());
            code.replace_range(std::ops::Range::<usize>::from(magic), &format!("None{breaks}"));
        }
        return code;
    }
    code.lines().map(|line| format!("# {line}\n")).join("")
}
