//! The project imports a package that its requirements do not name.

use itertools::Itertools;

use super::Context;
use crate::finding::{Finding, Rule};
use crate::packages::Package;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let undeclared = Package::ALL.into_iter().filter(|package| !context.range.declares(*package));
    let imports = undeclared.flat_map(|package| {
        let imports = context
            .analysis
            .imports(context.timeline, package)
            .filter(|at| context.is_reported(&at.site));
        let firsts = imports
            .into_grouping_map_by(|at| at.site.node.module)
            .min_by_key(|_, at| at.site.range.start());
        firsts.into_values().map(move |first| (package, first))
    });
    let findings = imports.map(|(package, first)| {
        let message = format!("`{}` is imported, but {package} is not required", package.module());
        let mut finding =
            Finding::new(Rule::UndeclaredDependency, context.locate(&first.site), message);
        (finding.symbol, finding.package) = (package.module().into(), package);
        finding.environments.clone_from(context.envs);
        if context.range.installed.is_some() {
            finding.message =
                format!("`{}` is imported, but {package} is not installed", package.module());
            finding.notes.push("its uses were not checked".into());
            return finding;
        }
        finding.notes.push(match package {
            Package::Dsl => "only the newest release was checked".into(),
            Package::Quack => {
                "only the newest release that fits each DSL release was checked".into()
            }
        });
        let mut pins = context.range.unread.iter().filter(|pin| pin.package == package).peekable();
        let example = pins.peek().map(|pin| pin.location.text()).filter(|it| !it.contains('$'));
        finding.help = Some(match example {
            Some(pin) => format!("require {package}, or pass --range '{pin}'"),
            None => format!("require {package}, or name a range with --range"),
        });
        finding.notes.extend(pins.map(ToString::to_string));
        finding
    });
    findings.collect()
}
