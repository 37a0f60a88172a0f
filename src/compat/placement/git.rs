//! Whether git would ignore a file that does not exist yet.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// `top` is the repository, or the project's root if there is none. Build backends honour the
/// ignore files without a repository too.
pub(super) fn is_ignored(file: &Path, top: &Path) -> bool {
    let folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let own = folders.map(|folder| (folder, folder.join(".gitignore")));
    let shared =
        [Some(top.join(".git/info/exclude")), ignore::gitignore::gitconfig_excludes_path()];
    let shared = shared.into_iter().flatten().map(|list| (top, list));
    // The list that is nearest to the file decides.
    let mut verdicts =
        own.chain(shared).filter(|(_, list)| list.is_file()).map(|(folder, list)| {
            let mut builder = GitignoreBuilder::new(folder);
            builder.add(list);
            let patterns = builder.build().unwrap_or_else(|_| Gitignore::empty());
            patterns.matched_path_or_any_parents(file, false).map(|_| ())
        });
    file.starts_with(top)
        && verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}
