//! One snapshot file, searched in place: a lookup decodes only the lines that it needs.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use memchr::memchr_iter;

use super::Fact;
use super::header::Header;
use super::sections::{self, NameFilter};
use crate::disk;
use crate::packages::{Build, Package, Spans};

type Index = &'static [(&'static str, usize, usize, NameFilter)];

#[expect(clippy::unreadable_literal, reason = "generated offsets")]
static EMBEDDED: &[(&str, &str, Index)] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The name of a module's own entry in its section.
const MODULE: &str = "<module>";

#[derive(Clone)]
pub(crate) struct Layer {
    pub(crate) builds: Vec<Build>,
    text: Cow<'static, str>,
    sections: Vec<(Cow<'static, str>, usize, usize, NameFilter)>,
}

pub(crate) struct Line<'a> {
    pub(crate) section: &'a str,
    pub(crate) name: &'a str,
    pub(crate) spans: &'a str,
    pub(crate) fact: &'a str,
}

impl<'a> Line<'a> {
    fn parse(section: &'a str, text: &'a str) -> Option<Self> {
        let (first, second) = memchr_iter(b'\t', text.as_bytes()).next_tuple()?;
        Some(Self {
            section,
            name: &text[..first],
            spans: &text[first + 1..second],
            fact: &text[second + 1..],
        })
    }
}

/// The section and the name under which a key is filed.
pub(crate) fn split_key(key: &str) -> (&str, &str) {
    key.split_once(':').unwrap_or((key, MODULE))
}

impl Layer {
    /// `None` for a package that is not built in.
    pub(crate) fn embedded(package: Package) -> Option<Self> {
        let &(_, text, index) = EMBEDDED.iter().find(|(name, ..)| *name == package.name())?;
        let header = Header::parse(text, package).expect("a test reads the embedded snapshots");
        let sections =
            index.iter().map(|&(name, start, end, names)| (name.into(), start, end, names));
        Some(Self { builds: header.builds, text: text.into(), sections: sections.collect() })
    }

    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path, package: Package) -> Result<Option<Self>> {
        if !disk::is_there(path) {
            return Ok(None);
        }
        Self::parse(disk::read(path)?, package).map(Some).map_err(|error| {
            anyhow!(
                "cannot use the snapshot {}:{error}\n\
                 If it is damaged, restore it, or delete it and run `dslcheck snapshot` again.",
                path.display()
            )
        })
    }

    pub(crate) fn parse(bytes: Vec<u8>, package: Package) -> Result<Self> {
        let mut text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            anyhow!("{}: not UTF-8", memchr_iter(b'\n', valid).count() + 1)
        })?;
        // Git may check the file out with CRLF.
        if text.contains('\r') {
            text = text.replace("\r\n", "\n");
        }
        let header = Header::parse(&text, package)?;
        if !header.matches(&text) {
            validate(&text)?;
            let lines = text.lines().count();
            bail!(
                "{lines}: the file ends here with the wrong checksum; it was cut short or edited"
            );
        }
        let sections = sections::scan(&text)
            .map(|(name, start, end, names)| (name.to_string().into(), start, end, names))
            .collect();
        Ok(Self { builds: header.builds, text: text.into(), sections })
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.sections.iter().flat_map(|(name, start, end, _)| {
            self.text[*start..*end].lines().filter_map(|line| Line::parse(name, line))
        })
    }

    /// The lines that hold a text. It is far quicker than going through [`Self::lines`].
    pub(crate) fn lines_with<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Line<'a>> {
        let bytes = self.text.as_bytes();
        memchr::memmem::find_iter(bytes, text).filter_map(move |at| {
            let section = self.sections.partition_point(|(_, _, end, _)| *end <= at);
            let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
            Line::parse(&self.sections.get(section)?.0, self.text[start..].lines().next()?)
        })
    }

    /// The lines about one key.
    pub(crate) fn find<'a>(&'a self, key: &'a str) -> impl Iterator<Item = Line<'a>> {
        let (section, name) = split_key(key);
        self.starting_at(section, name).take_while(move |line| line.name == name)
    }

    /// The lines of a section, from the first whose name is not before `name`.
    pub(crate) fn starting_at<'a>(
        &'a self,
        section: &'a str,
        name: &str,
    ) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let found = self.sections.binary_search_by(|(known, ..)| (**known).cmp(section));
        let body = found.map_or("", |at| &self.text[self.sections[at].1..self.sections[at].2]);
        let start = first_line_from(body.as_bytes(), name.as_bytes());
        lines(&body[start..]).filter_map(move |line| Line::parse(section, line))
    }

    /// The sections that have a line about a name.
    pub(crate) fn sections_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let has_it = move |body: &str| {
            let rest = &body[first_line_from(body.as_bytes(), name.as_bytes())..];
            rest.strip_prefix(name).is_some_and(|rest| rest.starts_with('\t'))
        };
        let (word, bit) = sections::place_in_filter(name);
        let having = self.sections.iter().filter(move |(_, start, end, names)| {
            (names[word] & bit != 0 || name.contains('.')) && has_it(&self.text[*start..*end])
        });
        having.map(|(section, ..)| &**section)
    }

    pub(crate) fn section_names(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|(name, ..)| &**name)
    }

    /// The modules that are within no other.
    pub(crate) fn top_modules(&self) -> Vec<&str> {
        let mut tops: Vec<&str> = Vec::new();
        for module in self.section_names().filter(|name| !name.starts_with('<')) {
            let is_within =
                |top: &&str| module.strip_prefix(top).is_some_and(|it| it.starts_with('.'));
            if !tops.iter().any(is_within) {
                tops.push(module);
            }
        }
        tops
    }
}

