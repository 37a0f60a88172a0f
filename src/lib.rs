//! Checks CuTe DSL kernels against every release that their requirements allow.
//!
//! `docs/architecture.md` describes the modules, and how data flows between them.

// The fuzz targets leave the commands out, which makes them far quicker to build.
#![cfg_attr(fuzzing, allow(dead_code, unreachable_pub, unused_imports))]

mod analysis;
mod api;
mod arch;
mod archive;
mod check;
mod cli;
mod closure;
mod compat;
mod config;
mod disk;
mod finding;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gpu;
mod history;
mod installed;
mod lsp;
mod matrix;
mod memo;
mod metadata;
mod packages;
mod project;
#[cfg(feature = "python")]
mod python;
mod range;
mod report;
mod rules;
mod sandbox;
mod snapshots;
mod source;
mod spelling;
mod syntax;
mod verdict;
mod verify;
mod wheel;
mod workers;

#[cfg(not(fuzzing))]
pub use cli::{Status, run};
