//! The tracked packages, their releases, and the sets of environments that those make.

mod build;
mod env_set;
mod package;
mod per_env;
mod spans;
mod split;
mod universe;

pub(crate) use build::{Build, Flavor};
pub(crate) use env_set::EnvSet;
pub(crate) use package::Package;
pub(crate) use per_env::{PerEnv, add_to, covered, restricted};
pub(crate) use spans::Spans;
pub(crate) use universe::{Environment, Pair, Universe};
