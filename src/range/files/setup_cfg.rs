//! Reads the dependencies in a `setup.cfg`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::requirements_file::{self, without_comment};
use crate::config::Overlay;
use crate::range::declared::{Declared, Deferral, Kind, Line};
use crate::source::{Location, Source};

/// A key and the lines of its value.
struct Entry<'a> {
    section: &'a str,
    key: &'a str,
    indent: usize,
    lines: Vec<Location>,
}

pub(super) fn read(path: &Path, overlay: &Overlay) -> Result<Declared> {
    let source = overlay.read(path)?;
    let mut declared = Declared::new(&source.path, Vec::new());
    for Entry { section, key, lines, .. } in entries(&source) {
        match (section, &*key.to_ascii_lowercase().replace('-', "_")) {
            ("metadata", "name") => declared.project = lines.iter().map(Location::text).collect(),
            ("options", "install_requires") => declared.base = requirements(path, &lines, overlay),
            ("options.extras_require", _) => {
                declared.add(Kind::Extra, key, requirements(path, &lines, overlay))?;
            }
            _ => {}
        }
    }
    if declared.base.is_empty() {
        declared.defers_to = Deferral::Manifests;
    }
    Ok(declared)
}

/// Each value's lines, by its section and key, such as `options.package_dir`.
pub(crate) fn setup_cfg_values(source: &Arc<Source>) -> BTreeMap<String, Vec<String>> {
    let values = entries(source).into_iter().map(|Entry { section, key, lines, .. }| {
        let lines = lines.iter().map(Location::text).filter(|line| !line.is_empty());
        (format!("{section}.{}", key.replace('-', "_")), lines.map(String::from).collect())
    });
    values.collect()
}

fn entries(source: &Arc<Source>) -> Vec<Entry<'_>> {
    let (mut entries, mut section) = (Vec::<Entry>::new(), "");
    for span in source.lines() {
        let line = without_comment(&source.text[span.clone()]);
        let code = line.trim_start();
        if code.is_empty() || code.starts_with(';') {
            continue;
        }
        let indent = line.len() - code.len();
        let end = span.start + line.len();
        let value = |text: &str| Location::at(source, end - text.trim_start().len()..end);
        match entries.last_mut() {
            Some(entry) if entry.section == section && indent > entry.indent => {
                entry.lines.push(value(code));
            }
            _ if code.starts_with('[') => section = code.trim_matches(['[', ']']),
            _ => {
                let (key, rest) = code.split_once(['=', ':']).unwrap_or((code, ""));
                entries.push(Entry { section, key: key.trim(), indent, lines: vec![value(rest)] });
            }
        }
    }
    entries
}

fn requirements(path: &Path, lines: &[Location], overlay: &Overlay) -> Vec<Line> {
    let read = |line: &Location| -> Vec<Line> {
        if let Some(names) = line.text().strip_prefix("file:") {
            let files = names.split(',').map(|name| path.with_file_name(name.trim()));
            return requirements_file::read(files, overlay);
        }
        // On the key's own line, a semicolon parts requirements. Below it, it starts a marker.
        let is_list = lines.len() == 1 && !line.text().contains(['"', '\'']);
        let texts = line.text().split(|letter| is_list && letter == ';');
        // `%(other)s` and `${section:other}` stand for values that are read in their own place.
        let texts = texts.filter(|text| !text.trim().is_empty() && !text.starts_with(['%', '$']));
        texts.map(|text| Line::parse(text, line)).collect()
    };
    lines.iter().flat_map(read).collect()
}
