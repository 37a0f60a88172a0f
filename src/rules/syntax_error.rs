//! A file cannot be read or parsed. The others are still checked.

use super::{Context, Rule};
use crate::finding::{Finding, Level};
use crate::source::Location;

pub(super) static RULE: Rule = Rule { name: "syntax-error", level: Level::Error, check };

fn check(context: &Context) -> Vec<Finding> {
    let files = context.project.files().map(|(_, file)| file).filter(|file| file.is_reported);
    let findings = files.filter_map(|file| {
        let problem = file.problem.as_ref()?;
        let mut finding = Finding::new(
            RULE.name,
            RULE.level,
            Location::new(&file.source, problem.range),
            problem.message.clone(),
        );
        finding.environments.clone_from(context.envs);
        finding.notes.push("nothing in this file was checked".into());
        Some(finding)
    });
    findings.collect()
}
