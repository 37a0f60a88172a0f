//! What `compat --pin` did to the requirements, and what that gives up.

use std::io::{self, Write};

use itertools::Itertools;

use super::text::{HANGING, counted, paragraph};
use crate::compat::pins::{Loss, Pin, Pins};

pub(super) fn write_pins(out: &mut impl Write, pins: &Pins) -> io::Result<()> {
    let edits = pins.edits.iter().map(|pin| ("pin: ", edit(pin)));
    let losses = pins.losses.iter().map(|loss| ("    = gives up: ", given_up(loss)));
    let notes = pins.notes.iter().map(|note| ("not pinned: ", note.clone()));
    let mut lines = edits.chain(losses).chain(notes);
    lines.try_for_each(|(start, text)| writeln!(out, "{}", paragraph(start, HANGING, &text)))
}

fn edit(Pin { path, line, old, new }: &Pin) -> String {
    match old {
        Some(old) => format!("{path}:{line}: `{old}` becomes `{new}`"),
        None => format!("{path}:{line}: `{new}` is added after the requirement that brings it"),
    }
}

fn given_up(Loss { scope, releases, environments: (before, after) }: &Loss) -> String {
    let scope = scope.iter().map(|scope| format!("for {scope}, ")).join("");
    let releases = releases.iter().map(|(package, releases)| format!("{package} {releases}"));
    // The releases of a further package are not counted as environments.
    let size = (before != after)
        .then(|| format!("the range goes from {} to {after}", counted(*before, "environment")));
    format!("{scope}{}", releases.chain(size).format("; "))
}
