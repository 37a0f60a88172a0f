use std::ops::Range;
use std::path::PathBuf;

use super::{BUILT_IN, assert_in_source};
use crate::config::directive;
use crate::project::{Found, Project};

/// Each directive of a Python file covers a part of that file, or is refused with its line.
pub fn directives(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    // CUDA sources have them too, in comments that Python would not accept.
    for cause in text.lines().flat_map(directive::parse).filter_map(Result::err) {
        assert!(!cause.is_empty());
    }
    let path = PathBuf::from("/kernel.py");
    let project =
        match Project::read(Found::alone(&path), &[(path, text.to_string())].into(), Vec::new()) {
            Ok(project) => project,
            Err(error) => {
                assert!(error.to_string().contains("kernel.py:"), "{error}");
                return false;
            }
        };
    let (_, file) = project.files().next().unwrap();
    let regions = (file.narrowings.iter().map(|one| one.region))
        .chain(file.targeted.iter().map(|one| one.region))
        .chain(file.ignores.iter().map(|one| one.region));
    for region in regions {
        assert!(text.get(Range::<usize>::from(region)).is_some());
    }
    file.ignores.iter().for_each(|ignore| assert_in_source(&ignore.location));
    for narrowing in &file.narrowings {
        assert!(!narrowing.requirements.is_empty());
        narrowing.allowed(BUILT_IN.universe());
    }
    file.tree.is_valid()
}
