//! A test picks out one declared GPU, but not a later one of its family that runs the same code.

use itertools::Itertools;
use ruff_python_ast::Stmt;

use super::Context;
use crate::analysis::{Comparison, Node};
use crate::arch::names;
use crate::finding::{Finding, Rule};
use crate::gpu::Arch;
use crate::packages::EnvSet;
use crate::syntax::Surroundings;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let Some(targeting) = &context.analysis.targeting else { return Vec::new() };
    let targets = targeting.timeline.universe().targets().collect_vec();
    let kin = targets.iter().cartesian_product(&targets).filter(|((first, _), (later, _))| {
        first.family() == later.family() && first.capability() < later.capability()
    });
    let kin = kin.collect_vec();
    let tests = targeting.record.gates.comparisons.iter();
    let tests =
        tests.filter(|test| context.is_reported(&test.site) && targeting.is_declared(&test.site));

    let mut findings = Vec::new();
    for tests in tests.into_group_map_by(|test| test.site.node.module).values() {
        for test in tests.iter().filter(|test| !test.is_beyond || refuses(context, test)) {
            let gaps = kin.iter().filter(|((_, first), (_, later))| {
                let reach = targeting.extent(&test.site).possible;
                let is_split = (&reach & &test.matched).intersects(first)
                    && reach.intersects(later)
                    && !test.matched.intersects(later);
                is_split && !tests.iter().any(|other| covers(context, test, other, first, later))
            });
            let (picked, missed): (Vec<Arch>, Vec<Arch>) =
                gaps.map(|((first, _), (later, _))| (*first, *later)).unzip();
            findings.extend(finding(context, test, &picked, &missed));
        }
    }
    findings
}

/// Whether the `if` that holds a test does nothing but turn away.
fn refuses(context: &Context, test: &Comparison) -> bool {
    let body = context.project.file(test.site.node.module).body();
    let around = Surroundings::of(body, test.site.range);
    let branch = around.statements.last().and_then(|one| one.as_if_stmt());
    branch.is_some_and(|one| matches!(one.body.last(), Some(Stmt::Raise(_))))
}

/// Whether another test nearby takes care of the later GPU, which shows that it was not forgotten.
fn covers(
    context: &Context,
    test: &Comparison,
    other: &Comparison,
    first: &EnvSet,
    later: &EnvSet,
) -> bool {
    let is_question = |Node { module, start }| {
        let function = start.and_then(|start| context.project.file(module).tree.header(start));
        function.is_some_and(|function| names::is_question(&function.name))
    };
    let picked = &other.matched & &other.site.reach;
    picked.intersects(later)
        && !picked.intersects(first)
        && (other.site.node == test.site.node
            || is_question(other.site.node) && is_question(test.site.node))
}

fn finding(
    context: &Context,
    test: &Comparison,
    picked: &[Arch],
    missed: &[Arch],
) -> Option<Finding> {
    let capability = |arch: &Arch| format!("{}.{}", arch.family(), arch.capability() % 10);
    let named = |all: &[Arch]| {
        all.iter()
            .sorted()
            .dedup()
            .map(|arch| format!("{arch} ({})", capability(arch)))
            .join(" and ")
    };
    let family = picked.first()?.family();
    let message = format!(
        "this test picks out {} but not {}, which runs the same code",
        named(picked),
        named(missed)
    );
    let mut finding = Finding::new(Rule::ArchFamilyGap, context.locate(&test.site), message);
    finding.symbol = missed.iter().sorted().dedup().join(",");
    finding.environments = context.envs.clone();
    finding.help = Some(format!(
        "test for the family, as with `major == {family}`, or give {} a test of its own",
        capability(missed.first()?)
    ));
    Some(finding)
}
