//! Parameters, and the binding of a call to them by Python's rules.

use std::fmt;

use itertools::Itertools;

use super::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    PositionalOnly,
    PositionalOrKeyword,
    VarPositional,
    KeywordOnly,
    VarKeyword,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Parameter {
    pub(crate) name: Box<str>,
    pub(crate) kind: Kind,
    /// As the snapshot spells it.
    pub(crate) default: Option<Box<str>>,
    pub(crate) annotation: Option<Box<str>>,
}

impl Parameter {
    pub(crate) fn is_positional(&self) -> bool {
        matches!(self.kind, Kind::PositionalOnly | Kind::PositionalOrKeyword)
    }

    pub(crate) fn is_variadic(&self) -> bool {
        matches!(self.kind, Kind::VarPositional | Kind::VarKeyword)
    }

    fn takes_keyword(&self) -> bool {
        matches!(self.kind, Kind::PositionalOrKeyword | Kind::KeywordOnly)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(crate) parameters: Vec<Parameter>,
    /// The class that the return annotation names.
    pub(crate) returns: Option<Key>,
    /// An overload that warns.
    pub(crate) deprecated: bool,
}

/// The form of a call, without its values.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CallShape {
    pub(crate) positional: usize,
    pub(crate) keywords: Vec<Box<str>>,
    /// A `*args` of unknown length.
    pub(crate) star: bool,
    /// A `**kwargs` with unknown keys.
    pub(crate) double_star: bool,
}

/// Why a call does not bind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mismatch {
    TooMany { takes: usize, given: usize },
    UnknownKeyword(Box<str>),
    PositionalOnly(Box<str>),
    GivenTwice(Box<str>),
    Missing(Vec<Box<str>>),
}

