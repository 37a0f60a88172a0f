//! One file per rule. Each judges the project's uses against the timeline.

mod absence;
mod arch_family_gap;
mod architecture;
mod bad_argument;
mod bad_call;
mod bad_method_call;
mod binding;
mod broken_dependency;
mod changed_default;
mod context;
mod deprecated;
mod generated_module;
mod incompatible_override;
mod missing_member;
mod missing_module;
mod missing_name;
mod patch_order;
mod patches;
mod refused_release;
mod swallowed_break;
mod syntax_error;
mod unchecked_code;
mod undeclared_dependency;
mod unknown_release;
mod unsatisfiable_range;
mod unsupported_arch;
mod unsupported_syntax;
pub(crate) mod unused_ignore;

use rayon::prelude::*;

pub(crate) use context::Context;

use crate::finding::{Finding, Level};

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    /// The level of a finding that is free of doubt.
    pub(crate) level: Level,
    check: fn(&Context) -> Vec<Finding>,
}

pub(crate) static RULES: &[&Rule] = &[
    &arch_family_gap::RULE,
    &bad_argument::RULE,
    &bad_call::RULE,
    &bad_method_call::RULE,
    &broken_dependency::RULE,
    &changed_default::RULE,
    &deprecated::RULE,
    &incompatible_override::RULE,
    &missing_member::RULE,
    &missing_module::RULE,
    &missing_name::RULE,
    &refused_release::RULE,
    &swallowed_break::RULE,
    &syntax_error::RULE,
    &unchecked_code::RULE,
    &undeclared_dependency::RULE,
    &unknown_release::RULE,
    &unsatisfiable_range::RULE,
    &unsupported_arch::RULE,
    &unsupported_syntax::RULE,
    &unused_ignore::RULE,
];

/// One finding for each site, rule, level and cause, in the order of the source.
pub(crate) fn check(context: &Context) -> Vec<Finding> {
    fn key(finding: &Finding) -> impl Ord {
        let Finding { location, level, rule, symbol, message, .. } = finding;
        (&location.source.path, location.range.start(), level, rule, symbol, message)
    }
    let mut findings: Vec<Finding> =
        RULES.par_iter().flat_map_iter(|rule| (rule.check)(context)).collect();
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|next, first| {
        let is_same = key(first) == key(next);
        if is_same {
            first.environments |= &next.environments;
            first.curable &= next.curable;
        }
        is_same
    });
    findings
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::RULES;

    #[test]
    fn every_rule_has_its_file_and_its_section_in_the_manual() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let manual = fs::read_to_string(root.join("docs/rules.md")).unwrap();
        for rule in RULES {
            assert!(root.join(format!("src/rules/{}.rs", rule.name.replace('-', "_"))).is_file());
            assert!(manual.contains(&format!("\n## {}\n", rule.name)), "{}", rule.name);
        }
        for rule in crate::wheel::RULES {
            assert!(manual.contains(&format!("\n## {rule}\n")), "{rule}");
        }
        assert_eq!(manual.matches("\n## ").count(), RULES.len() + crate::wheel::RULES.len());
    }
}
