//! What must hold of each parser, whatever it is given. `scripts/fuzz` searches for an input that
//! makes one of these functions panic or hang, and `cargo test` runs them on seeded mutations.
//!
//! Each says whether the parser accepted the input.

#![expect(clippy::missing_panics_doc, clippy::must_use_candidate, reason = "they are tests")]

mod binaries;
mod directives;
#[cfg(test)]
mod mutations;
mod requirements;
mod snapshots;

use std::sync::LazyLock;

pub use binaries::binaries;
pub use directives::directives;
pub use requirements::requirements;
pub use snapshots::snapshots;

use crate::api::Timeline;
use crate::source::Location;

static BUILT_IN: LazyLock<Timeline> = LazyLock::new(|| Timeline::load(&[], &[]).unwrap());

/// A report must be able to quote it.
fn assert_in_source(location: &Location) {
    assert!(location.source.text.get(std::ops::Range::<usize>::from(location.range)).is_some());
    assert!(location.column() <= location.source.line_span(location.line()).len() + 1);
}