impl Signature {
    /// Reads the fields of a `function` or `overload` fact.
    pub(crate) fn parse<'a>(
        fields: impl Iterator<Item = &'a str>,
        key: impl Fn(&str) -> Option<Key>,
    ) -> Self {
        let mut signature = Self::default();
        let mut kind = Kind::PositionalOrKeyword;
        for field in fields {
            if let Some(returns) = field.strip_prefix("-> ") {
                signature.returns = key(returns);
                continue;
            }
            match field {
                "@deprecated" => signature.deprecated = true,
                "@traced" => {}
                "*" => kind = Kind::KeywordOnly,
                "/" => {
                    for parameter in &mut signature.parameters {
                        parameter.kind = Kind::PositionalOnly;
                    }
                }
                _ => {
                    let (head, default) = match field.rsplit_once(" = ") {
                        Some((head, default)) => (head, Some(default.into())),
                        None => (field, None),
                    };
                    let starred = head.split(':').next().unwrap_or(head);
                    let name = starred.trim_start_matches('*');
                    let own_kind = match starred.len() - name.len() {
                        0 => kind,
                        1 => Kind::VarPositional,
                        _ => Kind::VarKeyword,
                    };
                    if own_kind == Kind::VarPositional {
                        kind = Kind::KeywordOnly;
                    }
                    signature.parameters.push(Parameter {
                        name: name.into(),
                        kind: own_kind,
                        default,
                        annotation: head.split_once(": ").map(|(_, text)| text.into()),
                    });
                }
            }
        }
        signature
    }

    pub(crate) fn positional(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().take_while(|parameter| parameter.is_positional())
    }

    fn has(&self, kind: Kind) -> bool {
        self.parameters.iter().any(|parameter| parameter.kind == kind)
    }

    pub(crate) fn takes_anything(&self) -> bool {
        self.has(Kind::VarPositional) && self.has(Kind::VarKeyword)
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| &*parameter.name == name)
    }

    /// The signature once `count` leading arguments are bound, such as `self`.
    pub(crate) fn after(&self, count: usize) -> Self {
        let mut rest = self.clone();
        rest.parameters.drain(..count.min(self.positional().count()));
        rest
    }

    /// The names of those arguments, which `**kwargs` would seem to accept once they are gone.
    pub(crate) fn taken_by(&self, count: usize) -> impl Iterator<Item = Box<str>> {
        let bound = self.positional().take(if self.has(Kind::VarKeyword) { count } else { 0 });
        bound.filter(|one| one.takes_keyword()).map(|one| one.name.clone())
    }

    /// The signature once `functools.partial` has fixed some keywords.
    pub(crate) fn with_defaults(mut self, keywords: &[(Box<str>, Box<str>)]) -> Self {
        let mut keywords_only = false;
        self.parameters.retain_mut(|parameter| {
            let fixed = keywords.iter().find(|(name, _)| *name == parameter.name);
            if let Some((_, value)) = fixed.filter(|_| parameter.takes_keyword()) {
                parameter.default = Some(value.clone());
                keywords_only = true;
            }
            if keywords_only && parameter.kind == Kind::PositionalOrKeyword {
                parameter.kind = Kind::KeywordOnly;
            }
            // No argument can reach a `*args` without passing the fixed parameter.
            !keywords_only || parameter.kind != Kind::VarPositional
        });
        self
    }

    /// Fails only if no content of the call's `*args` and `**kwargs` would make it bind.
    pub(crate) fn bind(&self, call: &CallShape) -> Result<(), Mismatch> {
        for keyword in &call.keywords {
            let named = self.parameters.iter().find_position(|known| known.name == *keyword);
            match named {
                Some((at, known)) if known.takes_keyword() => {
                    if known.is_positional() && at < call.positional {
                        return Err(Mismatch::GivenTwice(keyword.clone()));
                    }
                }
                _ if self.has(Kind::VarKeyword) => {}
                Some((_, known)) if known.kind == Kind::PositionalOnly => {
                    return Err(Mismatch::PositionalOnly(keyword.clone()));
                }
                _ => return Err(Mismatch::UnknownKeyword(keyword.clone())),
            }
        }
        let takes = self.positional().count();
        if call.positional > takes && !self.has(Kind::VarPositional) {
            return Err(Mismatch::TooMany { takes, given: call.positional });
        }
        let missing = self
            .parameters
            .iter()
            .filter(|parameter| parameter.default.is_none() && self.omits(call, parameter));
        match missing.map(|parameter| parameter.name.clone()).collect_vec() {
            missing if missing.is_empty() => Ok(()),
            missing => Err(Mismatch::Missing(missing)),
        }
    }

    /// Whether the call certainly gives a named parameter no argument.
    pub(crate) fn omits(&self, call: &CallShape, parameter: &Parameter) -> bool {
        (parameter.is_positional() || parameter.takes_keyword())
            && !(call.star && self.open_to_star(call).any(|open| open.name == parameter.name))
            && !(parameter.takes_keyword() && call.double_star)
            && self.argument(call, &parameter.name).is_none()
    }

    /// A `*args` must end before the first parameter that the call gives by keyword.
    fn open_to_star(&self, call: &CallShape) -> impl Iterator<Item = &Parameter> {
        self.positional()
            .take_while(|one| !one.takes_keyword() || !call.keywords.contains(&one.name))
    }

    /// Which argument a parameter gets, counting the positional ones and then the keywords.
    pub(crate) fn argument(&self, call: &CallShape, name: &str) -> Option<usize> {
        let position = self.positional().position(|parameter| &*parameter.name == name);
        position.filter(|at| *at < call.positional).or_else(|| {
            self.parameter(name).filter(|parameter| parameter.takes_keyword())?;
            Some(call.positional + call.keywords.iter().position(|given| &**given == name)?)
        })
    }

    /// The parameter list, with optional keywords left out once it passes `width`, unless `kept`.
    pub(crate) fn abridged(&self, width: usize, kept: &[Box<str>]) -> String {
        let mut words: Vec<String> = Vec::new();
        let mut previous = Kind::PositionalOrKeyword;
        for parameter in &self.parameters {
            let Parameter { name, kind, default, .. } = parameter;
            if previous == Kind::PositionalOnly && *kind != previous {
                words.push("/".into());
            }
            if *kind == Kind::KeywordOnly && ![*kind, Kind::VarPositional].contains(&previous) {
                words.push("*".into());
            }
            let word = match (kind, default) {
                (Kind::VarPositional, _) => format!("*{name}"),
                (Kind::VarKeyword, _) => format!("**{name}"),
                (_, Some(value)) => format!("{name}={}", super::defaults::shown(value)),
                (_, None) => name.to_string(),
            };
            let length: usize = words.iter().map(|word| word.len() + 2).sum();
            if *kind == Kind::KeywordOnly
                && default.is_some()
                && length + word.len() > width
                && !kept.contains(name)
            {
                if words.last().is_none_or(|last| last != "...") {
                    words.push("...".into());
                }
            } else {
                words.push(word);
            }
            previous = *kind;
        }
        format!("({})", words.join(", "))
    }
}

