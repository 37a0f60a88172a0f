//! A requirement asks for something that no snapshot covers.

use pep440_rs::Operator;

use super::{Context, Rule};
use crate::finding::{Finding, Level};
use crate::range::Requirement;

pub(super) static RULE: Rule = Rule { name: "unknown-release", level: Level::Warning, check };

fn check(context: &Context) -> Vec<Finding> {
    let finding = |requirement: &Requirement| {
        let package = requirement.package;
        let mut finding =
            Finding::new(RULE.name, RULE.level, requirement.location.clone(), String::new());
        (finding.symbol, finding.package) = (package.name().into(), package);
        if requirement.is_direct {
            finding.message = format!(
                "this requirement names no release of {package}, so every known one was checked"
            );
            return Some(finding);
        }
        let pin = requirement
            .specifiers
            .iter()
            .find(|specifier| *specifier.operator() == Operator::Equal)?
            .version();
        if context.conflict.is_some()
            || context.timeline.universe().releases(package).any(|known| requirement.admits(known))
        {
            return None;
        }
        finding.message = format!("no snapshot covers {package} {pin}, so it was not checked");
        finding.help = Some(format!("run `dslcheck snapshot {package}=={pin}`"));
        Some(finding)
    };
    context.range.requirements.iter().filter_map(finding).collect()
}
