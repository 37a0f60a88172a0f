//! Runs the embedded Python introspector on installed packages.

use std::fs;

use anyhow::{Context, Result};

use crate::packages::Package;
use crate::sandbox::{Python, Script, Site, run};
use crate::snapshots::{instructions, tracing, witnessed};

/// Lines of a key, a tab and a fact. Earlier sites hide later ones.
pub(super) fn introspect(python: &Python, package: Package, sites: &[&Site]) -> Result<String> {
    let home = tempfile::tempdir().context("cannot create a temporary folder")?;
    let output = home.path().join("facts.txt");
    let is_dsl = package == Package::Dsl;
    let request = serde_json::json!({
        "module": package.module(),
        "dependency": (!is_dsl).then_some(Package::Dsl.module()),
        "site": sites.iter().map(|site| site.path()).collect::<Vec<_>>(),
        "witnesses": witnessed::TABLE.witness.iter().filter(|_| is_dsl).collect::<Vec<_>>(),
        "tracing": is_dsl.then(|| &*tracing::TABLE),
        "instructions": is_dsl.then(|| &*instructions::TABLE),
        "output": output,
    });
    let write = || -> std::io::Result<()> {
        Script::INTROSPECT.write_to(&home.path().join("introspect"))?;
        fs::write(home.path().join("request.json"), request.to_string())
    };
    write().with_context(|| format!("cannot write to {}", home.path().display()))?;

    let mut child = python.isolated(home.path());
    // The witnesses are traced for one fixed target, and need no driver.
    child.env("CUTE_DSL_DRYRUN", "1").env("CUTE_DSL_ARCH", "sm_100a");
    run(child.args(["-m", "introspect", "request.json"]), &format!("introspect {package}"))?;
    fs::read_to_string(&output).context("the introspector left no result")
}
