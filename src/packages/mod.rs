//! The tracked packages, their releases, and the sets of environments that those make.

mod env_set;
mod package;
mod spans;
mod universe;

pub(crate) use env_set::{EnvSet, PerEnv, add_to, covered, restricted};
pub(crate) use package::{Build, Flavor, Package};
pub(crate) use spans::Spans;
pub(crate) use universe::{Environment, Pair, Universe};
