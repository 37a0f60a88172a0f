//! The ranges to paste, for a project whose code stays as it is.

use std::io::{self, Write};

use itertools::Itertools;

use crate::check::Checked;
use crate::packages::EnvSet;
use crate::range::Policy;
use crate::report::style::GOOD;
use crate::report::text::{counted, paragraph};
use crate::verdict::{Advice, Verdict};

pub(super) fn write(
    out: &mut impl Write,
    checked: &Checked,
    verdict: &Verdict,
    policy: &Policy,
) -> io::Result<()> {
    let Some(widest) = &verdict.advice else {
        writeln!(out, "No part of the range works, so no pin can stand in for an edit.")?;
        return verdict
            .conflict
            .iter()
            .try_for_each(|why| writeln!(out, "{}", paragraph("", "", &format!("{why}."))));
    };
    let size = |envs: &EnvSet| counted(checked.timeline.universe().count(envs), "environment");
    if let Some(newest) = &verdict.newest {
        let size = size(&newest.envs);
        writeln!(
            out,
            "The range with the newest releases that work as the code stands ({size}):\n"
        )?;
        write_range(out, policy, newest)?;
        writeln!(out)?;
    }
    writeln!(out, "The widest range that works as the code stands ({}):\n", size(&widest.envs))?;
    write_range(out, policy, widest)?;

    let Some(alternatives) = &verdict.alternatives else { return Ok(()) };
    let size = size(&alternatives.envs);
    writeln!(
        out,
        "\nOr keep the requirements, and check only what works ({size}). In pyproject.toml:\n"
    )?;
    writeln!(out, "    [tool.dslcheck]\n    {GOOD}supported = [{GOOD:#}")?;
    for lines in &alternatives.requirements {
        writeln!(out, "        {GOOD}[{}],{GOOD:#}", quoted(lines))?;
    }
    writeln!(out, "    {GOOD}]{GOOD:#}")
}

fn write_range(out: &mut impl Write, policy: &Policy, advice: &Advice) -> io::Result<()> {
    for line in &advice.requirements {
        writeln!(out, "    {GOOD}{line}{GOOD:#}")?;
    }
    if advice.flavors != policy.flavors {
        writeln!(out, "\n    # One flavor must go. In pyproject.toml:\n    [tool.dslcheck]")?;
        writeln!(out, "    {GOOD}flavors = [{}]{GOOD:#}", quoted(&advice.flavors))?;
    }
    Ok(())
}

fn quoted(values: &[impl std::fmt::Display]) -> String {
    values.iter().map(|value| format!("\"{value}\"")).join(", ")
}
