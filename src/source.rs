//! A text that findings point into, and places in it.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail};
use ruff_source_file::{LineIndex, OneIndexed};
use ruff_text_size::{TextRange, TextSize};

/// In bytes, for any one file.
pub(crate) const SIZE_LIMIT: u64 = 32 << 20;

#[derive(Debug)]
pub(crate) struct Source {
    /// Relative to the working directory, with `/`.
    pub(crate) path: String,
    pub(crate) text: LazyLock<String, Box<dyn FnOnce() -> String + Send>>,
    line_index: OnceLock<LineIndex>,
}

impl Source {
    pub(crate) fn new(path: impl Into<String>, text: String) -> Arc<Self> {
        Self::lazy(path.into(), || text)
    }

    /// Most files of a large project are never looked at closely, and need take no memory.
    pub(crate) fn lazy(path: String, read: impl FnOnce() -> String + Send + 'static) -> Arc<Self> {
        Arc::new(Self { path, text: LazyLock::new(Box::new(read)), line_index: OnceLock::new() })
    }

    /// Reads a requirements or settings file. PowerShell writes them as UTF-16.
    pub(crate) fn read(path: &Path) -> Result<Arc<Self>> {
        let shown = shown(path);
        let mut bytes = Vec::new();
        // A pipe has no size until it is read.
        let size = fs::metadata(path).map_or(0, |file| file.len());
        let wanted = if size > SIZE_LIMIT { 0 } else { SIZE_LIMIT + 1 };
        fs::File::open(path)
            .and_then(|file| file.take(wanted).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {shown}"))?;
        if size.max(bytes.len() as u64) > SIZE_LIMIT {
            bail!("{shown} is over the limit of {} MiB", SIZE_LIMIT >> 20);
        }
        Self::decode(shown, &bytes)
    }

    pub(crate) fn decode(shown: String, bytes: &[u8]) -> Result<Arc<Self>> {
        // Only a comment could hold a character that is not ASCII, so a wrong one does no harm.
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\0') {
            bail!("{shown}:1: not text; save it as UTF-8");
        }
        Ok(Self::new(shown, text.into_owned()))
    }

    pub(crate) fn line_index(&self) -> &LineIndex {
        self.line_index.get_or_init(|| LineIndex::from_source_text(&self.text))
    }

    /// Counted from 1.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_index().line_index(TextSize::try_from(offset).unwrap_or_default()).get()
    }

    /// The offsets of every line.
    pub(crate) fn lines(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        (1..=self.line_index().line_count()).map(|line| self.line_span(line))
    }

    /// The offsets of a line, with its line break.
    pub(crate) fn line_span(&self, line: usize) -> std::ops::Range<usize> {
        self.line_index().line_range(OneIndexed::from_zero_indexed(line - 1), &self.text).into()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) source: Arc<Source>,
    pub(crate) range: TextRange,
}

impl Location {
    pub(crate) fn new(source: &Arc<Source>, range: TextRange) -> Self {
        Self { source: source.clone(), range }
    }

    pub(crate) fn at(source: &Arc<Source>, span: std::ops::Range<usize>) -> Self {
        let offset = |at: usize| TextSize::try_from(at).unwrap_or_default();
        Self::new(source, TextRange::new(offset(span.start), offset(span.end)))
    }

    /// Sorts by file, and then by place.
    pub(crate) fn order(&self) -> (&str, TextSize) {
        (&self.source.path, self.range.start())
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text[self.range]
    }

    pub(crate) fn line(&self) -> usize {
        self.source.line_of(self.range.start().into())
    }

    /// In characters, counted from 1.
    pub(crate) fn column(&self) -> usize {
        let line_start = self.source.line_span(self.line()).start;
        self.source.text[line_start..self.range.start().into()].chars().count() + 1
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.source.path, self.line())
    }
}

/// An absolute path without `.` and `..`. Links are not followed, so it stays the user's spelling.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(part);
        }
    }
    clean
}

/// A path as reports show it.
pub(crate) fn shown(path: &Path) -> String {
    relative(path, &env::current_dir().unwrap_or_default())
}

/// The way from an absolute folder to a path, with `/`.
pub(crate) fn relative(path: &Path, here: &Path) -> String {
    let path = absolute(path);
    let shared = path.components().zip(here.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return path.to_string_lossy().replace('\\', "/");
    }
    let up = here.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    let parts: Vec<_> = up.chain(down).collect();
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}
