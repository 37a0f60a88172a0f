//! What can be told of a file without parsing it: where its functions are, and what their bodies do
//! to the code around them. With that, a body needs parsing only when it is run.

use std::ops::Range;

use ruff_python_ast::name::Name;
use ruff_text_size::{TextRange, TextSize};
use rustc_hash::FxHashMap;

use super::clauses::{Clause, Clauses, End};
use super::namespace_writes::NamespaceWrites;
use super::words::{is_word_letter, words};

#[derive(Default)]
pub(crate) struct Outline {
    /// `from __future__ import annotations`
    pub(crate) postpones_annotations: bool,
    /// The names in `global` and `nonlocal` statements, with the places of those.
    pub(crate) rebound: FxHashMap<Name, Vec<TextSize>>,
    pub(crate) namespace_writes: NamespaceWrites,
    /// The places of the decorators that make pytest run a fixture before every test.
    pub(crate) autouse: Vec<TextSize>,
    /// The attributes that are assigned on `self`, in the order of the source.
    fields: Vec<(TextSize, Name)>,
    /// Empty if only a parser can tell where they end.
    pub(super) functions: Vec<FunctionSpan>,
}

/// A function that is not inside another.
pub(super) struct FunctionSpan {
    /// With its decorators.
    pub(super) range: TextRange,
    /// The word `def` or `async`. From there, even a method parses alone.
    pub(super) keyword: TextSize,
    /// Just after the colon that ends its signature.
    pub(super) body_start: TextSize,
    /// Its last line raises or exits.
    pub(super) ends_in_raise: bool,
    /// How many of its lines are statements that open no block.
    simple_statements: usize,
    /// The header of the class at the top level that it is in.
    class: Option<TextRange>,
}

impl Outline {
    pub(super) fn of(text: &str) -> Self {
        let (mut outline, mut clauses) = (Self::default(), Clauses::new(text));
        // The indentation of the function that is open, and the first decorator of the next one.
        let (mut open, mut decorated, mut class) = (None, None, None);
        while let Some(clause) = clauses.next() {
            let (code, start) = (&text[clause.span.clone()], offset(clause.span.start));
            if clause.indent.zip(open).is_some_and(|(indent, open)| indent <= open) {
                open = None;
            }
            if clause.indent == Some(0) {
                let header = TextRange::new(start, offset(clause.span.end));
                class = starts_with_word(code, "class").then_some(header);
            }
            if let (Some(_), Some(function)) = (open, outline.functions.last_mut()) {
                function.range = function.range.cover_offset(offset(clause.span.end));
                // A line may hold several statements.
                function.ends_in_raise &= clause.indent.is_none();
                function.ends_in_raise |=
                    starts_with_word(code, "raise") || code.starts_with("sys.exit(");
                function.simple_statements += usize::from(
                    clause.indent.is_some() && clause.end != End::Colon && !code.starts_with('@'),
                );
                outline.note_in_function(code, &clause);
            } else if clause.indent.is_none() {
                // A decorator may go on after an `=` or a `:`, as in a lambda.
            } else if code.starts_with('@') {
                decorated.get_or_insert(start);
                let is_autouse = code.contains("autouse") && words(code).any(|word| word == "True");
                outline.autouse.extend(is_autouse.then_some(start));
            } else if is_function_header(code) && clause.end == End::Colon {
                let body_start = offset(clauses.position());
                let range = TextRange::new(decorated.take().unwrap_or(start), body_start);
                let function = FunctionSpan {
                    range,
                    keyword: start,
                    body_start,
                    ends_in_raise: false,
                    simple_statements: 0,
                    class,
                };
                outline.functions.push(function);
                open = clause.indent;
            } else {
                decorated = None;
                outline.postpones_annotations |= code.starts_with("from")
                    && words(code).nth(1) == Some("__future__")
                    && words(code).any(|word| word == "annotations");
            }
        }
        if clauses.is_unsure {
            outline.functions.clear();
        }
        outline
    }