/// Lines are long, and this finds their ends several times faster than `str::lines` does.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    memchr_iter(b'\n', text.as_bytes())
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

fn first_line_from(body: &[u8], name: &[u8]) -> usize {
    let (mut low, mut high) = (0, body.len());
    while low < high {
        let middle = low + (high - low) / 2;
        let start = memchr::memrchr(b'\n', &body[low..middle]).map_or(low, |at| low + at + 1);
        let line = &body[start..high];
        match line[..memchr::memchr(b'\t', line).unwrap_or(0)].cmp(name) {
            Ordering::Less => low = memchr::memchr(b'\n', line).map_or(high, |at| start + at + 1),
            _ => high = start,
        }
    }
    low
}

/// Reads every line, to name the first that is wrong.
fn validate(text: &str) -> Result<()> {
    let (mut section, mut previous) = ("", "");
    for (text, number) in text.lines().zip(1..).skip_while(|(line, _)| !line.is_empty()) {
        if let Some(heading) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            if heading <= section {
                bail!("{number}: the sections are out of order");
            }
            (section, previous) = (heading, "");
        } else if !text.is_empty() {
            let Some(line) = Line::parse(section, text) else {
                bail!("{number}: expected a name, releases and a fact, separated by tabs");
            };
            Spans::parse(line.spans)
                .and_then(|_| Fact::parse(&line))
                .map_err(|cause| anyhow!("{number}: {cause}"))?;
            if line.name < previous {
                bail!("{number}: the names are out of order");
            }
            previous = line.name;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_snapshots_are_whole_and_small() {
        for package in Package::built_in() {
            let layer = Layer::embedded(package).unwrap();
            assert!(Header::parse(&layer.text, package).unwrap().matches(&layer.text));
            assert_eq!(layer.top_modules(), package.modules().collect_vec());
            validate(&layer.text).unwrap();
        }
        assert!(EMBEDDED.iter().map(|(_, text, _)| text.len()).sum::<usize>() < 15_000_000);
    }

    /// The samples are excerpts of real recordings.
    #[test]
    fn every_kind_of_fact_that_format_1_stored_is_still_known() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/snapshots-1");
        let mut kinds = std::collections::BTreeSet::new();
        for package in Package::BASE {
            let layer =
                Layer::read(&folder.join(format!("{package}.txt")), package).unwrap().unwrap();
            validate(&layer.text).unwrap();
            kinds.extend(
                layer.lines().filter_map(|it| it.fact.split('\t').next().map(String::from)),
            );
        }
        assert_eq!(kinds.len(), 28);
    }

    #[test]
    fn a_search_finds_what_a_scan_does() {
        let layer = Layer::embedded(Package::DSL).unwrap();
        for line in layer.lines().step_by(97) {
            let key = format!("{}:{}", line.section, line.name);
            assert!(layer.find(&key).any(|found| found.fact == line.fact), "{key}");
            assert_eq!(layer.find(&format!("{key}~")).count(), 0);
        }
    }
}
