//! A file's syntax tree, parsed in parts as they are needed.
//!
//! A tree takes over ten times the room of its text, and four fifths of it are in functions. So the
//! top level is parsed with the functions hollowed out, and a body is parsed when it is run.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ruff_python_ast::{DecoratorList, Expr, ModModule, PySourceType, Stmt, StmtFunctionDef, Suite};
use ruff_python_parser::{ParseOptions, Parsed, parse_cells_unchecked, parse_unchecked_source};
use ruff_text_size::{TextRange, TextSize};

use super::outline::{FunctionSpan, Outline};
use super::{Problem, definition_at, depth, parse};
use crate::source::Source;

pub(crate) struct Tree {
    source: Arc<Source>,
    outline: OnceLock<Outline>,
    /// One for each function of the outline. `None` where the whole tree serves in their place.
    functions: OnceLock<Option<Vec<Function>>>,
    /// The top level, from when it is parsed until it is first lent.
    fresh_top: Mutex<Option<Suite>>,
    kept_top: OnceLock<Suite>,
    whole: OnceLock<Result<Suite, Problem>>,
}

/// What is kept of a function's header, and what has been parsed of it again.
struct Function {
    range: TextRange,
    decorators: DecoratorList,
    returns: Option<Box<Expr>>,
    header: OnceLock<Option<Box<Stmt>>>,
    filled: OnceLock<Option<Box<Stmt>>>,
}

impl Tree {
    pub(crate) fn new(source: &Arc<Source>) -> Self {
        Self {
            source: source.clone(),
            outline: OnceLock::new(),
            functions: OnceLock::new(),
            fresh_top: Mutex::default(),
            kept_top: OnceLock::new(),
            whole: OnceLock::new(),
        }
    }

    /// The tree of a file that has been parsed already, or that could not be read.
    pub(crate) fn parsed(source: &Arc<Source>, whole: Result<Suite, Problem>) -> Self {
        Self { functions: None.into(), whole: whole.into(), ..Self::new(source) }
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

    /// Parses the top level ahead of [`Self::with_top`], as another thread can.
    pub(crate) fn prepare(&self) {
        if self.functions().is_none() {
            self.parse_whole();
        }
    }

    /// Lends the statements of the top level. Functions may lack their bodies.
    pub(crate) fn with_top<T>(&self, work: impl FnOnce(&[Stmt]) -> T) -> T {
        match self.functions() {
            Some(_) => work(&self.take_top()),
            None => work(self.whole()),
        }
    }

    /// The same, but they stay in memory.
    pub(crate) fn top(&self) -> &[Stmt] {
        match self.functions() {
            Some(_) => self.kept_top.get_or_init(|| self.take_top()),
            None => self.whole(),
        }
    }

    /// The function that starts at an offset, with its body, which then stays in memory.
    pub(crate) fn function(&self, start: TextSize) -> Option<&StmtFunctionDef> {
        let Some((span, function)) = self.around(start) else {
            return function_at(self.whole(), start);
        };
        match function.filled.get_or_init(|| self.parse_function(span, function).map(Box::new)) {
            Some(filled) => function_at(std::slice::from_ref(filled), start),
            None => function_at(self.whole(), start).or_else(|| function_at(self.top(), start)),
        }
    }

    /// The function with its body, for a caller to use and drop. `None` if [`Self::function`] has it
    /// at no more cost.
    pub(crate) fn parse_apart(&self, start: TextSize) -> Option<Stmt> {
        let (span, function) =
            self.starting_at(start).filter(|(_, it)| it.filled.get().is_none())?;
        self.parse_function(span, function)
    }

    /// Parses a function only so that [`Self::problem`] tells of a fault in it.
    pub(crate) fn validate_function(&self, start: TextSize) {
        if self.parse_apart(start).is_none() {
            self.function(start);
        }
    }

    /// The function that starts at an offset, for a caller that will not look at its body.
    pub(crate) fn header(&self, start: TextSize) -> Option<&StmtFunctionDef> {
        let Some((span, function)) =
            self.starting_at(start).filter(|(_, it)| it.filled.get().is_none())
        else {
            return self.function(start);
        };
        // The parser recovers from the lack of a body, and gives an empty one.
        let parse = || function.join(self.parse_part(span.keyword, span.body_start)?).map(Box::new);
        function.header.get_or_init(parse).as_ref()?.as_function_def_stmt()
    }

    /// The function's return annotation, which every call asks for.
    pub(crate) fn returns(&self, start: TextSize) -> Option<&Expr> {
        match self.starting_at(start) {
            Some((_, function)) => function.returns.as_deref(),
            None => self.function(start)?.returns.as_deref(),
        }
    }

    fn parse_whole(&self) -> &Result<Suite, Problem> {
        self.whole.get_or_init(|| parse(&self.source.text))
    }

    fn parse_top(&self) -> Option<Suite> {
        let text = hollowed(&self.source.text, &self.outline().functions);
        let parsed =
            depth::within_limit(parse_unchecked_source(&text, PySourceType::Python)).ok()?;
        parsed.errors().is_empty().then(|| parsed.into_suite())
    }

    fn take_top(&self) -> Suite {
        let fresh = self.fresh_top.lock().unwrap_or_else(PoisonError::into_inner).take();
        fresh.or_else(|| self.parse_top()).unwrap_or_default()
    }

    fn functions(&self) -> Option<&[Function]> {
        let list = || {
            let spans = &self.outline().functions;
            if spans.is_empty() || depth::is_far_too_deep(&self.source.text) {
                return None;
            }
            let top = self.parse_top()?;
            let headers = spans.iter().map(|span| function_at(&top, span.range.start()));
            let functions = headers.map(|header| header.map(Function::new)).collect();
            *self.fresh_top.lock().unwrap_or_else(PoisonError::into_inner) = Some(top);
            functions
        };
        self.functions.get_or_init(list).as_deref()
    }

    fn around(&self, offset: TextSize) -> Option<(&FunctionSpan, &Function)> {
        let (functions, index) = (self.functions()?, self.outline().index_around(offset)?);
        Some((&self.outline().functions[index], &functions[index]))
    }

    fn starting_at(&self, start: TextSize) -> Option<(&FunctionSpan, &Function)> {
        self.around(start).filter(|(span, _)| span.range.start() == start)
    }

    /// `None` if the function does not parse. The whole file then tells what is wrong.
    fn parse_function(&self, span: &FunctionSpan, function: &Function) -> Option<Stmt> {
        let parsed = self.parse_part(span.keyword, span.range.end())?;
        parsed.errors().is_empty().then(|| function.join(parsed))?
    }

    fn parse_part(&self, start: TextSize, end: TextSize) -> Option<Parsed<ModModule>> {
        let (part, options) =
            (TextRange::new(start, end), ParseOptions::from(PySourceType::Python));
        depth::within_limit(parse_cells_unchecked(&self.source.text, [part], &options)).ok()
    }
}

impl Function {
    fn new(header: &StmtFunctionDef) -> Self {
        Self {
            range: header.range,
            decorators: header.decorator_list.clone(),
            returns: header.returns.clone(),
            header: OnceLock::new(),
            filled: OnceLock::new(),
        }
    }

