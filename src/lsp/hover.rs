//! The history of the name under the pointer.

use std::path::Path;

use anstream::adapter::strip_str;
use lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind, Position};

use super::documents::{offset_of, range_of};
use crate::analysis::Use;
use crate::check::Checked;
use crate::history::History;
use crate::report::history::{Format, write_history};

pub(super) fn history_at(checked: &Checked, path: &Path, position: Position) -> Option<Hover> {
    let (module, file) = checked.project.files().find(|(_, file)| file.path == path)?;
    let offset = offset_of(&file.source, position);
    let uses = checked.analysis.record.uses.iter();
    let around = uses.filter(|at| at.site.node.module == module && at.site.range.contains(offset));
    // Each part of `cute.arch.fmax` is a use that starts at `cute`. Those of an import are all
    // as long, and the last is the module that it names.
    let symbol = |at: &&Use| &checked.timeline[at.symbol].path;
    let named =
        around.max_by_key(|at| (std::cmp::Reverse(at.site.range.len()), symbol(at).len()))?;

    let history = History::of(&checked.timeline, symbol(&named), false).ok()?;
    let mut text = Vec::new();
    write_history(&mut text, Format::Text, &History { other_matches: Vec::new(), ..history })
        .ok()?;
    let value = format!("```text\n{}```", strip_str(&String::from_utf8_lossy(&text)));
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
        range: Some(range_of(&file.source, named.site.range)),
    })
}
