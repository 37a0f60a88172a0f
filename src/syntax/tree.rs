//! A file's syntax tree, which may be dropped, and parsed again in parts as they are needed.
//!
//! A tree takes over ten times the room of its text, and four fifths of it are in functions.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ruff_python_ast::{Expr, PySourceType, Stmt, StmtFunctionDef, Suite};
use ruff_python_parser::{ParseOptions, parse_cells_unchecked, parse_unchecked_source};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{blocks, definition_at};

/// How often a function is parsed and dropped before it is kept.
const LOANS: u32 = 4;

/// Every method that takes a `text` wants the one that the tree was parsed from.
#[derive(Default)]
pub(crate) struct Tree {
    whole: OnceLock<Suite>,
    top: OnceLock<Suite>,
    /// Empty unless the tree was dropped.
    outermost: Vec<Outermost>,
}

/// A function that is not inside another, and what has been parsed of it again.
struct Outermost {
    range: TextRange,
    /// From the word `def` or `async` to the body. From there, even a method parses alone.
    signature: TextRange,
    /// The decorators come before that, so they are kept.
    decorators: Box<[ruff_python_ast::Decorator]>,
    returns: Option<Box<Expr>>,
    /// What a handler or a branch defines tells what that is for, so the top level keeps its body.
    is_conditional: bool,
    loans: AtomicU32,
    header: OnceLock<Box<Stmt>>,
    filled: OnceLock<Box<Stmt>>,
}

impl Tree {
    pub(crate) fn new(body: Suite) -> Self {
        Self { whole: body.into(), ..Self::default() }
    }

    /// Gives an empty tree its statements.
    pub(crate) fn fill(&self, parse: impl FnOnce() -> Suite) {
        self.whole.get_or_init(parse);
    }

    /// Keeps only where the functions are.
    pub(crate) fn dropped(body: &[Stmt], text: &str) -> Self {
        let mut outermost = Vec::new();
        Outermost::list(body, text, false, &mut outermost);
        outermost.shrink_to_fit();
        Self { outermost, ..Self::default() }
    }

    /// The statements of the top level, which then stay in memory. Functions may lack their bodies.
    pub(crate) fn top(&self, text: &str) -> &[Stmt] {
        self.whole.get().unwrap_or_else(|| self.top.get_or_init(|| reparse(&self.hollowed(text))))
    }

    /// The same, for as long as `work` takes.
    pub(crate) fn with_top<T>(&self, text: &str, work: impl FnOnce(&[Stmt]) -> T) -> T {
        match self.whole.get() {
            Some(whole) => work(whole),
            None => work(&reparse(&self.hollowed(text))),
        }
    }

    /// The text with `()` for each body. A comment between the brackets keeps every offset.
    fn hollowed(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        for function in self.outermost.iter().filter(|function| !function.is_conditional) {
            let body = &mut bytes[function.signature.end().into()..function.range.end().into()];
            if let [open, comment @ .., newline, close] = body {
                comment.fill(b'#');
                (*open, *newline, *close) = (b'(', b'\n', b')');
            }
        }
        String::from_utf8(bytes).expect("whole characters were replaced")
    }

    /// All of it, which then stays in memory.
    pub(crate) fn whole(&self, text: &str) -> &[Stmt] {
        self.whole.get_or_init(|| reparse(text))
    }

    /// All of it, for as long as `work` takes.
    pub(crate) fn with_whole<T>(&self, text: &str, work: impl FnOnce(&[Stmt]) -> T) -> T {
        match self.whole.get() {
            Some(whole) => work(whole),
            None => work(&reparse(text)),
        }
    }

    /// The function that starts at an offset, with its body, which then stays in memory.
    pub(crate) fn function(&self, text: &str, start: TextSize) -> Option<&StmtFunctionDef> {
        let Some(around) = self.around(start) else { return function_at(self.whole(text), start) };
        let filled = around.filled.get_or_init(|| around.parse(text, around.range.end()).into());
        function_at(std::slice::from_ref(filled), start)
    }

    /// The same, for as long as `work` takes, unless it is asked for again and again.
    pub(crate) fn with_function<T>(
        &self,
        text: &str,
        start: TextSize,
        work: impl FnOnce(&StmtFunctionDef) -> T,
    ) -> Option<T> {
        match self.starting_at(start) {
            Some(one) if one.filled.get().is_none() && one.loans.fetch_add(1, Relaxed) < LOANS => {
                one.parse(text, one.range.end()).as_function_def_stmt().map(work)
            }
            _ => self.function(text, start).map(work),
        }
    }

