//! Tables with a key for each package, as in `pixi.toml` and a `Pipfile`.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::typed::{self, TextOr};
use crate::range::declared::Line;
use crate::range::{Notation, Requirement};
use crate::source::{Location, Source};

#[derive(Default, Deserialize)]
pub(super) struct Dependencies(BTreeMap<Spanned<String>, Spanned<TextOr<Details>>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    version: Option<Spanned<String>>,
    extras: Vec<String>,
    markers: Option<String>,
    git: Option<String>,
    path: Option<String>,
    #[serde(alias = "file")]
    url: Option<String>,
}

impl Dependencies {
    /// In the order of the file. `alternatives` gives the standard specifiers for a value.
    pub(super) fn lines(
        &self,
        source: &Arc<Source>,
        alternatives: fn(&str) -> Vec<String>,
    ) -> Vec<Line> {
        let plain = Details::default();
        let entries = self.0.iter().sorted_by_key(|(name, _)| name.span().start);
        let lines = entries.map(|(name, value)| {
            let (versions, details) = match value.get_ref() {
                TextOr::Text(text) => (Some((text, value.span())), &plain),
                TextOr::Table(table) => {
                    (table.version.as_ref().map(|text| (text.get_ref(), text.span())), table)
                }
            };
            let end = value.span().end.max(name.span().end);
            let location = Location::at(source, name.span().start..end);
            let ways = alternatives(versions.as_ref().map_or("", |(text, _)| text));
            let notation =
                Notation::Poetry(versions.map(|(text, span)| typed::place(source, span, text)));
            Line::either(ways.iter().map(|way| {
                match Line::parse(&details.standard_form(name.get_ref(), way), &location) {
                    Line::Ours(line) => {
                        Line::Ours(Requirement { notation: notation.clone(), ..line })
                    }
                    other => other,
                }
            }))
        });
        lines.collect()
    }
}

impl Details {
    fn standard_form(&self, name: &str, specifiers: &str) -> String {
        let extras = Some(self.extras.join(",")).filter(|extras| !extras.is_empty());
        let extras = extras.map(|extras| format!("[{extras}]")).unwrap_or_default();
        let marker = self.markers.as_ref().map(|it| format!(" ; {it}")).unwrap_or_default();
        match [&self.git, &self.url, &self.path].into_iter().flatten().next() {
            Some(address) => format!("{name}{extras} @ {address}{marker}"),
            None => format!("{name}{extras}{specifiers}{marker}"),
        }
    }
}
