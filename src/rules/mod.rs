//! One file per rule. Each judges the project's uses against the timeline.

mod absence;
mod arch_family_gap;
mod architecture;
mod bad_argument;
mod bad_call;
mod bad_method_call;
mod binding;
mod broken_dependency;
mod broken_install;
mod changed_default;
mod context;
mod deprecated;
mod fallbacks;
mod generated_module;
mod incompatible_override;
mod lock_outside_range;
mod missing_member;
mod missing_module;
mod missing_name;
mod moved_parameter;
mod patch_order;
mod patches;
mod refused_release;
mod stack;
mod swallowed_break;
mod syntax_error;
mod tracing;
mod unchecked_code;
mod undeclared_dependency;
mod unknown_release;
mod unsatisfiable_range;
mod unsupported_arch;
mod unsupported_syntax;
pub(crate) mod unused_ignore;

use rayon::prelude::*;

pub(crate) use context::Context;

use crate::finding::{Finding, Rule};

fn findings_of(rule: Rule, context: &Context) -> Vec<Finding> {
    match rule {
        Rule::ArchFamilyGap => arch_family_gap::check(context),
        Rule::BadArgument => bad_argument::check(context),
        Rule::BadCall => bad_call::check(context),
        Rule::BadMethodCall => bad_method_call::check(context),
        Rule::BrokenDependency => broken_dependency::check(context),
        Rule::BrokenInstall => broken_install::check(context),
        Rule::ChangedDefault => changed_default::check(context),
        Rule::Deprecated => deprecated::check(context),
        Rule::IncompatibleOverride => incompatible_override::check(context),
        Rule::LockOutsideRange => lock_outside_range::check(context),
        Rule::MissingMember => missing_member::check(context),
        Rule::MissingModule => missing_module::check(context),
        Rule::MissingName => missing_name::check(context),
        Rule::MovedParameter => moved_parameter::check(context),
        Rule::RefusedRelease => refused_release::check(context),
        Rule::SyntaxError => syntax_error::check(context),
        Rule::UncheckedCode => unchecked_code::check(context),
        Rule::UndeclaredDependency => undeclared_dependency::check(context),
        Rule::UnknownRelease => unknown_release::check(context),
        Rule::UnsatisfiableRange => unsatisfiable_range::check(context),
        Rule::UnsupportedArch => unsupported_arch::check(context),
        Rule::UnsupportedSyntax => unsupported_syntax::check(context),
        // These two are made from the findings of the others.
        Rule::SwallowedBreak | Rule::UnusedIgnore => Vec::new(),
    }
}

/// One finding for each site, rule, level and cause, in the order of the source.
pub(crate) fn check(context: &Context) -> Vec<Finding> {
    fn key(finding: &Finding) -> impl Ord {
        let Finding { location, level, rule, symbol, message, .. } = finding;
        (&location.source.path, location.range.start(), level, rule, symbol, message)
    }
    let (mut findings, of_tracing): (Vec<Finding>, _) = rayon::join(
        || Rule::ALL.par_iter().flat_map_iter(|rule| findings_of(*rule, context)).collect(),
        || tracing::check(context),
    );
    findings.extend(of_tracing);
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|next, first| {
        let is_same = key(first) == key(next);
        if is_same {
            first.environments |= &next.environments;
            first.everywhere |= &next.everywhere;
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

    use super::Rule;

    #[test]
    fn every_rule_has_its_file_and_its_section_in_the_manual() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let manual = fs::read_to_string(root.join("docs/rules.md")).unwrap();
        for rule in Rule::names() {
            assert!(root.join(format!("src/rules/{}.rs", rule.replace('-', "_"))).is_file());
            assert!(manual.contains(&format!("\n## {rule}\n")), "{rule}");
        }
        assert!(Rule::names().is_sorted());
        for rule in crate::wheel::RULES {
            assert!(manual.contains(&format!("\n## {rule}\n")), "{rule}");
        }
        assert_eq!(manual.matches("\n## ").count(), Rule::ALL.len() + crate::wheel::RULES.len());
    }
}
