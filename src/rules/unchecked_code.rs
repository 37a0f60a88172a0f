//! A `# dslcheck: requires` comment leaves no environment of the range, or a CUDA file has no
//! architecture.

use super::Context;
use crate::finding::{Finding, Rule};

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let files = context.project.files().map(|(_, file)| file).filter(|file| file.is_reported);
    let narrowings = files.flat_map(|file| &file.narrowings).filter(|_| !context.envs.is_empty());
    let excluding =
        narrowings.filter(|one| !one.allowed(context.timeline.universe()).intersects(context.envs));
    let findings = excluding.filter_map(|narrowing| {
        let location = narrowing.requirements.first()?.location.clone();
        let message =
            "no known release in the range meets this, so the code under it was not checked";
        Some(Finding::new(Rule::UncheckedCode, location, message.into()))
    });
    let undeclared = context.analysis.cuda.undeclared.iter().map(|start| {
        let message = "no architecture is declared for this file, so it was not checked";
        let finding = Finding::new(Rule::UncheckedCode, start.clone(), message.into());
        let help = Some("name its architectures with `--arch`".into());
        Finding { help, environments: context.envs.clone(), ..finding }
    });
    findings.chain(undeclared).collect()
}
