//! Keeps a project's uv settings from changing which release an install holds.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::disk::read_source;

/// `uv pip install` obeys these, even against an exact pin on its command line.
const OVERRIDING: [&str; 3] =
    ["override-dependencies", "constraint-dependencies", "exclude-dependencies"];
/// These say where packages come from, and how to get there.
const KEPT: [&str; 12] = [
    "allow-insecure-host",
    "cache-dir",
    "extra-index-url",
    "find-links",
    "index",
    "index-strategy",
    "index-url",
    "keyring-provider",
    "native-tls",
    "no-index",
    "offline",
    "pip",
];

/// If the working folder's settings override requirements, gives uv a copy in `folder` that has
/// only their indexes. `--no-config` would also drop those, and the user's own.
pub(super) fn drop_overrides(uv: &mut Command, folder: &Path) -> Result<()> {
    uv.env_remove("UV_OVERRIDE");
    let here = env::current_dir().unwrap_or_default();
    let nearby: Vec<Table> = here.ancestors().filter_map(settings_in).collect();
    // In a workspace the root's settings count, so all of them are looked at.
    if !nearby.iter().any(|table| OVERRIDING.iter().any(|key| table.contains_key(*key))) {
        return Ok(());
    }
    let all = nearby.into_iter().rev().flatten();
    let kept: Table = all.filter(|(key, _)| KEPT.contains(&key.as_str())).collect();
    fs::write(folder.join("uv.toml"), kept.to_string()).context("cannot copy uv's settings")?;
    uv.arg("--project").arg(folder);
    Ok(())
}

fn settings_in(folder: &Path) -> Option<Table> {
    let parsed = |name| read_source(&folder.join(name)).ok()?.text.parse::<Table>().ok();
    parsed("uv.toml").or_else(|| {
        parsed("pyproject.toml")?.get("tool")?.get("uv").and_then(Value::as_table).cloned()
    })
}
