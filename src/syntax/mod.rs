//! Decodes and parses one Python file, within the limits.

mod bindings;
mod clauses;
mod decode;
mod depth;
mod locate;
mod namespace_writes;
mod notebook;
mod outline;
mod parts;
mod scan;
mod shapes;
mod tree;
mod words;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{ModModule, PySourceType, Stmt, Suite};
use ruff_python_parser::parse_unchecked_source;
use ruff_text_size::{Ranged, TextRange, TextSize};

pub(crate) use bindings::{absolute_imports, aliases, bindings, bound_name, pattern_bindings};
pub(crate) use decode::encode_like;
pub(crate) use locate::{Nodes, Surroundings};
pub(crate) use notebook::{is_notebook, read_notebook};
pub(crate) use parts::Part;
pub(crate) use scan::{
    ScannedImport, import_words, is_tried, quoted_paths, scan_imports, scan_imports_at,
};
pub(crate) use shapes::{
    can_leave, final_failure, is_type_checking, never_returns, only_defines_stubs, script_block,
    variables,
};
pub(crate) use tree::{Tree, function_at};
pub(crate) use words::{is_word_letter, occurrences, words};

use crate::disk;
use crate::source::SIZE_LIMIT;

/// Why a file cannot be checked.
pub(crate) struct Problem {
    pub(crate) range: TextRange,
    pub(crate) message: String,
}

impl Problem {
    fn at_start(message: String) -> Self {
        Self { range: TextRange::default(), message }
    }
}

pub(crate) struct Parsed {
    pub(crate) body: Suite,
    /// The comments that hold the mark that was asked for.
    pub(crate) comments: Vec<TextRange>,
}

/// As much of the text as could be read, and the problem if that is not all.
pub(crate) fn read(path: &Path) -> (String, Option<Problem>) {
    let found = disk::require_regular(path);
    let size = *found.as_ref().unwrap_or(&0);
    load(size, || {
        found?;
        let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0) + 1);
        File::open(path)?.take(SIZE_LIMIT).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}

/// The same for bytes from anywhere, which are fetched only if their size is within the limit.
pub(crate) fn load(
    size: u64,
    fetch: impl FnOnce() -> io::Result<Vec<u8>>,
) -> (String, Option<Problem>) {
    let message = match (size <= SIZE_LIMIT).then(fetch) {
        Some(Ok(bytes)) => return decode::decode(bytes),
        Some(Err(error)) => format!("cannot read the file: {error}"),
        None => format!("the file is over the limit of {} MiB", SIZE_LIMIT >> 20),
    };
    (String::new(), Some(Problem::at_start(message)))
}

pub(crate) fn parse(text: &str) -> Result<Suite, Problem> {
    parse_valid(text).map(ruff_python_parser::Parsed::into_suite)
}

/// Also finds the comments that hold a mark.
pub(crate) fn parse_with_comments(text: &str, mark: &str) -> Result<Parsed, Problem> {
    let parsed = parse_valid(text)?;
    let comments = parsed.tokens().iter().filter(|token| token.kind() == TokenKind::Comment);
    let comments =
        comments.map(Ranged::range).filter(|range| text[*range].contains(mark)).collect();
    Ok(Parsed { body: parsed.into_suite(), comments })
}

fn parse_valid(text: &str) -> Result<ruff_python_parser::Parsed<ModModule>, Problem> {
    if depth::is_far_too_deep(text) {
        return Err(depth::too_deep(TextSize::default()));
    }
    let parsed = depth::within_limit(parse_unchecked_source(text, PySourceType::Python))?;
    if let Some(error) = parsed.errors().first() {
        let culprit = text.get(error.location.start().into()..).and_then(|it| it.chars().next());
        let is_invisible = |letter: &char| !letter.is_control() && letter.escape_debug().len() > 2;
        let message = match culprit.filter(is_invisible) {
            Some(letter) => {
                format!("the invisible character U+{:04X} is not Python", u32::from(letter))
            }
            None => error.error.to_string(),
        };
        return Err(Problem { range: error.location, message });
    }
    Ok(parsed)
}

/// The blocks directly inside a statement.
pub(crate) fn blocks(statement: &Stmt) -> Vec<&[Stmt]> {
    match statement {
        Stmt::FunctionDef(node) => vec![&node.body],
        Stmt::ClassDef(node) => vec![&node.body],
        Stmt::For(node) => vec![&node.body, &node.orelse],
        Stmt::While(node) => vec![&node.body, &node.orelse],
        Stmt::With(node) => vec![&node.body],
        Stmt::Match(node) => node.cases.iter().map(|case| &case.body[..]).collect(),
        Stmt::If(node) => {
            let clauses = node.elif_else_clauses.iter().map(|clause| &clause.body[..]);
            [&node.body[..]].into_iter().chain(clauses).collect()
        }
        Stmt::Try(node) => {
            let handlers = node.handlers.iter().filter_map(|handler| handler.as_except_handler());
            let handlers = handlers.map(|handler| &handler.body[..]);
            [&node.body[..]]
                .into_iter()
                .chain(handlers)
                .chain([&node.orelse[..], &node.finalbody])
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The `def` or `class` statement that starts at an offset.
pub(crate) fn definition_at(block: &[Stmt], start: TextSize) -> Option<&Stmt> {
    let statement = block.get(block.partition_point(|statement| statement.end() <= start))?;
    if statement.start() >= start {
        return (statement.start() == start).then_some(statement);
    }
    blocks(statement).into_iter().find_map(|inner| definition_at(inner, start))
}
