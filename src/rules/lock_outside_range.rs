//! A lock file holds a release that the requirements do not allow.

use super::Context;
use crate::finding::{Finding, Role, Rule};
use crate::range::Lock;

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let outside = context.range.outside_locks().into_iter().filter_map(|(pin, line)| {
        let (package, version, file) = (pin.package, pin.pinned()?, &pin.location.source.path);
        let message = format!(
            "{file} holds {package} {version}, which `{line}` ({}) does not allow",
            line.location
        );
        Some(Finding {
            symbol: package.name().into(),
            package,
            related: Some((line.location.clone(), Role::Conflict)),
            notes: vec!["that release was not checked".into()],
            help: Some(format!("lock again, or check the lock itself with `--range {file}`")),
            ..Finding::new(Rule::LockOutsideRange, pin.location.clone(), message)
        })
    });
    let unreadable = context.range.locks.iter().filter_map(|lock| {
        let Lock::Unreadable(location, cause) = lock else { return None };
        let message = format!("the lock was not compared with the range: {cause}");
        Some(Finding::new(Rule::LockOutsideRange, location.clone(), message))
    });
    outside.chain(unreadable).collect()
}
