//! The arguments of a call, and those that a partial holds.

use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;

use super::{LENGTH_LIMIT, Value};
use crate::api::SymbolId;
use crate::project::ModuleId;

#[derive(Debug, PartialEq)]
pub(in crate::analysis) struct Partial {
    pub(in crate::analysis) target: SymbolId,
    pub(in crate::analysis) arguments: Arguments,
    pub(in crate::analysis) origin: (ModuleId, TextRange),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::analysis) struct Arguments {
    pub(in crate::analysis) positional: Vec<Value>,
    pub(in crate::analysis) keywords: Vec<(Name, Value)>,
    /// A `*args` of unknown length comes before this positional argument.
    pub(in crate::analysis) star: Option<usize>,
    pub(in crate::analysis) double_star: bool,
}

impl Arguments {
    /// Those of a call that is not seen.
    pub(in crate::analysis) const ANY: Self =
        Self { positional: Vec::new(), keywords: Vec::new(), star: Some(0), double_star: true };

    /// The argument for a parameter that has this position and name.
    pub(in crate::analysis) fn get(&self, position: usize, name: &str) -> Option<&Value> {
        let is_placed = self.star.is_none_or(|star| position < star);
        self.positional.get(position).filter(|_| is_placed).or_else(|| self.keyword(name))
    }

    pub(in crate::analysis) fn keyword(&self, name: &str) -> Option<&Value> {
        self.keywords.iter().find(|(keyword, _)| keyword == name).map(|(_, value)| value)
    }

    pub(in crate::analysis) fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    /// These arguments followed by others, whose keywords win.
    pub(in crate::analysis) fn then(&self, later: &Self) -> Self {
        let kept = self.keywords.iter().filter(|(name, _)| later.keyword(name).is_none());
        Self {
            positional: self
                .positional
                .iter()
                .chain(&later.positional)
                .take(4 * LENGTH_LIMIT)
                .cloned()
                .collect(),
            keywords: kept.chain(&later.keywords).cloned().collect(),
            star: self.star.or(later.star.map(|at| at + self.positional.len())),
            double_star: self.double_star || later.double_star,
        }
    }

    pub(in crate::analysis) fn is_complete(&self) -> bool {
        self.star.is_none() && !self.double_star
    }
}
