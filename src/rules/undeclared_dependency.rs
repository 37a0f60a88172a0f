//! The project imports a package that its requirements do not name.

use itertools::Itertools;

use super::Context;
use crate::analysis::UseKind;
use crate::finding::{Finding, Rule};
use crate::packages::Package;
use crate::range::demanded;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let (timeline, envs) = (context.timeline, context.envs);
    let is_undeclared = |package: Package| {
        let is_brought = || {
            !package.is_base()
                && context.range.installed.is_none()
                && demanded(timeline, package, envs.further()).intersects(envs)
        };
        !context.range.declares(package) && !is_brought()
    };
    let undeclared = timeline.universe().packages().filter(|it| {
        it.is_base() || context.range.installed.is_some() || envs.further().contains(it)
    });
    let undeclared = undeclared.filter(|package| is_undeclared(*package)).collect_vec();
    if undeclared.is_empty() {
        return Vec::new();
    }
    let needs = context.analysis.needs(timeline);
    let firsts = needs
        .filter(|(package, at)| undeclared.contains(package) && context.is_reported(&at.site))
        .into_grouping_map_by(|(package, at)| (*package, at.site.node.module))
        .min_by_key(|_, (_, at)| at.site.range.start());
    let findings = firsts.into_values().map(|(package, first)| {
        let (symbol, need) = match first.kind {
            UseKind::Option(option) => (&option.flag, "passed"),
            _ => (&timeline[first.symbol].path, "imported"),
        };
        let message = format!("`{symbol}` is {need}, but {package} is not required");
        let mut finding =
            Finding::new(Rule::UndeclaredDependency, context.locate(&first.site), message);
        (finding.symbol, finding.package) = (symbol.clone(), package);
        finding.environments.clone_from(context.envs);
        if context.range.installed.is_some() {
            finding.message = format!("`{symbol}` is {need}, but {package} is not installed");
            finding.notes.push("its uses were not checked".into());
            return finding;
        }
        finding.notes.push(match package {
            Package::DSL => "only the newest release was checked".into(),
            _ => "only the newest release that fits each DSL release was checked".into(),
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
