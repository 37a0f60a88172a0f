//! Questions to the timeline: what became of a name, and what changed between two releases.

mod change;
mod diff;
mod differences;
mod form;
mod lookup;
mod name_history;
mod names;
mod usage;

use anyhow::Result;

pub(crate) use change::{Change, ChangeKind, Site};
pub(crate) use diff::{Bump, Diff, Side};
#[cfg(feature = "python")]
pub(crate) use lookup::UnknownName;
pub(crate) use name_history::{Era, History, NameHistory, Placed, Presence};
pub(crate) use usage::Usage;

use crate::api::Timeline;
use crate::config::{Settings, find_root};

/// The releases that a check in the working directory would know.
pub(crate) fn timeline() -> Result<Timeline> {
    Settings::read(find_root(&[".".into()]).as_deref())?.timeline()
}
