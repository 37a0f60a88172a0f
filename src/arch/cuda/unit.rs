//! Goes through one file and its includes as the preprocessor would, for one architecture.

use std::path::PathBuf;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Answer, Macro, Macros, is_gate};
use super::headers::{File, Files};
use super::lexer::{Kind, Token};
use super::{Hit, Instruction};
use crate::gpu::Arch;
use crate::source::Location;

const INCLUDE_DEPTH: usize = 200;
const ASSEMBLERS: [&str; 3] = ["asm", "__asm", "__asm__"];
/// After one of these, a name is being defined.
const DEFINERS: [&str; 4] = ["class", "struct", "using", "void"];

pub(super) struct Unit<'u, 'a> {
    files: &'u mut Files<'a>,
    arch: Arch,
    macros: Macros,
    /// For each of the project's macros, an instruction in it that the architecture lacks.
    carriers: FxHashMap<String, Carried>,
    /// Names of CUTLASS's that the project has given to something of its own.
    own_names: FxHashSet<String>,
    included: FxHashSet<PathBuf>,
    /// The open `#if`s.
    branches: Vec<Branch>,
    hits: Vec<Hit>,
}

#[derive(Clone, Copy)]
struct Carried {
    instruction: Instruction,
    /// It is only a string, which counts inside `asm`.
    is_text: bool,
}

struct Branch {
    /// Whether the code in it is compiled, given the branches around it.
    is_taken: Answer,
    /// Whether it comes to the next `#elif`.
    is_left: Answer,
    gate: Option<Location>,
}

/// What the code between directives has opened.
#[derive(Default)]
struct Syntax {
    in_assembly: bool,
    depth: usize,
    /// The C++ `if` on the architecture whose branches are open, with the depth that it is at.
    gate: Option<(Location, usize)>,
}

impl<'u, 'a> Unit<'u, 'a> {
    pub(super) fn scan(files: &'u mut Files<'a>, file: &File, arch: Arch) -> Vec<Hit> {
        let mut unit = Self {
            files,
            arch,
            macros: Macros::new(arch),
            carriers: FxHashMap::default(),
            own_names: FxHashSet::default(),
            included: [file.path.clone()].into_iter().collect(),
            branches: Vec::new(),
            hits: Vec::new(),
        };
        unit.file(file, 0);
        unit.hits
    }

    fn is_taken(&self) -> Answer {
        self.branches.last().map_or(true.into(), |branch| branch.is_taken)
    }

    fn file(&mut self, file: &File, depth: usize) {
        let (outer, mut syntax, mut at) = (self.branches.len(), Syntax::default(), 0);
        while let Some(token) = file.tokens.get(at) {
            if token.kind == Kind::Directive {
                let rest = &file.tokens[at + 1..];
                let (line, after) =
                    rest.split_at(rest.iter().take_while(|it| it.kind != Kind::End).count());
                self.directive(file, line, after, outer, depth);
                at += line.len() + 1;
            } else if self.is_taken() != Answer::NO {
                self.code(file, at, &mut syntax);
            }
            at += 1;
        }
        self.branches.truncate(outer);
    }

    fn directive(
        &mut self,
        file: &File,
        line: &[Token],
        after: &[Token],
        outer: usize,
        depth: usize,
    ) {
        let words = line.iter().map(|token| file.text(token)).collect_vec();
        let (Some(first), Some(last)) = (line.first(), line.last()) else { return };
        let location = Location::at(&file.source, first.span.start..last.span.end);
        let is_open = self.branches.len() > outer;
        let next = after.iter().skip(1).take(3).map(|token| file.text(token));
        match words[..] {
            // An include guard, or a default.
            ["ifndef", name]
                if next.eq(["#", "define", name]) && !name.starts_with("__CUDA_ARCH") =>
            {
                let known = self.macros.own.get(name).unwrap_or(&Macro::UNDEFINED);
                self.open(known.is_defined.not(), location);
            }
            ["ifdef", name] => self.open(self.macros.get(name).is_defined, location),
            ["ifndef", name] => self.open(self.macros.get(name).is_defined.not(), location),
            ["if" | "ifdef" | "ifndef", ..] => {
                self.open(self.macros.evaluate(&words[1..]), location);
            }
            ["elif", ..] if is_open => self.go_on(self.macros.evaluate(&words[1..]), location),
            ["elifdef", name] if is_open => self.go_on(self.macros.get(name).is_defined, location),
            ["elifndef", name] if is_open => {
                self.go_on(self.macros.get(name).is_defined.not(), location);
            }
            ["else", ..] if is_open => self.go_on(true.into(), location),
            ["endif", ..] if is_open => drop(self.branches.pop()),
            ["define", name, ..] => self.define(file, name, &line[1..], &words[2..]),
            ["undef", name] if self.is_taken() == true.into() => {
                self.macros.own.insert(name.into(), Macro::UNDEFINED);
                self.carriers.remove(name);
            }
            ["include", ..] if self.is_taken() != Answer::NO => {
                self.include(
                    file,
                    words[1..].concat().trim_matches(['"', '<', '>']),
                    location,
                    depth,
                );
            }
            _ => {}
        }
    }

    fn open(&mut self, condition: Answer, location: Location) {
        let gate = self.branches.last().and_then(|outer| outer.gate.clone());
        self.branches.push(Branch { is_taken: Answer::NO, is_left: self.is_taken(), gate });
        self.go_on(condition, location);
    }

