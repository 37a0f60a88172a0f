//! The rules of the DSL's front end. Each row of `signatures/tracing.toml` has the words for its
//! findings, and names the rule that they belong to.

use std::cell::LazyCell;

use super::Context;
use super::context::Break;
use crate::analysis::{Match, Pattern, Proviso, Use, UseKind};
use crate::finding::{Finding, Rule};
use crate::packages::{EnvSet, Package};
use crate::snapshots::tracing::{Row, TABLE};
use crate::source::Location;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let splitting = LazyCell::new(|| splitting_mixed_tests(context));
    let mut findings = Vec::new();
    for at in &context.analysis.record.uses {
        let UseKind::Tracing(found) = &at.kind else { continue };
        let mut refusing = found.outcomes(context.timeline).1;
        match found.proviso {
            Some(Proviso::SplitByQuack) => refusing &= &*splitting,
            Some(Proviso::OutlivesStaticBlock) => {
                refusing &= &context.timeline.witness(Pattern::LocalOfUntakenBranch.name()).1;
            }
            _ => {}
        }
        if refusing.intersects(context.envs) && context.is_reported(&at.site) {
            findings.extend(judge(context, at, found, refusing));
        }
    }
    findings
}

/// Where the project imports a quack that patches how the preprocessor reads an `if`.
fn splitting_mixed_tests(context: &Context) -> EnvSet {
    let mut imports = context.analysis.imports(context.timeline, Package::QUACK);
    if imports.next().is_some() { context.timeline.patched("visit_If") } else { EnvSet::EMPTY }
}

fn rule_of(row: &Row) -> Rule {
    row.rule.as_deref().and_then(Rule::named).unwrap_or(Rule::UnsupportedSyntax)
}

fn judge(context: &Context, at: &Use, found: &Match, refusing: EnvSet) -> Vec<Finding> {
    let row = &TABLE[found.pattern.name()];
    let mut fault = Break::new(rule_of(row), at, refusing);
    if !found.pattern.is_warning() {
        fault = fault.raising(found.pattern.exception());
    }
    if found.pattern.needs_dynamic_values() {
        let why = "this release leaves control flow to Python if its values are known";
        fault = fault.unsure(context.timeline.witness("plain-if-guards").0, why);
    }
    if let Some(Proviso::CalledFromPython { launches }) = found.proviso
        && !context.analysis.record.compiled.contains(&at.site.node)
    {
        if !launches {
            return Vec::new();
        }
        fault = fault.unsure(EnvSet::ALL, "it happens only if the function is called from Python");
    }
    if let Some(why) = found.unsure {
        fault = fault.unsure(EnvSet::ALL, why);
    }
    context.report(&fault, |finding| {
        finding.symbol = symbol_of(found.pattern).into();
        finding.message = row.message.replace("{}", &found.subject);
        finding.help = Some(row.help.replace("{}", &found.subject));
        finding.curable = !found.outcomes(context.timeline).0.is_empty();
        if let Some((range, what)) = found.other {
            let place = Location::new(&finding.location.source, range);
            finding.notes.push(format!("{what} {place}"));
        }
        if found.proviso == Some(Proviso::SplitByQuack) {
            blame_quack(finding, found);
        }
    })
}

/// The tests that quack splits share one message, so that a report gives that cause once.
fn blame_quack(finding: &mut Finding, found: &Match) {
    let subject = &found.subject;
    if found.pattern == Pattern::LocalOfOtherBranch {
        finding.message =
            "quack splits this test in two, which leaves a local of its body without a value"
                .into();
        finding.notes = vec![format!("only the static copy of the body gives `{subject}` a value")];
        finding.help = Some(
            "work out the condition in a local before the `if`, so that quack leaves it whole"
                .into(),
        );
    } else {
        finding.notes.push("quack splits the test before that assignment in two".into());
    }
}

/// The part of the DSL that refuses a pattern.
fn symbol_of(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::CompileKernel | Pattern::CompileKeyword => "cutlass.cute.compile",
        Pattern::LaunchKeyword | Pattern::KernelNeverLaunched => "cutlass.cute.kernel",
        Pattern::UniversalCopyKeyword => "cutlass.cute.make_copy_atom",
        Pattern::ScalarForSequence => "cutlass._mlir.dialects",
        _ if pattern.name().starts_with("printf") => "cutlass.cute.printf",
        _ if pattern.name().starts_with("struct") => "cutlass.cute.struct",
        _ => "cutlass.cute.jit",
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::{Pattern, Rule, TABLE, rule_of};
    use crate::api::Timeline;
    use crate::packages::Package;

    #[test]
    fn every_row_has_its_pattern_its_rule_and_its_line_in_the_manual() {
        let names = Pattern::ALL.iter().map(|pattern| pattern.name()).sorted();
        assert_eq!(names.collect_vec(), TABLE.keys().collect_vec());
        for pattern in Pattern::ALL {
            let (name, row) = (pattern.name(), &TABLE[pattern.name()]);
            assert!(row.rule.as_deref().is_none_or(|rule| Rule::named(rule).is_some()), "{name}");
            assert_eq!(rule_of(row) == Rule::Deprecated, pattern.is_warning(), "{name}");
            assert!(include_str!("../../docs/tracing.md").contains(&format!("`{name}`")), "{name}");
        }
    }

    /// An outcome is recorded only where the near miss passed, and that is what the help advises.
    #[test]
    fn every_release_since_4_3_5_takes_the_advice() {
        let timeline = Timeline::load(&[], &[]).unwrap();
        let oldest = "4.3.5".parse().unwrap();
        let recent = timeline.universe().with_builds(Package::DSL, |build| build.version >= oldest);
        for name in TABLE.keys() {
            let (taking, refusing) = timeline.witness(name);

            assert!(recent.is_subset(&(taking | &refusing)), "{name}");
        }
    }
}
