//! Runs the embedded Python introspector on installed packages.

use std::fs;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::packages::Package;
use crate::sandbox::{Python, Script, Site, run};
use crate::snapshots::witnessed::CompileOption;
use crate::snapshots::{instructions, tracing, witnessed};

/// Lines of a key, a tab and a fact, for one module of a package that runs on the `base` ones.
pub(super) fn introspect(
    python: &Python,
    package: Package,
    module: &str,
    base: &[Package],
    sites: &[&Site],
) -> Result<String> {
    let tables = (package == Package::DSL).then(|| {
        json!({
            "witnesses": witnessed::TABLE.witness.iter().collect_vec(),
            "tracing": &*tracing::TABLE,
            "instructions": &*instructions::TABLE,
        })
    });
    let request = json!({
        "module": module,
        "dependencies": base.iter().map(|package| package.module()).collect_vec(),
        "hidden": if package.is_base() { "<hidden>".into() } else { format!("<hidden>{package}") },
        "patches": package.is_base(),
        "tables": tables,
    });
    // The witnesses are only traced, and need no driver.
    ask(python, "introspect", request, sites, &[("CUTE_DSL_DRYRUN", "1")], package)
}

/// The lines of the DSL that run when the option's program is compiled: a path, a tab and a number
/// for each. There are none if this release does not have the option.
pub(super) fn lines_run(
    python: &Python,
    option: &CompileOption,
    sites: &[&Site],
) -> Result<String> {
    let request = json!({ "module": Package::DSL.module(), "option": option });
    ask(python, "introspect.options", request, sites, &[], Package::DSL)
}

/// Earlier sites hide later ones.
fn ask(
    python: &Python,
    script: &str,
    mut request: Value,
    sites: &[&Site],
    variables: &[(&str, &str)],
    package: Package,
) -> Result<String> {
    let home = tempfile::tempdir().context("cannot create a temporary folder")?;
    let output = home.path().join("facts.txt");
    request["site"] = json!(sites.iter().map(|site| site.path()).collect_vec());
    request["output"] = json!(output);
    let write = || -> std::io::Result<()> {
        Script::INTROSPECT.write_to(&home.path().join("introspect"))?;
        fs::write(home.path().join("request.json"), request.to_string())
    };
    write().with_context(|| format!("cannot write to {}", home.path().display()))?;

    let mut child = python.isolated(home.path());
    child.env("CUTE_DSL_ARCH", "sm_100a").envs(variables.iter().copied());
    run(child.args(["-m", script, "request.json"]), &format!("introspect {package}"))?;
    fs::read_to_string(&output).context("the introspector left no result")
}
