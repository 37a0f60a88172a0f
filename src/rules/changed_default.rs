//! A call omits an argument whose default changes its value within the range.

use itertools::Itertools;

use super::context::Break;
use super::{Context, Rule};
use crate::env_set::{PerEnv, add_to};
use crate::finding::{Finding, Level};

pub(super) static RULE: Rule = Rule { name: "changed-default", level: Level::Warning, check };

fn check(context: &Context) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (at, call) in context.calls() {
        let bindings = context.bindings(at, call, |callable| callable.overloads.is_empty());
        if bindings.len() < 2 {
            continue;
        }
        let names = bindings
            .iter()
            .flat_map(|bound| &bound.signature.parameters)
            .map(|parameter| &parameter.name);
        let symbol = &context.timeline[at.symbol];
        for name in names.unique() {
            let mut defaults: PerEnv<&str> = Vec::new();
            for bound in &bindings {
                let omitted = bound
                    .signature
                    .parameter(name)
                    .filter(|one| bound.signature.omits(&call.shape, one));
                if let Some(default) = omitted.and_then(|one| one.default.as_deref()) {
                    add_to(&mut defaults, bound.envs.clone(), default);
                }
            }
            if defaults.len() < 2 {
                continue;
            }
            let (judged, universe) = (context.judged(at), context.timeline.universe());
            let newest = defaults
                .iter()
                .filter_map(|(envs, default)| {
                    Some((universe.indexes(&(envs & &judged)).next_back()?, *default))
                })
                .max();
            let Some((_, newest)) = newest else { continue };
            for (envs, older) in defaults.iter().filter(|(_, default)| differ(default, newest)) {
                findings.extend(context.report(&Break::new(&RULE, at, envs.clone()), |finding| {
                    let (older, newest) = (shown(older), shown(newest));
                    finding.message = format!(
                        "`{name}` of `{}` defaults to {older}, but later to {newest}",
                        symbol.short_path()
                    );
                    finding.help =
                        Some(format!("pass `{name}`, so that every release does the same"));
                }));
            }
        }
    }
    findings
}

/// A snapshot spells an enum's member as `Kind.RZ ('rz')`.
fn shown(default: &str) -> &str {
    default.split(" ('").next().unwrap_or(default)
}

/// The spellings that stand for the same thing: a member by its name, or by its string.
fn meanings(default: &str) -> Vec<String> {
    if let Ok(number) = default.parse::<f64>() {
        return vec![number.to_string()];
    }
    let is_text = default.starts_with(['\'', '(']);
    let name = if is_text { default } else { shown(default).rsplit('.').next().unwrap_or(default) };
    let string = default.split_once(" (").map(|(_, string)| string);
    let plain = |text: &str| text.replace(['\'', '(', ')', '_', '.'], "").to_lowercase();
    [name]
        .into_iter()
        .chain(string)
        .map(|text| match text {
            "False" | "None" => "0".into(),
            "True" => "1".into(),
            _ => plain(text),
        })
        .collect()
}

fn differ(a: &str, b: &str) -> bool {
    // A function or an object is recorded too vaguely to compare.
    let is_vague = |default: &str| default == "..." || default.starts_with(char::is_lowercase);
    // `None` mostly stands for a value that the function picks itself, which we cannot see.
    let is_deferred = |default: &str, other: &str| default == "None" && other != "True";
    let is_unknown = is_vague(a) || is_vague(b) || is_deferred(a, b) || is_deferred(b, a);
    !is_unknown && !meanings(a).iter().any(|meaning| meanings(b).contains(meaning))
}

#[cfg(test)]
mod tests {
    use super::differ;

    #[test]
    fn a_respelled_default_is_no_change() {
        for (a, b) in [
            ("Kind.RZ ('rz')", "'rz'"),
            ("Old.CTA", "New.CTA"),
            ("Scope.CTA", "'cta'"),
            ("False", "None"),
            ("1", "1.0"),
            ("None", "'rn'"),
        ] {
            assert!(!differ(a, b) && !differ(b, a), "{a} {b}");
        }
        for (a, b) in [
            ("Kind.RZ ('rz')", "'rn'"),
            ("True", "None"),
            ("True", "False"),
            ("1.5", "15"),
            ("Int32", "Int64"),
        ] {
            assert!(differ(a, b) && differ(b, a), "{a} {b}");
        }
    }
}
