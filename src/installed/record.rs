//! `RECORD`: the files that an installer wrote for a wheel.

use std::sync::Arc;

use csv::ReaderBuilder;

use crate::source::{Location, Source};

pub(super) struct Row {
    /// From the folder that the wheel was installed in, with `/`.
    pub(super) path: String,
    pub(super) sha256: Option<String>,
    pub(super) size: Option<u64>,
    /// Where the path stands.
    pub(super) location: Location,
}

impl Row {
    /// Whether it is part of the package, rather than a script, a cache or the installer's notes.
    pub(super) fn is_shipped(&self) -> bool {
        let mut parts = self.path.split('/');
        let top = parts.next().unwrap_or_default();
        !matches!(top, "" | ".." | "bin" | "Scripts")
            && !top.ends_with(".dist-info")
            && !parts.any(|part| part == "..")
            && !self.path.contains(':')
            && !self.path.as_bytes().ends_with(b".pyc")
    }
}

pub(super) fn rows(source: &Arc<Source>) -> Vec<Row> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).from_reader(source.text.as_bytes());
    let rows = reader.into_records().flatten().filter(|row| !row[0].is_empty()).map(|row| {
        // A row's position is just after the one before it, which may be within a line break.
        let after = row.position().and_then(|it| usize::try_from(it.byte()).ok()).unwrap_or(0);
        let rest = source.text[after..].trim_start_matches(['\r', '\n', '"']);
        let start = source.text.len() - rest.len();
        let length = if rest.starts_with(&row[0]) { row[0].len() } else { 0 };
        let hash = row.get(1).and_then(|hash| hash.strip_prefix("sha256="));
        Row {
            path: row[0].replace('\\', "/"),
            sha256: hash.map(|hash| hash.trim_end_matches('=').into()),
            size: row.get(2).and_then(|size| size.parse().ok()),
            location: Location::at(source, start..start + length),
        }
    });
    rows.collect()
}