    /// The same, for a caller that will not look at the body.
    pub(crate) fn header(&self, text: &str, start: TextSize) -> Option<&StmtFunctionDef> {
        match self.starting_at(start) {
            Some(one) => one
                .header
                .get_or_init(|| one.parse(text, one.signature.end()).into())
                .as_function_def_stmt(),
            None => self.function(text, start),
        }
    }

    /// The function's return annotation, which every call asks for.
    pub(crate) fn returns(&self, text: &str, start: TextSize) -> Option<&Expr> {
        match self.starting_at(start) {
            Some(one) => one.returns.as_deref(),
            None => self.function(text, start)?.returns.as_deref(),
        }
    }

    fn starting_at(&self, start: TextSize) -> Option<&Outermost> {
        self.around(start).filter(|one| one.range.start() == start)
    }

    fn around(&self, offset: TextSize) -> Option<&Outermost> {
        let at = self.outermost.partition_point(|one| one.range.end() <= offset);
        self.outermost.get(at).filter(|one| one.range.contains(offset))
    }
}

impl Outermost {
    fn list(block: &[Stmt], text: &str, is_conditional: bool, found: &mut Vec<Self>) {
        for statement in block {
            if let Stmt::FunctionDef(function) = statement {
                found.push(Self::new(function, text, is_conditional));
                continue;
            }
            for inner in blocks(statement) {
                Self::list(inner, text, is_conditional || !statement.is_class_def_stmt(), found);
            }
        }
    }

    fn new(function: &StmtFunctionDef, text: &str, is_conditional: bool) -> Self {
        let keyword = if function.is_async { "async" } else { "def" };
        let start = text[..function.name.start().into()].rfind(keyword).unwrap_or(0);
        let end = function.body.first().map_or(function.end(), Ranged::start);
        Self {
            range: function.range,
            signature: TextRange::new(TextSize::of(&text[..start]), end),
            decorators: function.decorator_list[..].into(),
            returns: function.returns.clone(),
            is_conditional,
            loans: AtomicU32::new(0),
            header: OnceLock::new(),
            filled: OnceLock::new(),
        }
    }

    /// If `end` comes before the body, the parser recovers from that and gives an empty one.
    fn parse(&self, text: &str, end: TextSize) -> Stmt {
        let (part, options) =
            (TextRange::new(self.signature.start(), end), ParseOptions::from(PySourceType::Python));
        let first = parse_cells_unchecked(text, [part], &options).into_suite().into_iter().next();
        let function = first.and_then(Stmt::function_def_stmt).expect("it parsed before");
        let decorator_list = self.decorators.iter().cloned().collect();
        Stmt::FunctionDef(StmtFunctionDef { range: self.range, decorator_list, ..function })
    }
}

pub(crate) fn function_at(block: &[Stmt], start: TextSize) -> Option<&StmtFunctionDef> {
    definition_at(block, start)?.as_function_def_stmt()
}

fn reparse(text: &str) -> Suite {
    parse_unchecked_source(text, PySourceType::Python).into_suite()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Nodes;

    #[test]
    fn a_function_comes_back_as_it_was() {
        let text = "class A:\n\t@property\n\t@other # def\n\tasync def \\\n  f(self,\nx):\r\n\
            # low\n\t\t'''\nlow'''\n\t\tdef inner(): return 1\n\t\tawait x\n\
            \tdef g(): pass;\nif A:\n  def h() -> int:\n    pass\ndef default():\n  return (\n1)";
        let original = reparse(text);
        let tree = Tree::dropped(&original, text);
        let statements = Nodes::of(&original).statements;
        let functions: Vec<_> =
            statements.iter().filter_map(|one| one.as_function_def_stmt()).collect();
        assert_eq!((functions.len(), tree.outermost.len()), (5, 4));
        for function in functions {
            let header = tree.header(text, function.start()).unwrap();
            assert_eq!(tree.returns(text, function.start()), function.returns.as_deref());
            let body = function.body.clone();
            assert_eq!(&StmtFunctionDef { body, ..header.clone() }, function);
            assert_eq!(
                tree.with_function(text, function.start(), Clone::clone).as_ref(),
                Some(function)
            );
            assert_eq!(tree.function(text, function.start()), Some(function));
        }
        let ranges = |block: &[Stmt]| block.iter().map(Ranged::range).collect::<Vec<_>>();
        assert_eq!(tree.with_top(text, ranges), ranges(&original));
        assert!(tree.top(text)[0] != original[0] && tree.top(text)[1] == original[1]);
        assert_eq!(tree.whole(text), &original[..]);
    }
}
