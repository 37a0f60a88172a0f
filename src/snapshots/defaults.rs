//! Whether two defaults mean the same, however they are spelled.

use super::Signature;

/// The first of the `omitted` parameters whose default differs between two signatures.
pub(crate) fn changed<'a>(
    before: &'a Signature,
    after: &Signature,
    is_omitted: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    before.parameters.iter().filter(|old| is_omitted(&old.name)).find_map(|old| {
        let new = after.parameter(&old.name)?;
        differ(old.default.as_ref()?, new.default.as_ref()?).then_some(&*old.name)
    })
}

/// A snapshot spells an enum's member as `Kind.RZ ('rz')`.
pub(crate) fn shown(default: &str) -> &str {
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

pub(crate) fn differ(a: &str, b: &str) -> bool {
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
