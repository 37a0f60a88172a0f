//! One line of a snapshot, decoded.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::layer::Line;
use super::{CallShape, Exception, Signature, Step};
use crate::gpu::Arch;

/// `module`, or `module:qualified.name`.
pub(crate) type Key = Arc<str>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Module {
        /// `import cutlass` alone does not load it.
        lazy: bool,
        /// It may have names that are not listed.
        open: bool,
    },
    Raises(Exception),
    /// The name may or may not exist.
    Unknown,
    Alias(Key),
    /// Anything else, with its Python literal if it has a short one.
    Value(Option<Arc<str>>),
    Instance(Key),
    EnumMember {
        class: Key,
        string: Option<Arc<str>>,
    },
    Version(Arc<str>),
    Class(Class),
    Function {
        receiver: Receiver,
        traced: bool,
        signature: Option<Signature>,
    },
    Partial {
        target: Key,
        positional: usize,
        keywords: Vec<(Box<str>, Box<str>)>,
    },
    Property(Option<Key>),
    /// An attribute of instances only.
    Field(Option<Key>),

    // The rest add to one of the above.
    Overload(Signature),
    Deprecated(Deprecation),
    DeprecatedParameter(Box<str>),
    Choices(Choices),
    Refuses(Refusal),
    /// The parameters of a generated binding that it iterates over.
    Sequences(Vec<Box<str>>),
    Forwards(Arc<str>),
    Subclass(Key),
    /// The class calls this method on `self`, in the method `by`.
    Called {
        by: Box<str>,
        shape: CallShape,
    },
    Admits(Admission),
    Requires(Box<str>),
    Step(Step),
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent marks")]
pub(crate) struct Class {
    pub(crate) bases: Vec<Key>,
    pub(crate) metaclass: Option<Key>,
    /// It has a `__getattr__`.
    pub(crate) dynamic: bool,
    /// Its instances may have fields that are not listed.
    pub(crate) open: bool,
    /// Its subclasses are not listed.
    pub(crate) wide: bool,
    /// From another library; only its public names are listed.
    pub(crate) foreign: bool,
}

/// What a function in a class takes as its first argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Receiver {
    Instance,
    Class,
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deprecation {
    pub(crate) trigger: Trigger,
    pub(crate) replacement: Option<Arc<str>>,
    /// More than the name must change.
    pub(crate) partly: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trigger {
    /// Reading or importing the name warns.
    Access,
    /// Calling or subclassing it warns.
    Use,
}

/// The strings that a parameter takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choices {
    pub(crate) parameter: Box<str>,
    /// The function rejects other strings; otherwise only its annotation does.
    pub(crate) checked: bool,
    pub(crate) enum_members: EnumMembers,
    pub(crate) strings: Vec<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EnumMembers {
    Accepted,
    Deprecated,
    Rejected,
    Unknown,
}

/// The members of an enum for which a function raises, whatever its other arguments are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub(crate) parameter: Box<str>,
    /// The member's position, if the parameter is a tuple.
    pub(crate) item: Option<usize>,
    pub(crate) exception: Exception,
    pub(crate) class: Key,
    pub(crate) members: Vec<Box<str>>,
}

/// The architectures for which a call compiles, of those that the release can target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Admission {
    pub(crate) targets: Vec<Arch>,
    /// It holds only where this parameter has this value.
    pub(crate) when: Option<(Box<str>, Box<str>)>,
    /// The call only makes an atom. A function of this name emits its instruction.
    pub(crate) issued_by: Option<Box<str>>,
    /// It only computes a value, and the compiler drops it if that goes unused.
    pub(crate) is_pure: bool,
    /// Tracing succeeds, and the backend refuses the instruction.
    pub(crate) is_backend: bool,
}

/// Shortens the keys in a fact: `:name` is in this section, and `module:` has this name.
pub(super) fn abbreviate(section: &str, name: &str, fact: &str) -> String {
    let alias = fact.starts_with("alias\t");
    let shorten = |field| -> Cow<str> {
        let (mark, key) = match str::strip_prefix(field, "-> ") {
            Some(key) => ("-> ", key),
            None => ("", field),
        };
        match key.split_once(':') {
            Some((module, rest)) if module == section => format!("{mark}:{rest}").into(),
            Some((module, rest)) if alias && rest == name => format!("{module}:").into(),
            _ => field.into(),
        }
    };
    fact.split('\t').map(shorten).join("\t")
}

impl Fact {
    /// Whether this says what the name is, rather than adding to that.
    pub(crate) fn is_definition(&self) -> bool {
        !matches!(
            self,
            Self::Overload(_)
                | Self::Deprecated(_)
                | Self::DeprecatedParameter(_)
                | Self::Choices(_)
                | Self::Refuses(_)
                | Self::Sequences(_)
                | Self::Forwards(_)
                | Self::Subclass(_)
                | Self::Called { .. }
                | Self::Admits(_)
                | Self::Requires(_)
                | Self::Step(_)
        )
    }

    pub(crate) fn parse(line: &Line) -> Result<Self, String> {
        let fields: Vec<&str> = line.fact.split('\t').collect();
        Self::from_fields(line, fields[0], &fields[1..])
            .ok_or_else(|| format!("`{}` is not a fact that dslcheck knows", fields.join(" ")))
    }

