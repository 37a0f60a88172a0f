//! Evaluates `#if`, with the macros that the compiler and CUTLASS define for an architecture.

use std::iter::Peekable;

use rustc_hash::FxHashMap;

use super::Instruction;
use crate::arch::names;
use crate::gpu::{Arch, Suffix};

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["|"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const DEPTH_LIMIT: usize = 64;

/// In the order of doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Answer {
    Known(i64),
    /// Up to the build's options, so that both ways are compiled by someone.
    Either,
    /// Up to the architecture, in a way that could not be evaluated.
    Gate,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Macro {
    pub(super) is_defined: Answer,
    pub(super) value: Answer,
}

pub(super) struct Macros {
    arch: Arch,
    pub(super) own: FxHashMap<String, Macro>,
}

impl From<bool> for Answer {
    fn from(truth: bool) -> Self {
        Self::Known(truth.into())
    }
}

impl Answer {
    pub(super) const NO: Self = Self::Known(0);

    pub(super) fn not(self) -> Self {
        if let Self::Known(value) = self { (value == 0).into() } else { self }
    }

    pub(super) fn and(self, other: Self) -> Self {
        if self == Self::NO || other == Self::NO { Self::NO } else { self.max(other).not().not() }
    }

    pub(super) fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    fn apply(self, operator: &str, other: Self) -> Self {
        let (a, b) = match (operator, self, other) {
            ("&&", ..) => return self.not().not().and(other.not().not()),
            ("||", ..) => return self.or(other),
            (_, Self::Known(a), Self::Known(b)) => (a, b),
            _ => return self.max(other),
        };
        let value = match operator {
            "==" => Some((a == b).into()),
            "!=" => Some((a != b).into()),
            "<" => Some((a < b).into()),
            "<=" => Some((a <= b).into()),
            ">" => Some((a > b).into()),
            ">=" => Some((a >= b).into()),
            "|" => Some(a | b),
            "&" => Some(a & b),
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "/" => a.checked_div(b),
            "%" => a.checked_rem(b),
            _ => None,
        };
        value.map_or(Self::Gate, Self::Known)
    }
}

impl Macro {
    pub(super) const UNDEFINED: Self = Self { is_defined: Answer::NO, value: Answer::NO };

    fn flag(is_set: bool) -> Self {
        Self { is_defined: is_set.into(), value: is_set.into() }
    }
}

/// Whether a macro or a variable is named for the architecture.
pub(super) fn is_gate(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    names::holds_architecture(name)
        || names::mentions_hardware(name)
        || lower.contains("arch") && !lower.contains("search")
}

impl Macros {
    pub(super) fn new(arch: Arch) -> Self {
        Self { arch, own: FxHashMap::default() }
    }

    pub(super) fn get(&self, name: &str) -> Macro {
        self.own.get(name).copied().or_else(|| self.predefined(name)).unwrap_or_else(|| {
            let unknown = if is_gate(name) { Answer::Gate } else { Answer::Either };
            Macro { is_defined: unknown, value: unknown }
        })
    }

    fn predefined(&self, name: &str) -> Option<Macro> {
        let arch = self.arch;
        let number = |is_defined: bool| {
            let value = Answer::Known(if is_defined { i64::from(arch.number) * 10 } else { 0 });
            Macro { is_defined: is_defined.into(), value }
        };
        let between = |start, end| name.strip_prefix(start)?.strip_suffix(end);
        Some(match name {
            "__CUDACC__" | "__cplusplus" | "true" => Macro::flag(true),
            "false" => Macro::UNDEFINED,
            "__CUDA_ARCH__" => number(true),
            "__CUDA_ARCH_SPECIFIC__" => number(arch.suffix == Suffix::Specific),
            "__CUDA_ARCH_FAMILY_SPECIFIC__" => number(arch.suffix != Suffix::None),
            "CUTE_ARCH_MMA_SM90A_ENABLED" => Macro::flag(Instruction::Wgmma.is_on(arch)),
            _ if between("CUTE_ARCH_TCGEN05_", "_ENABLED").is_some() => {
                Macro::flag(Instruction::Tcgen05.is_on(arch))
            }
            _ if name.starts_with("__CUDA_ARCH_FEAT_") => {
                Macro::flag(self.has_feature(&name["__CUDA_ARCH_FEAT_".len()..])?)
            }
            _ => {
                let named: Arch = between("CUTLASS_ARCH_MMA_", "_ENABLED")?.parse().ok()?;
                Macro::flag(match named.suffix {
                    // Before Hopper, each stands for that architecture and all later ones.
                    Suffix::None if named.number < 90 => arch.number >= named.number,
                    Suffix::None => arch.number == named.number,
                    Suffix::Specific => arch == named,
                    Suffix::Family => arch.suffix != Suffix::None && named.runs_on(arch),
                })
            }
        })
    }

    /// Such as `SM90_ALL`.
    fn has_feature(&self, feature: &str) -> Option<bool> {
        let named: Arch = feature.strip_suffix("_ALL")?.parse().ok()?;
        Some(self.arch == Arch { suffix: Suffix::Specific, ..named })
    }

    /// What is not understood may be a gate.
    pub(super) fn evaluate(&self, words: &[&str]) -> Answer {
        let mut rest = words.iter().copied().peekable();
        self.binary(&mut rest, 0, 0).filter(|_| rest.next().is_none()).unwrap_or(Answer::Gate)
    }

    fn binary<'w>(
        &self,
        words: &mut Peekable<impl Iterator<Item = &'w str>>,
        level: usize,
        depth: usize,
    ) -> Option<Answer> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(words, depth) };
        let mut left = self.binary(words, level + 1, depth)?;
        while let Some(operator) = words.next_if(|word| operators.contains(word)) {
            left = left.apply(operator, self.binary(words, level + 1, depth)?);
        }
        Some(left)
    }

    fn operand<'w>(
        &self,
        words: &mut Peekable<impl Iterator<Item = &'w str>>,
        depth: usize,
    ) -> Option<Answer> {
        let word = words.next().filter(|_| depth < DEPTH_LIMIT)?;
        match word {
            "!" => Some(self.operand(words, depth + 1)?.not()),
            "(" => self.binary(words, 0, depth + 1).filter(|_| words.next() == Some(")")),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let digits = word.trim_end_matches(['u', 'U', 'l', 'L']).replace('\'', "");
                let hexadecimal =
                    digits.strip_prefix("0x").map(|rest| i64::from_str_radix(rest, 16));
                hexadecimal.unwrap_or_else(|| digits.parse()).ok().map(Answer::Known)
            }
            _ if !word.starts_with(|c: char| c.is_alphabetic() || c == '_') => None,
            _ if words.next_if_eq(&"(").is_some() => {
                let mut open = 1;
                let arguments = words.take_while(|inner| {
                    open += i32::from(*inner == "(") - i32::from(*inner == ")");
                    open > 0
                });
                Some(self.invoke(word, &arguments.collect::<Vec<_>>()))
            }
            "defined" => Some(self.get(words.next()?).is_defined),
            _ => Some(self.get(word).value),
        }
    }

    fn invoke(&self, name: &str, arguments: &[&str]) -> Answer {
        match (name, arguments) {
            ("defined", [name]) => self.get(name).is_defined,
            ("__CUDA_ARCH_HAS_FEATURE__", [feature]) => {
                self.has_feature(feature).map_or(Answer::Gate, Answer::from)
            }
            _ if arguments.iter().chain([&name]).any(|word| is_gate(word)) => Answer::Gate,
            _ => self.get(name).value.max(Answer::Either),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_known_open_or_gates() {
        let macros = Macros::new("sm_120a".parse().unwrap());
        let evaluate = |text: &str| macros.evaluate(&text.split(' ').collect::<Vec<_>>());
        assert_eq!(evaluate("defined ( __CUDA_ARCH__ ) && __CUDA_ARCH__ >= 1000"), true.into());
        assert_eq!(evaluate("__CUDA_ARCH__ / 100 == 10 && FAST"), Answer::NO);
        assert_eq!(evaluate("! defined __CUDA_ARCH_FEAT_SM100_ALL || HAS_SM100"), true.into());
        assert_eq!(evaluate("CUDA_VERSION >= 12080"), Answer::Either);
        assert_eq!(evaluate("FAST && ENABLE_SM100"), Answer::Gate);
        assert_eq!(evaluate("1 / 0"), Answer::Gate);
    }
}
