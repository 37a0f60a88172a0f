//! The texts that the editor has open, and how it names files and places in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use lsp_types::{Position, Range, Uri};
use ruff_source_file::{OneIndexed, PositionEncoding, SourceLocation};
use ruff_text_size::{TextRange, TextSize};
use url::Url;

use crate::check::{Request, baseline};
use crate::config::is_declaration;
use crate::source::{Source, shown};
use crate::syntax;

#[derive(Clone)]
pub(super) struct Document {
    /// As the editor spells it.
    pub(super) uri: Uri,
    pub(super) version: i32,
    pub(super) source: Arc<Source>,
}

/// By their absolute paths.
#[derive(Clone, Default)]
pub(super) struct Documents(pub(super) BTreeMap<PathBuf, Document>);

impl Documents {
    pub(super) fn set(&mut self, path: &Path, uri: Uri, version: i32, text: String) {
        let source = Source::new(shown(path), text);
        self.0.insert(path.into(), Document { uri, version, source });
    }

    /// The Python files. One that was never saved has no project around it.
    pub(super) fn python(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys().filter(|path| is_python(path) && path.is_file())
    }

    /// Whether the editor has other text for a file than the disk has.
    pub(super) fn is_unsaved(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|document| *document.source.text != syntax::read(path).0)
    }

    /// A check of some files, which sees their text and the requirements as the editor has them.
    pub(super) fn request(&self, paths: &[PathBuf]) -> Request {
        let text = |path: &PathBuf| self.0[path].source.text.clone();
        let unsaved = paths.iter().filter(|path| self.is_unsaved(path));
        let declarations = self.0.keys().filter(|path| is_declaration(path));
        let overlay = declarations
            .filter_map(|path| Some((path.canonicalize().ok()?, text(path).into_bytes())));
        Request {
            paths: paths.into(),
            edited: unsaved.map(|path| (path.clone(), text(path))).collect(),
            overlay: overlay.collect(),
            ..Request::default()
        }
    }

    /// The same, for findings to show. As on the command line, the baseline hides some.
    pub(super) fn request_to_show(&self, paths: &[PathBuf]) -> Request {
        Request { baseline: baseline::Choice::Apply(None), ..self.request(paths) }
    }

    pub(super) fn uri_of(&self, path: &Path) -> Result<Uri> {
        if let Some(document) = self.0.get(path) {
            return Ok(document.uri.clone());
        }
        let url = Url::from_file_path(path).map_err(|()| anyhow!("{} has no URI", shown(path)))?;
        // `Url` leaves these in a path as they are, which a URI must not.
        let escape = |letter: char| match letter {
            '[' | ']' | '|' | '^' => format!("%{:02X}", u32::from(letter)),
            other => other.into(),
        };
        Ok(url.as_str().chars().map(escape).collect::<String>().parse()?)
    }
}

pub(super) fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

/// `None` for a text that is not a file's.
pub(super) fn path_of(uri: &Uri) -> Option<PathBuf> {
    Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub(super) fn range_of(source: &Source, range: TextRange) -> Range {
    let position = |offset| {
        let place =
            source.line_index().source_location(offset, &source.text, PositionEncoding::Utf16);
        let [line, character] = [place.line, place.character_offset]
            .map(|number| number.to_zero_indexed().try_into().unwrap_or(u32::MAX));
        Position { line, character }
    };
    Range { start: position(range.start()), end: position(range.end()) }
}

pub(super) fn offset_of(source: &Source, position: Position) -> TextSize {
    let [line, character_offset] =
        [position.line, position.character].map(|it| OneIndexed::from_zero_indexed(it as usize));
    let place = SourceLocation { line, character_offset };
    source.line_index().offset(place, &source.text, PositionEncoding::Utf16)
}