impl CallShape {
    pub(crate) fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut shape = Self { positional: words.next()?.parse().ok()?, ..Self::default() };
        for word in words {
            match word {
                "*" => shape.star = true,
                "**" => shape.double_star = true,
                keyword => shape.keywords.push(keyword.into()),
            }
        }
        Some(shape)
    }
}

impl fmt::Display for CallShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.positional, if self.star { " *" } else { "" })?;
        for keyword in self.keywords.iter().sorted() {
            write!(f, " {keyword}")?;
        }
        f.write_str(if self.double_star { " **" } else { "" })
    }
}

impl Mismatch {
    /// The parameters that it is about.
    pub(crate) fn names(&self) -> &[Box<str>] {
        match self {
            Self::TooMany { .. } => &[],
            Self::UnknownKeyword(name) | Self::PositionalOnly(name) | Self::GivenTwice(name) => {
                std::slice::from_ref(name)
            }
            Self::Missing(names) => names,
        }
    }
}

impl fmt::Display for Mismatch {
    /// Continues a sentence that starts with the function's name.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooMany { takes, given } => {
                let plural = if *takes == 1 { "" } else { "s" };
                write!(f, "takes {takes} positional argument{plural}, but this call gives {given}")
            }
            Self::UnknownKeyword(name) => write!(f, "has no parameter `{name}`"),
            Self::PositionalOnly(name) => write!(f, "takes `{name}` only by position"),
            Self::GivenTwice(name) => write!(f, "gets `{name}` both by position and by keyword"),
            Self::Missing(names) => {
                write!(f, "needs `{}`, which this call omits", names.join("`, `"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind(signature: &str, call: &str) -> Result<(), String> {
        let signature = Signature::parse(signature.split(", "), |_| None);
        let call = CallShape::parse(call.split(' ')).unwrap();
        signature.bind(&call).map_err(|mismatch| format!("{mismatch:?}"))
    }

    #[test]
    fn calls_bind_as_in_python() {
        for (signature, call, expected) in [
            ("a, b, *, c = None", "2 c", Ok(())),
            ("a, b, *, c = None", "3", Err("TooMany { takes: 2, given: 3 }")),
            ("a, b, *, c = None", "3 *", Err("TooMany { takes: 2, given: 3 }")),
            ("a, b", "1", Err("Missing([\"b\"])")),
            ("a, b", "1 *", Ok(())),
            ("a, b", "0 * a", Err("Missing([\"b\"])")),
            ("a, b", "0 * b", Ok(())),
            ("a, b", "0 **", Ok(())),
            ("a, /, b", "0 **", Err("Missing([\"a\"])")),
            ("a, *, b", "0 *", Err("Missing([\"b\"])")),
            ("a, b", "1 a", Err("GivenTwice(\"a\")")),
            ("a, b", "2 c **", Err("UnknownKeyword(\"c\")")),
            ("a, /", "0 a", Err("PositionalOnly(\"a\")")),
            ("a, /, **rest", "1 a", Ok(())),
            ("a, /, **rest", "0 a", Err("Missing([\"a\"])")),
            ("*rest, b: int = 1", "5 b", Ok(())),
            ("*rest", "0 rest", Err("UnknownKeyword(\"rest\")")),
        ] {
            assert_eq!(bind(signature, call), expected.map_err(String::from), "{signature} {call}");
        }
    }
}
