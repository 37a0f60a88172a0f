//! Comments that speak to dslcheck.

/// Every directive has this in it, so most files need no closer look.
pub(crate) const MARK: &str = "dslcheck:";

#[derive(Debug, PartialEq)]
pub(crate) enum Directive<'a> {
    /// `# dslcheck: requires nvidia-cutlass-dsl>=4.8, quack-kernels>=0.6`
    Requires(Vec<&'a str>),
}

/// `None` for an ordinary comment. A directive may follow another tool's, as in `# noqa # ...`.
pub(crate) fn parse(comment: &str) -> Option<Result<Directive<'_>, String>> {
    let text = comment.split('#').find_map(|part| part.trim().strip_prefix(MARK))?.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some(match word {
        "requires" if !rest.is_empty() => Ok(Directive::Requires(split_requirements(rest))),
        "requires" => {
            Err("`requires` needs a requirement, such as `nvidia-cutlass-dsl>=4.8`".into())
        }
        _ => Err(format!("`{word}` is not a directive; expected `requires`")),
    })
}

/// A comma or a space starts a new requirement only where a package's name follows.
fn split_requirements(text: &str) -> Vec<&str> {
    let starts = text
        .char_indices()
        .filter(|&(at, letter)| letter.is_ascii_alphabetic() && text[..at].ends_with([' ', ',']));
    let bounds: Vec<usize> =
        [0].into_iter().chain(starts.map(|(at, _)| at)).chain([text.len()]).collect();
    bounds.windows(2).map(|pair| text[pair[0]..pair[1]].trim_matches([' ', ','])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_are_split_at_names() {
        assert_eq!(
            parse("# noqa # dslcheck: requires a >= 1, <2, b[cu13]==3  # why"),
            Some(Ok(Directive::Requires(vec!["a >= 1, <2", "b[cu13]==3"])))
        );
        assert_eq!(parse("# checked by dslcheck: fine"), None);
        assert!(parse("# dslcheck: require a").unwrap().is_err());
    }
}