    /// Puts the decorators back on what was parsed from the word `def`.
    fn join(&self, parsed: Parsed<ModModule>) -> Option<Stmt> {
        let function = parsed.into_suite().into_iter().next()?.function_def_stmt()?;
        let decorator_list = self.decorators.clone();
        Some(Stmt::FunctionDef(StmtFunctionDef { range: self.range, decorator_list, ..function }))
    }
}

/// A function that only raises may be a stub, which tells what the handler around it is for.
fn is_hollowed(function: &FunctionSpan) -> bool {
    function.range.end() - function.body_start >= TextSize::of("(\n)") && !function.ends_in_raise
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

    const BODY: &str = "x = 'a body'";

    fn tree(text: &str) -> Tree {
        Tree::new(&Source::new("test.py", text.replace("BODY", BODY)))
    }

    #[test]
    fn a_function_comes_back_as_a_whole_parse_has_it() {
        let tree = tree(
            "class A:\n\t@property\n\t@other # def\n\tasync def \\\n  f(self,\nx):\r\n\
            # low\n\t\t'''\ndef low(): \\''' '''\n\t\tdef inner(): return 1\n\t\tBODY # end\n\
            \tdef g(): BODY\n\x0cif A:\n  def h() -> int:\n    BODY \\\n+ 'é'\n\
            @d(lambda: 1)\ndef default():\n  BODY\n  return (\n1)",
        );
        assert_eq!(tree.outline().functions.iter().filter(|span| is_hollowed(span)).count(), 4);
        assert!(tree.functions().is_some());
        let ranges = |block: &[Stmt]| block.iter().map(Ranged::range).collect::<Vec<_>>();
        assert_eq!(ranges(tree.top()), ranges(tree.whole()));
        let statements = Nodes::of(tree.whole()).statements;
        for function in statements.iter().filter_map(|statement| statement.as_function_def_stmt()) {
            let (span, outermost) = tree.around(function.start()).unwrap();
            assert!(tree.parse_function(span, outermost).is_some());
            assert_eq!(tree.header(function.start()).unwrap().parameters, function.parameters);
            assert_eq!(tree.function(function.start()), Some(function));
        }
    }

    #[test]
    fn a_fault_in_a_body_shows_once_that_is_needed() {
        let tree = tree("def f():\n  BODY\n  return 1 +\n");
        assert_eq!(tree.top().len(), 1);
        assert!(tree.problem().is_none());
        assert!(tree.function(0.into()).is_some());
        assert_eq!(tree.source.line_of(tree.problem().unwrap().range.start().into()), 3);
    }
}
