//! A `# dslcheck: ignore` comment hides nothing.

use itertools::Itertools;

use crate::config::unknown;
use crate::finding::{Finding, Rule};
use crate::project::Ignore;

/// `hidden` has the rules whose findings the comment hid.
pub(crate) fn judge(ignore: &Ignore, hidden: &[Rule]) -> Vec<Finding> {
    let finding = |symbol: &str, message: String, help: &str| {
        let mut finding = Finding::new(Rule::UnusedIgnore, ignore.location.clone(), message);
        (finding.symbol, finding.help) = (symbol.into(), Some(help.into()));
        finding
    };
    if ignore.rules.is_empty() && hidden.is_empty() {
        return vec![finding("", "this `ignore` hides nothing in the range".into(), "remove it")];
    }
    let known = Rule::names();
    let idle =
        ignore.rules.iter().unique().filter(|name| !hidden.iter().any(|rule| rule.name() == *name));
    let findings = idle.filter(|_| !ignore.names(Rule::UnusedIgnore)).map(|rule| {
        if known.contains(&rule.as_str()) {
            finding(rule, format!("`ignore[{rule}]` hides nothing in the range"), "remove it")
        } else {
            finding(rule, unknown("rule", rule, &known), "`dslcheck explain` lists the rules")
        }
    });
    findings.collect()
}
