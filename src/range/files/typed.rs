//! Reads TOML and YAML into serde types, and finds the places of their values.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::DuplicateKeyPolicy;

use crate::source::{Location, Source};

pub(in crate::range) fn toml<T: DeserializeOwned>(source: &Source) -> Result<T> {
    toml_within(source, &source.text)
}

/// `text` is the TOML of a source that also holds other things, at the same offsets.
pub(in crate::range) fn toml_within<T: DeserializeOwned>(source: &Source, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let line = source.line_of(error.span().map_or(0, |span| span.start));
        anyhow!("{}:{line}: {}", source.path, error.message().trim_end())
    })
}

/// This reads JSON too, and unlike a JSON parser it gives the places.
pub(in crate::range) fn yaml<T: DeserializeOwned>(source: &Source) -> Result<T> {
    let options = serde_saphyr::options! {
        // As conda has it.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&source.text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line().max(1));
        anyhow!("{}:{line}: {error}", source.path)
    })
}

/// The place of a string, without its quotes.
pub(in crate::range) fn place(source: &Arc<Source>, span: Range<usize>, text: &str) -> Location {
    let Some(written) = source.text.get(span.clone()) else { return Location::at(source, 0..0) };
    let start = written.find(text).map(|at| span.start + at);
    Location::at(source, start.map_or(span, |start| start..start + text.len()))
}

pub(in crate::range) fn yaml_span<T>(value: &serde_saphyr::Spanned<T>) -> Range<usize> {
    let span = value.defined.span();
    let [start, length] = [span.byte_offset(), span.byte_len()]
        .map(|number| number.and_then(|number| usize::try_from(number).ok()).unwrap_or(0));
    start..start + length
}

/// A value that is either a string or a table. Inside serde's own untagged enums, places are lost.
pub(in crate::range) enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrVisitor(PhantomData))
    }
}

struct TextOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrVisitor<T> {
    type Value = TextOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a table")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOr::Text(text.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Table)
    }
}
