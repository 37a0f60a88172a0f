//! Tests of the binary that need neither Python nor a network.

mod advice;
mod architectures;
mod bad_input;
mod broken_installs;
mod cases;
mod compat;
mod distributions;
#[cfg(target_os = "linux")]
mod file_system;
mod formats;
mod help;
#[cfg(target_os = "linux")]
mod limits;
mod lsp;
mod matrix;
mod pins;
mod programs;
mod ranges;
mod reports;
mod settings;
mod since;
mod snapshots;
mod sources;
mod stack;
mod stored;
mod support;
mod suppression;
mod timeline;
mod verify;
mod wheel;
