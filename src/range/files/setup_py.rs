//! Reads the literal requirements in a `setup.py`, which is never run.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use ruff_python_ast::{Expr, InterpolatedStringElement};
use ruff_text_size::{Ranged, TextRange};

use super::flows::{Flow, Flows, entries, file_name, literal};
use super::requirements_file::{self, without_comment};
use crate::config::{Overlay, names_a_package};
use crate::disk::is_there;
use crate::packages::Package;
use crate::range::declared::{Declared, Kind, Line};
use crate::range::pep508::LENGTH_LIMIT;
use crate::source::{Location, Source, shown};
use crate::syntax::{self, Nodes};

struct Script<'a> {
    path: &'a Path,
    overlay: &'a Overlay,
    source: Arc<Source>,
    flows: Flows<'a>,
}

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let (text, problem) = match overlay.bytes(path) {
        Some(bytes) => syntax::load(bytes.len() as u64, || Ok(bytes.to_vec())),
        None => syntax::read(path),
    };
    let source = Source::new(shown(path), text);
    let mut declared = Declared::new(&source.path, Vec::new());
    let parsed = match problem.map_or_else(|| syntax::parse(&source.text), Err) {
        Ok(parsed) => parsed,
        Err(_) if !source.text.is_empty() && !names_a_package(&source.text) => return Ok(declared),
        Err(problem) => bail!("{}: {}", Location::new(&source, problem.range), problem.message),
    };
    let script = Script { path, overlay, source, flows: Flows::of(&parsed) };

    // They are keywords of `setup`, or items of a dictionary that it is given.
    let nodes = Nodes::of(&parsed);
    let mut settings = nodes.expressions.iter().flat_map(|one| entries(one)).collect_vec();
    settings.extend(script.flows.all().filter_map(|flow| Some((flow.key?, flow.value))));
    let of = |name| settings.iter().filter(move |(key, _)| *key == name).map(|(_, value)| *value);

    let mut calls = nodes.expressions.iter().map(|one| entries(one));
    let setup = calls.find(|call| call.iter().any(|(key, _)| *key == "extras_require"));
    let name = setup.into_iter().flatten().find(|(key, _)| *key == "name");
    declared.project = name.and_then(|(_, value)| literal(value)).unwrap_or_default().into();
    declared.base = script.lines(of("install_requires"));
    let extras = script.flows.reached(of("extras_require"));
    for (name, value) in extras.into_iter().flat_map(Flow::entries) {
        declared.add(Kind::Extra, name, script.lines([value]))?;
    }
    Ok(declared)
}

impl<'a> Script<'a> {
    fn lines(&self, values: impl IntoIterator<Item = &'a Expr>) -> Vec<Line> {
        let (mut lines, mut ours) = (Vec::new(), Vec::new());
        for Flow { value, branch, .. } in self.flows.reached(values) {
            for line in self.lines_in(value) {
                match line {
                    Line::Ours(requirement) if requirement.is_needed() => {
                        ours.push((branch, requirement));
                    }
                    // Not every string on the way to the list is a requirement.
                    Line::Faulty { is_ours: false, .. } => {}
                    // Which branch runs is not known, and two may clash.
                    Line::Other(_) if branch.is_some() => {}
                    line => lines.push(line),
                }
            }
        }
        // A branch may replace a line or add to it, so each is taken on its own.
        for package in Package::all() {
            let own = ours.iter().filter(|(_, line)| line.package == package).cloned();
            let ways = own.into_group_map().into_iter().sorted_by_key(|(branch, _)| *branch);
            lines.push(Line::Either(ways.map(|(_, lines)| lines).collect()));
        }
        lines
    }

    /// The requirements in a string, or in the file that it names.
    fn lines_in(&self, value: &Expr) -> Vec<Line> {
        if let Some(name) = file_name(value) {
            let file = Some(self.path.with_file_name("").join(name)).filter(|it| is_there(it));
            return requirements_file::read(file, self.overlay);
        }
        let text = self.text(value).unwrap_or_default();
        let texts = text.lines().map(|line| without_comment(line).trim());
        texts.filter(|text| !text.is_empty()).map(|text| self.line(text, value.range())).collect()
    }

    /// A string, or one that is joined or formatted from [pieces](Self::piece).
    fn text(&self, expression: &Expr) -> Option<String> {
        let filled = |template: &Expr, gap: &str, value: &Expr| {
            let (before, after) = literal(template)?.split_once(gap)?;
            let text = [before, self.piece(value)?, after].concat();
            Some(text).filter(|_| !after.contains(gap))
        };
        match expression {
            Expr::FString(node) => {
                let elements = node.as_single_part_fstring()?.elements.iter();
                let pieces = elements.map(|element| match element {
                    InterpolatedStringElement::Literal(text) => Some(&*text.value),
                    InterpolatedStringElement::Interpolation(it) => self.piece(&it.expression),
                });
                // Only a long variable that is repeated can outgrow the script itself.
                let mut length = 0;
                let fitting = pieces.take_while_inclusive(|piece| {
                    length += piece.map_or(0, str::len);
                    length <= LENGTH_LIMIT + self.source.text.len()
                });
                fitting.collect()
            }
            Expr::BinOp(node) if node.op.is_add() => {
                Some([self.piece(&node.left)?, self.piece(&node.right)?].concat())
            }
            Expr::BinOp(node) if node.op.is_mod() => filled(&node.left, "%s", &node.right),
            Expr::Call(call) => {
                let method = call.func.as_attribute_expr().filter(|it| &*it.attr == "format")?;
                filled(&method.value, "{}", call.arguments.args.first()?)
            }
            _ => literal(expression).map(String::from),
        }
    }

    /// A literal string, or a variable that is assigned just one.
    fn piece<'e>(&'e self, expression: &'e Expr) -> Option<&'e str> {
        let Expr::Name(name) = expression else { return literal(expression) };
        literal(self.flows.to(&name.id).iter().exactly_one().ok()?.value)
    }

    fn line(&self, text: &str, around: TextRange) -> Line {
        let found = self.source.text[around].find(text).map(|at| usize::from(around.start()) + at);
        let span = found.map_or(around.into(), |start| start..start + text.len());
        Line::parse(text, &Location::at(&self.source, span))
    }
}