    fn from_fields(line: &Line, kind: &str, fields: &[&str]) -> Option<Self> {
        let key = |text: &str| -> Key {
            match text.split_once(':') {
                Some(("", name)) => format!("{}:{name}", line.section).into(),
                Some((module, "")) => format!("{module}:{}", line.name).into(),
                _ => text.into(),
            }
        };
        // An annotation that is not one recorded class is kept as text, for people to read.
        let class = |text: &str| (text.contains(':') && !text.contains('[')).then(|| key(text));
        let signature = || Signature::parse(fields.iter().copied(), class);
        let function = |receiver| Self::Function {
            receiver,
            traced: fields.first() == Some(&"@traced"),
            signature: (fields != ["?"]).then(signature),
        };
        let boxed = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
        Some(match (kind, fields) {
            ("module", marks) => {
                Self::Module { lazy: marks.contains(&"lazy"), open: marks.contains(&"open") }
            }
            ("raises", [name]) => Self::Raises(Exception::from_name(name)),
            ("unknown", []) => Self::Unknown,
            ("alias", [target]) => Self::Alias(key(target)),
            ("value", [] | [_]) => Self::Value(fields.first().map(|&text| text.into())),
            ("instance", [of]) => Self::Instance(key(of)),
            ("member", [of, _, string @ ..]) => Self::EnumMember {
                class: key(of),
                string: string.first().map(|text| text.trim_matches('\'').into()),
            },
            ("version", [_, text]) => Self::Version((*text).into()),
            ("class", _) => Self::Class(parse_class(fields, key)),
            ("function", _) => function(Receiver::Instance),
            ("classmethod", _) => function(Receiver::Class),
            ("staticmethod", _) => function(Receiver::Nothing),
            ("partial", [target, positional, keywords @ ..]) => Self::Partial {
                target: key(target),
                positional: positional.parse().ok()?,
                keywords: keywords
                    .iter()
                    .map(|field| field.split_once(" = ").map(|(k, v)| (k.into(), v.into())))
                    .collect::<Option<_>>()?,
            },
            ("property", [] | [_]) => Self::Property(fields.first().and_then(|text| class(text))),
            ("field", [] | [_]) => Self::Field(fields.first().and_then(|text| class(text))),
            ("overload", _) => Self::Overload(signature()),
            ("deprecated", [trigger @ ("access" | "use"), rest @ ..]) => {
                Self::Deprecated(Deprecation {
                    trigger: if *trigger == "use" { Trigger::Use } else { Trigger::Access },
                    replacement: rest.first().map(|&path| path.into()),
                    partly: rest.get(1) == Some(&"partly"),
                })
            }
            ("deprecated-parameter", [name]) => Self::DeprecatedParameter((*name).into()),
            ("choices", [parameter, strictness, members, strings @ ..]) => Self::Choices(Choices {
                parameter: (*parameter).into(),
                checked: *strictness == "checked",
                enum_members: match *members {
                    "accepted" => EnumMembers::Accepted,
                    "deprecated" => EnumMembers::Deprecated,
                    "rejected" => EnumMembers::Rejected,
                    _ => EnumMembers::Unknown,
                },
                strings: boxed(strings),
            }),
            ("refuses", [place, exception, of, members @ ..]) => {
                let (parameter, item) = parse_place(place)?;
                let (exception, members) = (Exception::from_name(exception), boxed(members));
                Self::Refuses(Refusal { parameter, item, exception, class: key(of), members })
            }
            ("sequences", parameters) => Self::Sequences(boxed(parameters)),
            ("forwards", [path]) => Self::Forwards((*path).into()),
            ("subclass", [child]) => Self::Subclass(key(child)),
            ("called", [by, shape @ ..]) => {
                Self::Called { by: (*by).into(), shape: CallShape::parse(shape.iter().copied())? }
            }
            ("admits", [targets, marks @ ..]) => Self::Admits(parse_admission(targets, marks)?),
            ("requires", [text]) => Self::Requires((*text).into()),
            _ => Self::Step(Step::parse(kind, fields, key)?),
        })
    }
}

/// `agent`, or `agent[0]`.
fn parse_place(text: &str) -> Option<(Box<str>, Option<usize>)> {
    let Some((parameter, item)) = text.split_once('[') else { return Some((text.into(), None)) };
    Some((parameter.into(), Some(item.strip_suffix(']')?.parse().ok()?)))
}

fn parse_admission(targets: &str, marks: &[&str]) -> Option<Admission> {
    let names = targets.split(' ').filter(|name| *name != "none");
    let when = marks.iter().find_map(|mark| mark.split_once('='));
    Some(Admission {
        targets: names.map(|name| name.parse().ok()).collect::<Option<_>>()?,
        when: when.map(|(parameter, value)| (parameter.into(), value.into())),
        issued_by: marks.iter().find_map(|mark| Some(mark.strip_prefix("@issued-by ")?.into())),
        is_pure: marks.contains(&"@pure"),
        is_backend: marks.contains(&"@backend"),
    })
}

fn parse_class(fields: &[&str], key: impl Fn(&str) -> Key) -> Class {
    let mut class = Class::default();
    for &field in fields {
        match field {
            "@dynamic" => class.dynamic = true,
            "@open" => class.open = true,
            "@wide" => class.wide = true,
            "@foreign" => class.foreign = true,
            _ => match field.strip_prefix("@metaclass ") {
                Some(metaclass) => class.metaclass = Some(key(metaclass)),
                None if field.starts_with('@') => {}
                None => class.bases.push(key(field)),
            },
        }
    }
    class
}
