//! Cuts a file into its functions and the statements between them, each with the names that it
//! binds. Nothing is parsed for that.

use ruff_python_ast::name::Name;
use ruff_python_stdlib::keyword::is_keyword;
use ruff_text_size::{TextLen, TextRange, TextSize};

use super::clauses::{Clause, Clauses, End};
use super::outline::{FunctionSpan, Outline};
use super::words::words;

/// A function that is not inside another, or a logical line outside the functions.
pub(crate) struct Part<'t> {
    pub(crate) start: TextSize,
    pub(crate) text: &'t str,
    pub(crate) is_function: bool,
    /// The words by which other code may get at what it defines or assigns.
    pub(crate) names: Vec<&'t str>,
}

impl Part<'_> {
    /// Whether it has a call or a decorator. The brackets of an import are neither.
    pub(crate) fn may_call(&self) -> bool {
        self.text.contains(['(', '@']) && words(self.text).next() != Some("from")
    }
}

impl Outline {
    /// In the order of the source. `None` if it is not known where the functions are.
    pub(crate) fn parts<'t>(&'t self, text: &'t str) -> Option<Vec<Part<'t>>> {
        if !self.has_functions() {
            return None;
        }
        let (mut parts, mut done) = (Vec::new(), TextSize::default());
        for function in &self.functions {
            parts.extend(lines(text, TextRange::new(done, function.range.start())));
            parts.push(self.function_part(text, function));
            done = function.range.end();
        }
        parts.extend(lines(text, TextRange::new(done, text.text_len())));
        let rebound = self
            .rebound
            .iter()
            .flat_map(|(name, places)| places.iter().map(move |place| (name.as_str(), *place)));
        for (name, place) in rebound.chain(self.namespace_writes.named()) {
            let around = parts.partition_point(|part| part.start <= place) - 1;
            parts[around].names.push(name);
        }
        Some(parts)
    }

    fn function_part<'t>(&'t self, text: &'t str, function: &FunctionSpan) -> Part<'t> {
        let start = function.range.start();
        let own = self.function_around(text, start).map(|(_, name)| name);
        // Python calls a special method for code that spells only its class.
        let class = self.class_around(text, start);
        let name = class.filter(|_| own.is_some_and(|name| name.starts_with("__"))).or(own);
        let fields = self.fields_in(function.range).map(Name::as_str);
        let names = name.into_iter().chain(fields).collect();
        Part { start, text: &text[function.range], is_function: true, names }
    }
}

fn lines(text: &str, range: TextRange) -> Vec<Part<'_>> {
    let code = &text[range];
    let clauses: Vec<Clause> = Clauses::new(code).collect();
    let line = |clauses: &[Clause]| {
        let span = clauses[0].span.start..clauses[clauses.len() - 1].span.end;
        Part {
            start: range.start() + code[..span.start].text_len(),
            text: &code[span],
            is_function: false,
            names: bound_names(code, clauses),
        }
    };
    clauses.chunk_by(|_, next| next.indent.is_none()).map(line).collect()
}

/// It errs towards more, since every word of a target counts.
fn bound_names<'t>(code: &'t str, line: &[Clause]) -> Vec<&'t str> {
    let last_target = line.iter().rposition(|clause| clause.end == End::Assignment);
    let mut names = Vec::new();
    for (at, clause) in line.iter().enumerate() {
        let spelled = words(&code[clause.span.clone()]);
        match spelled.clone().next() {
            Some("class") => names.extend(spelled.skip(1).take(1)),
            Some("from") => names.extend(spelled.skip_while(|word| *word != "import")),
            Some("import" | "for" | "with") => names.extend(spelled),
            _ => names.extend(spelled.filter(|_| Some(at) <= last_target)),
        }
    }
    names.retain(|name| !is_keyword(name));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_the_names_that_it_binds() {
        let text = "from a import (\n  b as c)\nT: dict = {\n  'k': f(x=1)}\n\
            class K(Base):\n  n = m = 1\n  def __init__(self): self.field = 1\n  @d\n  def run(self):\n    \
            global g\n    globals()['h'] = 1\nif T: u = v\n";
        let outline = Outline::of(text);
        let parts = outline.parts(text).unwrap();
        let names: Vec<_> = parts.iter().map(|part| part.names.join(" ")).collect();
        assert_eq!(names, ["b c", "T dict", "K", "n m", "K field", "run g h", "T u"]);
        assert!(parts.iter().all(|part| text[part.start.into()..].starts_with(part.text)));
    }
}
