//! The installed files of a package are not what its wheels say.

use super::Context;
use crate::finding::{Finding, Level, Rule};
use crate::installed::Damage;
use crate::packages::Package;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    context.range.damage.iter().filter_map(|damage| finding(context, damage)).collect()
}

/// One finding tells all that is wrong with a package, since one reinstall mends it all.
fn finding(context: &Context, Damage { package, faults, mend }: &Damage) -> Option<Finding> {
    let (first, others) = faults.split_first()?;
    let mut notes: Vec<String> = others.iter().map(|fault| fault.message.clone()).collect();
    // The DSL is loaded by the other packages too.
    let is_loaded = *package == Package::DSL
        || context.analysis.imports(context.timeline, *package).next().is_some();
    if !is_loaded {
        notes.push(format!("the code does not import `{}` itself", package.module()));
    }
    let level = if first.is_harmful && is_loaded { Level::Error } else { Level::Warning };
    let (location, message) = (first.location.clone(), first.message.clone());
    Some(Finding {
        symbol: package.name().into(),
        package: *package,
        environments: context.envs.clone(),
        notes,
        help: Some(mend.advice.clone()),
        commands: mend.commands.clone(),
        ..Finding::at_level(Rule::BrokenInstall, level, location, message)
    })
}
