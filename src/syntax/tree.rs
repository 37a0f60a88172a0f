//! A file's syntax tree, parsed in parts as they are needed.
//!
//! A tree takes over ten times the room of its text, and four fifths of it are in functions. So the
//! top level is parsed with the functions hollowed out, and a body is parsed when it is run.

use std::sync::{Arc, OnceLock};

use ruff_python_ast::{PySourceType, Stmt, StmtFunctionDef, Suite};
use ruff_python_parser::{ParseOptions, parse_cells_unchecked};
use ruff_text_size::{TextRange, TextSize};

use super::outline::{FunctionSpan, Outline};
use super::{Problem, definition_at, depth, parse};
use crate::source::Source;

/// A body that is shorter than this many bytes costs less than its signature would a second time.
const SHORT_BODY: u32 = 64;

pub(crate) struct Tree {
    source: Arc<Source>,
    outline: OnceLock<Outline>,
    /// `None` where the whole tree serves in its place.
    top: OnceLock<Option<Top>>,
    whole: OnceLock<Result<Suite, Problem>>,
}

struct Top {
    statements: Suite,
    /// For each function of the outline, the statement with its body, once that has been kept.
    filled: Vec<OnceLock<Option<Box<Stmt>>>>,
}

impl Tree {
    pub(crate) fn new(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            outline: OnceLock::new(),
            top: OnceLock::new(),
            whole: OnceLock::new(),
        }
    }

    /// The tree of a file that has been parsed already, or that could not be read.
    pub(crate) fn parsed(source: &Arc<Source>, whole: Result<Suite, Problem>) -> Self {
        Self { top: None.into(), whole: whole.into(), ..Self::new(source) }
    }

    pub(crate) fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.source.text))
    }

    /// What is wrong with the file, if the parts that were needed so far have shown it.
    pub(crate) fn problem(&self) -> Option<&Problem> {
        self.whole.get()?.as_ref().err()
    }

    /// Parses all of the file to find out.
    pub(crate) fn is_valid(&self) -> bool {
        self.parse_whole().is_ok()
    }

    /// Empty if the file has a problem.
    pub(crate) fn whole(&self) -> &[Stmt] {
        self.parse_whole().as_deref().unwrap_or_default()
    }

    /// The statements of the top level. Functions may lack their bodies.
    pub(crate) fn top(&self) -> &[Stmt] {
        self.parse_top().map_or_else(|| self.whole(), |top| &top.statements)
    }

    /// The function that starts at an offset, for a caller that will not look at its body.
    pub(crate) fn header(&self, start: TextSize) -> Option<&StmtFunctionDef> {
        function_at(self.top(), start).or_else(|| self.function(start))
    }

    /// The function that starts at an offset, with its body, which then stays in memory.
    pub(crate) fn function(&self, start: TextSize) -> Option<&StmtFunctionDef> {
        let Some((span, slot)) = self.hollow_around(start) else {
            return function_at(self.top(), start);
        };
        match slot.get_or_init(|| self.fill(span).map(Box::new)) {
            Some(filled) => function_at(std::slice::from_ref(filled), start),
            None => function_at(self.whole(), start).or_else(|| function_at(self.top(), start)),
        }
    }

    /// The function with its body, for a caller to use and drop. `None` if [`Self::function`]
    /// has it at no more cost.
    pub(crate) fn parse_apart(&self, start: TextSize) -> Option<Stmt> {
        let (span, _) = self.hollow_around(start).filter(|(_, slot)| slot.get().is_none())?;
        self.fill(span)
    }

    fn parse_whole(&self) -> &Result<Suite, Problem> {
        self.whole.get_or_init(|| parse(&self.source.text))
    }

    fn parse_top(&self) -> Option<&Top> {
        let parse_hollowed = || {
            let functions = &self.outline().functions;
            if !functions.iter().any(is_hollowed) || depth::is_far_too_deep(&self.source.text) {
                return None;
            }
            let statements = parse(&hollowed(&self.source.text, functions)).ok()?;
            Some(Top { statements, filled: functions.iter().map(|_| OnceLock::new()).collect() })
        };
        self.top.get_or_init(parse_hollowed).as_ref()
    }

    fn hollow_around(
        &self,
        offset: TextSize,
    ) -> Option<(&FunctionSpan, &OnceLock<Option<Box<Stmt>>>)> {
        let (top, functions) = (self.parse_top()?, &self.outline().functions);
        let index = functions.partition_point(|function| function.range.end() <= offset);
        let span = functions.get(index).filter(|span| span.range.contains(offset))?;
        is_hollowed(span).then(|| (span, &top.filled[index]))
    }

    /// `None` if the function does not parse. The whole file then tells what is wrong.
    fn fill(&self, span: &FunctionSpan) -> Option<Stmt> {
        let header = function_at(self.top(), span.range.start())?;
        let part = TextRange::new(span.keyword, span.range.end());
        let options = ParseOptions::from(PySourceType::Python);
        let parsed = parse_cells_unchecked(&self.source.text, [part], &options);
        let parsed =
            depth::within_limit(parsed).ok().filter(|parsed| parsed.errors().is_empty())?;
        let function = parsed.into_suite().into_iter().next()?.function_def_stmt()?;
        let decorator_list = header.decorator_list.clone();
        Some(Stmt::FunctionDef(StmtFunctionDef { range: header.range, decorator_list, ..function }))
    }
}