    /// The function that holds an offset and is not inside another: its extent and its name.
    pub(crate) fn function_around<'t>(
        &self,
        text: &'t str,
        offset: TextSize,
    ) -> Option<(TextRange, &'t str)> {
        let function = &self.functions[self.index_around(offset)?];
        let header = &text[TextRange::new(function.keyword, function.body_start)];
        Some((function.range, words(header).find(|word| !["async", "def"].contains(word))?))
    }

    /// The least number of statements in the function that starts at an offset, if it is not
    /// inside another.
    pub(crate) fn simple_statements(&self, start: TextSize) -> Option<usize> {
        let function = &self.functions[self.index_around(start)?];
        (function.range.start() == start).then_some(function.simple_statements)
    }

    /// The name of the class whose method holds an offset.
    pub(crate) fn class_around<'t>(&self, text: &'t str, offset: TextSize) -> Option<&'t str> {
        words(&text[self.functions[self.index_around(offset)?].class?]).nth(1)
    }

    pub(super) fn index_around(&self, offset: TextSize) -> Option<usize> {
        let index = self.functions.partition_point(|function| function.range.end() <= offset);
        self.functions.get(index)?.range.contains(offset).then_some(index)
    }

    /// Whether it is known where the functions are.
    pub(crate) fn has_functions(&self) -> bool {
        !self.functions.is_empty()
    }

    /// The attributes that the code in a range assigns on `self`.
    pub(crate) fn fields_in(&self, range: TextRange) -> impl Iterator<Item = &Name> {
        let first = self.fields.partition_point(|(at, _)| *at < range.start());
        let within = self.fields[first..].iter().take_while(move |(at, _)| range.contains(*at));
        within.map(|(_, name)| name)
    }

    fn note_in_function(&mut self, code: &str, clause: &Clause) {
        let start = offset(clause.span.start);
        self.namespace_writes.note(code, clause.end, start);
        if clause.end == End::Assignment || clause.end == End::Colon && code.starts_with("self.") {
            self.fields.extend(assigned_fields(code).map(|name| (start, Name::new(&code[name]))));
        } else if starts_with_word(code, "global") || starts_with_word(code, "nonlocal") {
            for name in words(code).skip(1) {
                self.rebound.entry(Name::new(name)).or_default().push(start);
            }
        }
    }
}

fn offset(at: usize) -> TextSize {
    TextSize::try_from(at).expect("files are limited in size")
}

fn starts_with_word(code: &str, word: &str) -> bool {
    code.strip_prefix(word).is_some_and(|rest| !rest.starts_with(is_word_letter))
}

fn is_function_header(code: &str) -> bool {
    starts_with_word(code, "def")
        || starts_with_word(code, "async") && words(code).nth(1) == Some("def")
}

/// `a` and `b` in the targets `self.a, (self.b, self.c.d), table[self.e]`.
fn assigned_fields(targets: &str) -> impl Iterator<Item = Range<usize>> {
    let mut in_subscripts = 0usize;
    targets.bytes().enumerate().filter_map(move |(at, byte)| {
        match byte {
            b'[' => in_subscripts += 1,
            b']' => in_subscripts = in_subscripts.saturating_sub(1),
            b'.' if in_subscripts == 0 => {
                let before = targets[..at].strip_suffix("self")?;
                let rest = targets[at + 1..].trim_start_matches(is_word_letter);
                let is_whole = !before.ends_with(|letter| is_word_letter(letter) || letter == '.')
                    && !rest.starts_with(['.', '[', '(']);
                return is_whole.then(|| at + 1..targets.len() - rest.len());
            }
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use ruff_text_size::TextLen;

    use super::*;

    #[test]
    fn what_functions_assign_outside_themselves_is_found() {
        let text = "def f(self):\n  global a, b\n  self.one = self.two = g(self.no, x=self.no)\n  \
            (self.three,\n self.no.x), t[self.no] = v\n  self.four: int = 1; self.five <<= 2\n  \
            if self.no == 1: self.six = 'self.no = 1'  # self.no = 1\n  def g(): nonlocal a\n";
        let outline = Outline::of(text);
        let fields: Vec<_> = outline.fields_in(TextRange::up_to(text.text_len())).collect();
        assert_eq!(fields, ["one", "two", "three", "four", "five", "six"]);
        assert_eq!((outline.rebound["a"].len(), outline.rebound["b"].len()), (2, 1));
    }

    #[test]
    fn no_function_is_claimed_where_strings_nest() {
        assert_eq!(Outline::of("def f():\n  return f'{{{x:#x}}}'\n").functions.len(), 1);
        assert!(Outline::of("def f():\n  return f'{x.split('(')}'\n").functions.is_empty());
    }
}
