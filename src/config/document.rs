//! A TOML file whose values know their places, so that messages can point at them.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::unknown;
use crate::source::{Location, Source};

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub(crate) text: String,
    pub(crate) location: Location,
}

impl Text {
    pub(crate) fn parse<T: std::str::FromStr<Err = String>>(&self) -> Result<T> {
        self.text.parse().map_err(|cause| anyhow!("{}: {cause}", self.location))
    }
}

pub(crate) struct Value {
    pub(crate) location: Location,
    kind: Kind,
}

enum Kind {
    Text(String),
    Flag(bool),
    List(Vec<Value>),
    /// In the order of the file.
    Table(Vec<(Text, Value)>),
    Other,
}

impl Value {
    pub(crate) fn parse(source: &Arc<Source>) -> Result<Self> {
        let table = DeTable::parse(&source.text).map_err(|error| {
            let line = source.line_of(error.span().map_or(0, |span| span.start));
            anyhow!("{}:{line}: {}", source.path, error.message().trim_end())
        })?;
        Ok(Self::new(source, Spanned::new(table.span(), DeValue::Table(table.into_inner()))))
    }

    fn new(source: &Arc<Source>, value: Spanned<DeValue>) -> Self {
        let mut span = value.span();
        let kind = match value.into_inner() {
            DeValue::String(text) => {
                if let Some(at) = source.text[span.clone()].find(&*text) {
                    span = span.start + at..span.start + at + text.len();
                }
                Kind::Text(text.into_owned())
            }
            DeValue::Boolean(flag) => Kind::Flag(flag),
            DeValue::Array(items) => {
                Kind::List(items.into_iter().map(|item| Self::new(source, item)).collect())
            }
            DeValue::Table(table) => {
                let entries = table.into_iter().sorted_by_key(|(key, _)| key.span().start);
                let entries = entries.map(|(key, value)| {
                    let location = Location::at(source, key.span());
                    (Text { text: key.into_inner().into(), location }, Self::new(source, value))
                });
                Kind::Table(entries.collect())
            }
            _ => Kind::Other,
        };
        Self { location: Location::at(source, span), kind }
    }

    /// Follows a path such as `tool.dslcheck`.
    pub(crate) fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |value, name| {
            let Kind::Table(entries) = &value.kind else { return None };
            entries.iter().find(|(key, _)| key.text == name).map(|(_, value)| value)
        })
    }

    pub(crate) fn entries(&self) -> Result<&[(Text, Self)]> {
        let Kind::Table(entries) = &self.kind else { bail!("{}: expected a table", self.location) };
        Ok(entries)
    }

    pub(crate) fn allow_only(&self, keys: &[&str]) -> Result<()> {
        match self.entries()?.iter().find(|(key, _)| !keys.contains(&&*key.text)) {
            Some((key, _)) => bail!("{}: {}", key.location, unknown("setting", &key.text, keys)),
            None => Ok(()),
        }
    }

    /// One value stands for a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    pub(crate) fn text(&self) -> Result<Text> {
        let Kind::Text(text) = &self.kind else { bail!("{}: expected a string", self.location) };
        Ok(Text { text: text.clone(), location: self.location.clone() })
    }

    pub(crate) fn texts(&self) -> Result<Vec<Text>> {
        self.items().iter().map(Self::text).collect()
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        let Kind::Flag(flag) = self.kind else {
            bail!("{}: expected `true` or `false`", self.location)
        };
        Ok(flag)
    }
}