    fn go_on(&mut self, condition: Answer, location: Location) {
        let Some(branch) = self.branches.last_mut() else { return };
        branch.is_taken = branch.is_left.and(condition);
        branch.is_left = branch.is_left.and(condition.not());
        if condition == Answer::Gate {
            branch.gate = Some(location);
        }
    }

    fn include(&mut self, file: &File, name: &str, location: Location, depth: usize) {
        let Some(header) = self.files.include(file, name) else { return };
        if depth == INCLUDE_DEPTH {
            let why = format!("includes are nested deeper than the limit of {INCLUDE_DEPTH}");
            self.files.problems.push((location, why));
        } else if self.included.insert(header.path.clone()) {
            self.file(&header, depth + 1);
        }
    }

    /// `line` starts at the name, and `body` after it.
    fn define(&mut self, file: &File, name: &str, line: &[Token], body: &[&str]) {
        let is_taken = self.is_taken();
        // A macro that the project defines anywhere is not expected from the command line too.
        let old = self.macros.own.get(name).copied().unwrap_or(Macro::UNDEFINED);
        let has_parameters = body.first() == Some(&"(") && line[0].span.end == line[1].span.start;
        let value = match body {
            [] => true.into(),
            _ if has_parameters && !body.iter().any(|word| is_gate(word)) => Answer::Either,
            _ if has_parameters => Answer::Gate,
            _ => self.macros.evaluate(body),
        };
        let new = match is_taken {
            Answer::NO => old,
            Answer::Known(_) => Macro { is_defined: true.into(), value },
            doubt if value == old.value => Macro { is_defined: old.is_defined.or(doubt), value },
            doubt => Macro {
                is_defined: old.is_defined.or(doubt),
                value: doubt.max(value).max(old.value),
            },
        };
        self.macros.own.insert(name.into(), new);

        let has_assembly = body.iter().any(|word| ASSEMBLERS.contains(word));
        let found = (1..line.len()).filter_map(|at| self.lacking(file, line, at));
        let carried =
            found.map(|(it, _)| Carried { is_text: it.is_text && !has_assembly, ..it }).next();
        // Under a gate that could not be evaluated, the other definition may be the one that holds.
        if let (Some(carried), Answer::Known(1) | Answer::Either) = (carried, is_taken) {
            self.carriers.insert(name.into(), carried);
        } else if let (Some(carried), Answer::Gate) = (carried, is_taken) {
            self.report(file, carried.instruction, line[0].span.clone(), None);
        }
    }

    /// An instruction that a token stands for and the architecture lacks, with its place.
    fn lacking(
        &self,
        file: &File,
        tokens: &[Token],
        at: usize,
    ) -> Option<(Carried, std::ops::Range<usize>)> {
        let (token, text) = (&tokens[at], file.text(&tokens[at]));
        let before = |back| Some(file.text(&tokens[at.checked_sub(back)?]));
        let (carried, span) = match token.kind {
            Kind::Text => {
                let (instruction, span) = Instruction::in_literal(text)?;
                let start = token.span.start;
                (Carried { instruction, is_text: true }, start + span.start..start + span.end)
            }
            Kind::Word if !self.own_names.contains(text) => {
                let namespace = before(2).filter(|_| before(1) == Some("::"));
                let atom = Instruction::of_name(namespace, text);
                let atom = atom.map(|instruction| Carried { instruction, is_text: false });
                (self.carriers.get(text).copied().or(atom)?, token.span.clone())
            }
            _ => return None,
        };
        (!carried.instruction.is_on(self.arch)).then_some((carried, span))
    }

    fn code(&mut self, file: &File, at: usize, syntax: &mut Syntax) {
        let text = file.text(&file.tokens[at]);
        let word = |at: usize| file.tokens.get(at).map_or("", |token| file.text(token));
        match text {
            "{" => syntax.depth += 1,
            "}" | ";" => {
                syntax.in_assembly = false;
                syntax.depth = syntax.depth.saturating_sub(usize::from(text == "}"));
                syntax.gate.take_if(|(_, depth)| syntax.depth <= *depth && word(at + 1) != "else");
            }
            "if" | "NV_IF_TARGET" | "NV_IF_ELSE_TARGET" | "NV_DISPATCH_TARGET"
                if syntax.gate.is_none() =>
            {
                let mut condition =
                    (at + 1..).map(word).take_while(|word| !["{", ";", "", "if"].contains(word));
                if text != "if" || condition.any(is_gate) {
                    syntax.gate = Some((
                        Location::at(&file.source, file.tokens[at].span.clone()),
                        syntax.depth,
                    ));
                }
            }
            _ if ASSEMBLERS.contains(&text) => syntax.in_assembly = true,
            _ => match self.lacking(file, &file.tokens, at) {
                Some(_) if DEFINERS.contains(&word(at.wrapping_sub(1))) => {
                    self.own_names.insert(text.into());
                }
                Some((carried, span)) if syntax.in_assembly || !carried.is_text => {
                    let gate = syntax.gate.as_ref().map(|(location, _)| location.clone());
                    self.report(file, carried.instruction, span, gate);
                }
                _ => {}
            },
        }
    }

    fn report(
        &mut self,
        file: &File,
        instruction: Instruction,
        span: std::ops::Range<usize>,
        gate: Option<Location>,
    ) {
        let location = Location::at(&file.source, span);
        let branch = self.branches.last().filter(|branch| branch.is_taken == Answer::Gate);
        let gate = gate.or_else(|| branch?.gate.clone());
        if !file.ignored.contains(&location.line()) {
            self.hits.push(Hit { location, instruction, gate });
        }
    }
}