/// A function that only raises may be a stub, which tells what the handler around it is for.
fn is_hollowed(function: &FunctionSpan) -> bool {
    function.range.end() - function.body_start >= SHORT_BODY.into() && !function.ends_in_raise
}

/// The text with `()` for each body. A comment between the brackets keeps every offset.
fn hollowed(text: &str, functions: &[FunctionSpan]) -> String {
    let mut hollowed = Vec::with_capacity(text.len());
    for function in functions.iter().filter(|function| is_hollowed(function)) {
        hollowed.extend(&text.as_bytes()[hollowed.len()..function.body_start.into()]);
        hollowed.push(b'(');
        hollowed.resize(usize::from(function.range.end()) - "\n)".len(), b'#');
        hollowed.extend(b"\n)");
    }
    hollowed.extend(&text.as_bytes()[hollowed.len()..]);
    String::from_utf8(hollowed).expect("whole characters were replaced")
}

pub(crate) fn function_at(block: &[Stmt], start: TextSize) -> Option<&StmtFunctionDef> {
    definition_at(block, start)?.as_function_def_stmt()
}

#[cfg(test)]
mod tests {
    use ruff_text_size::Ranged;

    use super::*;
    use crate::syntax::Nodes;

    const LONG: &str = "x = 'a body that is long enough to be left out of the top level'";

    fn tree(text: &str) -> Tree {
        Tree::new(&Source::new("test.py", text.replace("LONG", LONG)))
    }

    #[test]
    fn a_function_comes_back_as_a_whole_parse_has_it() {
        let tree = tree(
            "class A:\n\t@property\n\t@other # def\n\tasync def \\\n  f(self,\nx):\r\n\
            # low\n\t\t'''\ndef low(): \\''' '''\n\t\tdef inner(): return 1\n\t\tLONG # end\n\
            \tdef g(): LONG\n\x0cif A:\n  def h() -> int:\n    LONG \\\n+ 'é'\n\
            @d(lambda: 1)\ndef default():\n  LONG\n  return (\n1)",
        );
        assert_eq!(tree.outline().functions.iter().filter(|span| is_hollowed(span)).count(), 4);
        assert!(tree.parse_top().is_some());
        let ranges = |block: &[Stmt]| block.iter().map(Ranged::range).collect::<Vec<_>>();
        assert_eq!(ranges(tree.top()), ranges(tree.whole()));
        let statements = Nodes::of(tree.whole()).statements;
        for function in statements.iter().filter_map(|statement| statement.as_function_def_stmt()) {
            assert!(tree.fill(tree.hollow_around(function.start()).unwrap().0).is_some());
            assert_eq!(tree.header(function.start()).unwrap().parameters, function.parameters);
            assert_eq!(tree.function(function.start()), Some(function));
        }
    }

    #[test]
    fn a_fault_in_a_body_shows_once_that_is_needed() {
        let tree = tree("def f():\n  LONG\n  return 1 +\n");
        assert_eq!(tree.top().len(), 1);
        assert!(tree.problem().is_none());
        assert!(tree.function(0.into()).is_some());
        assert_eq!(tree.source.line_of(tree.problem().unwrap().range.start().into()), 3);
    }
}
