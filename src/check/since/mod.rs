//! `--since`: takes out the findings that the project already had at an earlier commit.

mod checkout;

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use self::checkout::Checkout;
use super::{Request, baseline, check_with};
use crate::api::Timeline;
use crate::finding::{Finding, Rule};
use crate::source::absolute;

/// Returns the old ones. `root` is the folder that the project starts at.
pub(super) fn take_old(
    findings: &mut Vec<Finding>,
    revision: &str,
    request: &Request,
    root: &Path,
    timeline: &Timeline,
) -> Result<Vec<Finding>> {
    let checkout = Checkout::of_merge_base(root, revision)?;
    if findings.is_empty() {
        return Ok(Vec::new());
    }
    // With the same universe, the environments of both checks can be compared. Where the earlier
    // files cannot be checked, as before the first kernel was written, every finding is new.
    let earlier = check_with(
        &earlier_request(request, root, &checkout),
        Some(timeline.forcing(&[])),
        Vec::new(),
    );
    let earlier = earlier.map(|checked| checked.findings).unwrap_or_default();
    let mut unmatched =
        earlier.iter().into_group_map_by(|old| (path_of(old), old.rule, old.symbol.clone()));

    let mut is_old = vec![false; findings.len()];
    // Each old finding excuses one. Lines that read as before go first, so that the added use is
    // the one that is left.
    for must_read_alike in [true, false] {
        for (finding, is_old) in findings.iter().zip(&mut is_old).filter(|(_, is_old)| !**is_old) {
            let key = (checkout.earlier(&path_of(finding)), finding.rule, finding.symbol.clone());
            let Some(candidates) = unmatched.get_mut(&key) else { continue };
            let fitting = candidates.iter().position(|old| {
                covers(old, finding) && (!must_read_alike || line_of(old) == line_of(finding))
            });
            *is_old = fitting.map(|at| candidates.swap_remove(at)).is_some();
        }
    }
    let mut is_old = is_old.into_iter();
    let old = findings.extract_if(.., |finding| {
        let (was_found, path) = (is_old.next() == Some(true), path_of(finding));
        let is_unchanged = checkout.is_unchanged(&path);
        // The copy lacks submodules, and a file that was not read may hide anything that was added.
        let is_in_submodule = is_unchanged && !checkout.earlier(&path).exists();
        finding.rule.can_be_hidden()
            && (was_found || is_in_submodule)
            && (finding.rule != Rule::SyntaxError || is_unchanged)
    });
    Ok(old.collect())
}

/// The whole project is checked, since a file may have come from anywhere in it.
fn earlier_request(request: &Request, root: &Path, checkout: &Checkout) -> Request {
    let range = |text: &String| match checkout.earlier(Path::new(text)) {
        file if Path::new(text).exists() && file.exists() => file.to_string_lossy().into_owned(),
        _ => text.clone(),
    };
    let named = request.paths.iter().map(|path| checkout.earlier(path));
    let paths = [checkout.earlier(root)].into_iter().chain(named).filter(|path| path.exists());
    // A range that the work has added is a change too, so the earlier files keep their own.
    let is_added = request.ranges.iter().any(|text| checkout.is_added(Path::new(text)));
    Request {
        paths: paths.collect(),
        ranges: if is_added { Vec::new() } else { request.ranges.iter().map(range).collect() },
        baseline: baseline::Choice::None,
        since: None,
        force_exclude: false,
        ..request.clone()
    }
}

/// Whether a finding is no worse than an old one of its file, rule and symbol.
fn covers(old: &Finding, new: &Finding) -> bool {
    (old.is_error() || !new.is_error())
        && (!new.curable && !old.curable || new.environments.is_subset(&old.environments))
        && new.architectures.iter().all(|arch| old.architectures.contains(arch))
}

fn path_of(finding: &Finding) -> PathBuf {
    absolute(Path::new(&finding.location.source.path))
}

fn line_of(finding: &Finding) -> &str {
    let source = &finding.location.source;
    source.text[source.line_span(finding.location.line())].trim()
}
