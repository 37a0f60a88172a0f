//! A file cannot be read or parsed. The others are still checked.

use super::Context;
use crate::finding::{Finding, Rule};
use crate::source::Location;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let files = context.project.files().map(|(_, file)| file).filter(|file| file.is_reported);
    let finding = |location, message: &String| Finding {
        environments: context.envs.clone(),
        ..Finding::new(Rule::SyntaxError, location, message.clone())
    };
    let in_python = files.filter_map(|file| {
        let problem = file.tree.problem()?;
        let notes = vec!["nothing in this file was checked".into()];
        Some(Finding {
            notes,
            ..finding(Location::new(&file.source, problem.range), &problem.message)
        })
    });
    let in_cuda = context.analysis.cuda.problems.iter();
    in_python.chain(in_cuda.map(|(location, why)| finding(location.clone(), why))).collect()
}
