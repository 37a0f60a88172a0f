//! The reference of the rules. `docs/rules.md` is its one text, for `explain` and SARIF too.

use std::io::{self, Write};
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::{Captures, Regex};

use super::style::{self, BOLD};
use super::text::{WIDTH, filled, paragraph};
use crate::finding::Level;
use crate::report::columns::Columns;

const TEXT: &str = include_str!("../../docs/rules.md");

/// A link to another page, which a reader of the binary's copy cannot follow.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[([^\[\]]+)\]\(([a-z-]+\.md)?(#[\w-]+)?\)").expect("the pattern is valid")
});

/// What the reference says about one rule. It opens with the level, as a sentence of one word.
pub(crate) struct Section {
    pub(crate) rule: &'static str,
    body: &'static str,
}

impl Section {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let sections = TEXT.split("\n## ").skip(1).filter_map(|text| text.split_once('\n'));
        sections.map(|(rule, body)| Self { rule: rule.trim(), body: body.trim() })
    }

    pub(super) fn level(&self) -> Level {
        if self.body.starts_with("Error") { Level::Error } else { Level::Warning }
    }

    /// The Markdown after the level.
    fn source(&self) -> String {
        self.body.split_once(". ").map_or(self.body, |(_, rest)| rest).replace('\r', "")
    }

    /// That, with a link's page in brackets after its words.
    pub(super) fn text(&self) -> String {
        let spelled = |link: &Captures| match link.get(2) {
            Some(page) => format!("{} (docs/{})", &link[1], page.as_str()),
            None => link[1].to_string(),
        };
        LINK.replace_all(&self.source(), spelled).into_owned()
    }

    /// In one line, with a link's words alone.
    pub(super) fn first_paragraph(&self) -> String {
        let line = self.source().lines().take_while(|line| !line.is_empty()).join(" ");
        LINK.replace_all(&line, "$1").into_owned()
    }

    /// The first sentence, as far as a colon or a semicolon.
    pub(super) fn summary(&self) -> String {
        let text = self.first_paragraph();
        let is_outside_code = |at: &usize| text[..*at].matches('`').count().is_multiple_of(2);
        let ends = [". ", ": ", "; "].into_iter().flat_map(|end| text.match_indices(end));
        let end = ends.map(|(at, _)| at).filter(is_outside_code).min();
        format!("{}.", text[..end.unwrap_or(text.len())].trim_end_matches('.'))
    }
}

/// Every rule, with its level and its summary.
pub(crate) fn write_list(out: &mut impl Write) -> io::Result<()> {
    let cells = |section: Section| [section.rule.to_string(), section.level().to_string()];
    let columns = Columns::fitting(Section::all().map(cells));
    let margin = columns.margin();
    for section in Section::all() {
        let level = columns.cell(1, section.level(), style::of(section.level()));
        let summary = paragraph(&margin, &margin, &section.summary());
        writeln!(out, "{}{level}{}", columns.plain(0, section.rule), summary.trim())?;
    }
    writeln!(out, "\n`dslcheck explain RULE` says more about one.")
}

pub(crate) fn write_section(out: &mut impl Write, section: &Section) -> io::Result<()> {
    let style = style::of(section.level());
    writeln!(out, "{BOLD}{}{BOLD:#} ({style}{}{style:#})", section.rule, section.level())?;
    for (part, is_code) in section.text().split("```").zip([false, true].into_iter().cycle()) {
        if is_code {
            // The fence's own line names the language.
            writeln!(out, "\n{}", textwrap::indent(&part.lines().skip(1).join("\n"), "    "))?;
            continue;
        }
        for block in part.split("\n\n").map(str::trim).filter(|text| !text.is_empty()) {
            if block.starts_with(['|', '-']) {
                writeln!(out, "\n{block}")?;
            } else {
                writeln!(out, "\n{}", filled(&block.replace('\n', " "), WIDTH))?;
            }
        }
    }
    Ok(())
}
