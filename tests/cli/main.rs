//! Tests of the binary that need neither Python nor a network.

mod advice;
mod bad_input;
mod cases;
mod compat;
mod programs;
mod ranges;
mod reports;
mod snapshots;
mod support;
