//! A name's eras, from the oldest to the newest.

use std::io::{self, Write};

use super::write_hanging;
use crate::history::{Era, History, NameHistory, Placed, Presence};
use crate::report::columns::Columns;
use crate::report::style::BOLD;
use crate::report::text::WIDTH;

/// A common method may be in hundreds of classes.
const OTHERS_LIMIT: usize = 12;

pub(super) fn write(out: &mut impl Write, history: &History) -> io::Result<()> {
    for (number, name_history) in history.matches.iter().enumerate() {
        if number > 0 {
            writeln!(out)?;
        }
        write_name(out, name_history)?;
    }
    if !history.other_matches.is_empty() {
        writeln!(out, "\n{BOLD}The name may also mean{BOLD:#}")?;
    }
    for name in history.other_matches.iter().take(OTHERS_LIMIT) {
        writeln!(out, "  {name}")?;
    }
    match history.other_matches.len().saturating_sub(OTHERS_LIMIT) {
        0 => Ok(()),
        rest => writeln!(out, "  and {rest} more, which `--format json` lists"),
    }
}

fn write_name(out: &mut impl Write, name_history: &NameHistory) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#} in {}\n", name_history.symbol, name_history.package)?;
    let name = name_history.symbol.rsplit('.').next().unwrap_or_default();
    for Era { extent, presence, changes } in &name_history.eras {
        writeln!(out, "  {BOLD}{}{BOLD:#}", extent.releases)?;
        for line in describe(name, presence) {
            write_hanging(out, 6, &line)?;
        }
        if !changes.is_empty() {
            write_hanging(out, 6, &format!("changed: {}", changes.join("; ")))?;
        }
    }
    write_places(out, "Defined in", &name_history.defined_in)?;
    write_places(out, "Other names", &name_history.other_names)
}

fn describe(name: &str, presence: &Presence) -> Vec<String> {
    let advice = presence.replacement.as_ref().map(|other| format!("; use {other}"));
    let advice = advice.unwrap_or_default();
    let mut lines = match (presence.exists, presence.kind, &presence.value) {
        (None, ..) => vec!["unknown: the snapshot cannot tell".into()],
        (_, None, _) => {
            let why = presence.notes.first().map(|note| format!(": {note}")).unwrap_or_default();
            return vec![format!("absent{why}{advice}")];
        }
        (.., Some(value)) => vec![format!("{name} = {value}")],
        (_, Some(kind), _) if presence.signatures.is_empty() => vec![kind.to_string()],
        _ => presence.signatures.iter().map(|parameters| format!("{name}{parameters}")).collect(),
    };
    lines.extend(presence.deprecated.then(|| format!("deprecated{advice}")));
    lines.extend(presence.notes.iter().cloned());
    lines
}

fn write_places(out: &mut impl Write, title: &str, places: &[Placed]) -> io::Result<()> {
    if places.is_empty() {
        return Ok(());
    }
    let columns = Columns::fitting(places.iter().map(|place| [&place.name]));
    writeln!(out, "\n  {title}")?;
    for Placed { name, extent } in places {
        let line = format!("      {}{}", columns.plain(0, name), extent.releases);
        if line.len() <= WIDTH {
            writeln!(out, "{line}")?;
        } else {
            writeln!(out, "      {name}")?;
            write_hanging(out, 10, &extent.releases)?;
        }
    }
    Ok(())
}
