//! Checks CuTe DSL kernels against every release that their requirements allow.
//!
//! `docs/architecture.md` describes the modules, and how data flows between them.

mod analysis;
mod check;
mod cli;
mod compat;
mod config;
mod env_set;
mod finding;
mod memo;
mod project;
mod range;
mod report;
mod rules;
mod sandbox;
mod signatures;
mod snapshot;
mod source;
mod syntax;
mod verdict;

pub use cli::{Status, run};
