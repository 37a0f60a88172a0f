//! `[tool.dslcheck]` in `pyproject.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use toml::Spanned;

use super::cache_folder;
use crate::source::{Location, Source};

/// Paths are absolute. A text comes with its place in the file, for errors to point at.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) range: Vec<(String, Location)>,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) flavors: Vec<(String, Location)>,
    pub(crate) signatures: Option<PathBuf>,
}

#[derive(Deserialize)]
struct File {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    dslcheck: Option<Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    range: Option<Spanned<Texts>>,
    paths: Option<Spanned<Texts>>,
    flavors: Option<Spanned<Texts>>,
    signatures: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Settings {
    pub(crate) fn read(root: Option<&Path>) -> Result<Self> {
        let Some(root) = root.filter(|root| root.join("pyproject.toml").exists()) else {
            return Ok(Self::default());
        };
        let source = Source::read(&root.join("pyproject.toml"))?;
        let file: File =
            toml::from_str(&source.text).map_err(|error| toml_error(&source, &error))?;
        let Some(table) = file.tool.and_then(|tools| tools.dslcheck) else {
            return Ok(Self::default());
        };
        let lists = [&table.range, &table.paths, &table.flavors].into_iter().flatten();
        if let Some(empty) = lists
            .into_iter()
            .find(|list| matches!(list.get_ref(), Texts::Many(texts) if texts.is_empty()))
        {
            bail!(
                "{}: an empty list would leave nothing to check",
                Location::at(&source, empty.span())
            );
        }
        let located = |value: Option<Spanned<Texts>>| {
            let Some(value) = value else { return Vec::new() };
            let span = value.span();
            let texts = match value.into_inner() {
                Texts::One(text) => vec![text],
                Texts::Many(texts) => texts,
            };
            let locate = |text: String| {
                let found = source.text[span.clone()].find(&text).map(|at| span.start + at);
                let place = found.map_or(span.clone(), |start| start..start + text.len());
                (text, Location::at(&source, place))
            };
            texts.into_iter().map(locate).collect()
        };
        Ok(Self {
            range: located(table.range),
            paths: located(table.paths).into_iter().map(|(path, _)| root.join(path)).collect(),
            flavors: located(table.flavors),
            signatures: table.signatures.map(|path| root.join(path)),
        })
    }

    /// The folders with recorded releases, the one that wins first.
    pub(crate) fn signature_folders(&self) -> Vec<PathBuf> {
        let cached = cache_folder().map(|cache| cache.join("signatures"));
        self.signatures.iter().cloned().chain(cached).collect()
    }
}

pub(crate) fn toml_error(source: &Source, error: &toml::de::Error) -> anyhow::Error {
    let line = source.line_of(error.span().map_or(0, |span| span.start));
    anyhow!("{}:{line}: {}", source.path, error.message().trim_end())
}
