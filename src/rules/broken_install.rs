//! The installed files of a package are not what its wheels say.

use super::Context;
use crate::finding::{Finding, Level, Rule};
use crate::installed::Damage;
use crate::packages::Package;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    if context.range.installed.is_none() {
        return Vec::new();
    }
    let loaded = loaded_packages(context);
    let damaged = context.range.damage.iter().filter_map(|it| finding(context, it, &loaded));
    damaged.chain(missing_packages(context, &loaded)).collect()
}

/// The DSL, the packages that the code needs, and those that they require.
fn loaded_packages(context: &Context) -> Vec<Package> {
    let timeline = context.timeline;
    let needed = context.analysis.needs(timeline).map(|(package, _)| package);
    timeline.with_required(needed.chain([Package::DSL]), |_| true).into_iter().collect()
}

/// A further package that the code loads requires a tracked one, which is not installed.
fn missing_packages(context: &Context, loaded: &[Package]) -> Vec<Finding> {
    let range = context.range;
    let is_installed = |package: Package| {
        range.requires(package) || range.unrecorded.iter().any(|line| line.package == package)
    };
    let mut findings = Vec::new();
    for line in range.requirements.iter().filter(|it| !it.package.is_base()) {
        for (holders, (needed, versions)) in context.timeline.requirements(line.package).iter() {
            if !loaded.contains(&line.package)
                || !holders.intersects(context.envs)
                || is_installed(*needed)
            {
                continue;
            }
            // Without a package that it only requires, some of it may still work.
            let level = if line.package.brings(*needed) { Level::Error } else { Level::Warning };
            let message = format!("{} needs {needed}, which is not installed", line.package);
            findings.push(Finding {
                symbol: needed.name().into(),
                package: *needed,
                environments: context.envs.clone(),
                help: Some(format!("install `{needed}{versions}`")),
                ..Finding::at_level(Rule::BrokenInstall, level, line.location.clone(), message)
            });
        }
    }
    findings
}

/// One finding tells all that is wrong with a package, since one reinstall mends it all.
fn finding(
    context: &Context,
    Damage { package, faults, mend }: &Damage,
    loaded: &[Package],
) -> Option<Finding> {
    let (first, others) = faults.split_first()?;
    let mut notes: Vec<String> = others.iter().map(|fault| fault.message.clone()).collect();
    let is_loaded = loaded.contains(package);
    if !is_loaded {
        notes.push(format!("the code does not load `{}`", package.module()));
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
