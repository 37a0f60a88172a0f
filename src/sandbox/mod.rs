//! Real installs of real releases, made by calling uv or pip.

mod child;
mod installer;
mod installs;
pub(crate) mod memory;
mod python;
mod script;
mod site;
mod system;
mod uv_settings;

pub(crate) use child::supervise;
pub(crate) use installer::Installer;
pub(crate) use installs::{Installs, disk_use, linked_elsewhere};
pub(crate) use python::Python;
pub(crate) use script::Script;
pub(crate) use site::Site;
pub(crate) use system::System;

use std::process::Command;

use anyhow::{Context, Result, bail};

/// Runs a command to its end and returns its output. A failure carries the end of its log.
pub(crate) fn run(command: &mut Command, purpose: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program} to {purpose}"))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = log.trim().lines().collect();
        let tail = lines[lines.len().saturating_sub(12)..].join("\n");
        bail!("cannot {purpose}: {program} ended with {}\n{tail}", output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
