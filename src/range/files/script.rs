//! Reads the block in which a script declares its own requirements, as PEP 723 has it.
//!
//! ```python
//! # /// script
//! # dependencies = ["nvidia-cutlass-dsl>=4.6"]
//! # ///
//! ```

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use memchr::memmem;
use serde::Deserialize;
use toml::Spanned;

use super::typed;
use super::uv::{Tools, UvSettings};
use crate::config::names_a_package;
use crate::range::declared::{Declared, Line};
use crate::source::Source;

const OPENING: &str = "# /// script";
const CLOSING: &str = "# ///";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    dependencies: Vec<Spanned<String>>,
    tool: Tools,
}

/// A quick look, for the many files that have none.
pub(crate) fn may_have_script_block(text: &str) -> bool {
    memmem::find(text.as_bytes(), OPENING.as_bytes()).is_some()
}

/// `None` if there is no block. One that names none of the packages declares nothing, even if it
/// has a fault.
pub(in crate::range) fn read(source: &Arc<Source>) -> Result<Option<(Declared, UvSettings)>> {
    let Some(text) = block_lines(source).map(|lines| blanked(&source.text, &lines)) else {
        return Ok(None);
    };
    let block: Block =
        if names_a_package(&text) { typed::toml_within(source, &text)? } else { Block::default() };
    let lines = block.dependencies.iter().map(|line| {
        Line::parse(line.get_ref(), &typed::place(source, line.span(), line.get_ref()))
    });
    let declared = Declared::new(&source.path, lines.collect());
    Ok(Some((declared, block.tool.uv.settings(source)?)))
}

/// The lines between the two marks. The last closing mark of a run of comments is the one.
fn block_lines(source: &Source) -> Option<Vec<Range<usize>>> {
    let text = |span: &Range<usize>| source.text[span.clone()].trim_end();
    let mut lines = source.lines();
    while lines.any(|line| text(&line).trim_start_matches('\u{feff}') == OPENING) {
        let is_comment = |line: &Range<usize>| text(line) == "#" || text(line).starts_with("# ");
        let mut comments = lines.by_ref().take_while(is_comment).collect_vec();
        if let Some(end) = comments.iter().rposition(|line| text(line) == CLOSING) {
            comments.truncate(end);
            return Some(comments);
        }
    }
    None
}

/// The block's TOML with blanks for all else, so that each offset is that of the file.
fn blanked(text: &str, lines: &[Range<usize>]) -> String {
    let mut kept = String::new();
    for line in lines {
        kept.push_str(&" ".repeat(line.start + 1 - kept.len()));
        kept.push_str(text[line.start + 1..line.end].trim_end_matches(['\r', '\n']));
        kept.push('\n');
    }
    kept
}
